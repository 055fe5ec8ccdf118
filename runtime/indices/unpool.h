// Max unpooling on the CPU.
#pragma once

#include "runtime/executor.h"

namespace pooltune::internal {

std::unique_ptr<Executor> make_unpool_executor(Context &context, const PassToRun &job);

}  // namespace pooltune::internal

// Counts uses of the host's heap.
#pragma once

#include <functional>

namespace pooltune::internal {

// How often `work` calls operator new on this thread. Drivers do too, and theirs are left out.
int own_allocations(const std::function<void()> &work);

}  // namespace pooltune::internal

// The knob values that are worth trying, before legality has its say.
#pragma once

#include "schedules/schedule.h"

namespace pooltune::internal {

struct Option {
    std::string_view knob;
    std::vector<std::string> values;
};

// The knobs that matter to this kernel under one algorithm and kind of lanes, other than those two.
std::vector<Option> options(const KernelSpec &spec, Algorithm algorithm, Lanes lanes);

}  // namespace pooltune::internal

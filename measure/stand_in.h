#pragma once

#include <string_view>

namespace pooltune::internal {

// Whether `device` is the tests' stand-in for the CUDA driver, which computes real results in meaningless times.
inline bool is_stand_in(std::string_view device) {
    return device.starts_with("pooltune stand-in");
}

}  // namespace pooltune::internal

// Facts about this build of pooltune. build_info.cmake writes their definitions.
#pragma once

namespace pooltune::internal {

// A hash of the sources in problem/, schedules/ and generators/.
extern const char *const generator_version;
extern const char *const halide_version;
// The text of problem/kernel_abi.h.
extern const char *const kernel_abi_source;

}  // namespace pooltune::internal

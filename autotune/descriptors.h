// The C text that describes built kernels to the runtime, and the header that declares them to a program.
#pragma once

#include "autotune/kernel_task.h"

namespace pooltune::internal {

// Throws BadInput unless `name` can name a function in both C and C++.
void check_function_name(const std::string &name);

// Defines `const struct pooltune_kernels *FUNCTION(void)`, and no other symbol.
std::string descriptor_source(const std::vector<ChosenKernel> &kernels, const std::string &function);

// Every header starts with this, which is how an earlier one is told from a user's own file.
constexpr std::string_view header_mark = "/* Written by pooltune.";
std::string header_source(const std::string &function);

}  // namespace pooltune::internal

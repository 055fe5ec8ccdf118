// How validation words its errors.
#pragma once

#include "problem/request.h"
#include "problem/text.h"

namespace pooltune::internal {

template <class... Parts>
[[noreturn]] void refuse_field(const char *field, const Parts &...message) {
    throw InvalidProblem(field, concat(message...));
}

// As a config has it: one value alone, or several in brackets.
inline std::string show_list(const std::vector<int64_t> &values) {
    return values.size() == 1 ? concat(values[0]) : concat("[", join(values, ", "), "]");
}

}  // namespace pooltune::internal

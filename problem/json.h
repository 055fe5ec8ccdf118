// Requests and named enums as JSON, for the tools and their logs. The runtime does not include this file.
#pragma once

#include <nlohmann/json.hpp>

#include "problem/request.h"
#include "problem/text.h"

template <pooltune::internal::Named Enum>
struct nlohmann::adl_serializer<Enum> {
    template <class Json>
    static void to_json(Json &json, Enum value) {
        json = std::string(pooltune::internal::name(value));
    }

    template <class Json>
    static void from_json(const Json &json, Enum &value) {
        namespace internal = pooltune::internal;
        const auto found = internal::from_name<Enum>(json.template get<std::string>());
        if (!found) {
            throw std::invalid_argument(
                internal::concat(json.dump(), " is not one of ", internal::join(names(value), ", ")));
        }
        value = *found;
    }
};

namespace pooltune::internal {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Request, op, dtype, layout, shape, global, kernel, stride, dilation,
                                                padding, pad_begin, pad_end, ceil_mode, divisor, divisor_number,
                                                output_size, ties, p, zero_point, indices, index_type, examples)

}  // namespace pooltune::internal

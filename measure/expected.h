// A tensor's right answers, and the check of a result against them.
#pragma once

#include "measure/elements.h"

namespace pooltune::internal {

struct Expected {
    Expected() = default;
    Expected(DataType dtype, int64_t elements);

    // Element `i` should be `value`, and may be anything from `least` to `most`. All three are rounded to the dtype.
    void set(int64_t i, double value, double least, double most);
    // For where the contract says nothing.
    void allow_anything(int64_t i);

    DataType dtype = DataType::F32;
    // Tensors of that type. A result is right if it lies between its bounds, taking -0 to be below 0, or if it and its
    // value are both NaN.
    std::vector<std::byte> values, low, high;
    std::vector<uint32_t> positions;  // For max forward: the winning taps.
};

// The index of the first wrong result, or -1.
int64_t first_wrong(const Expected &expected, Bytes results);

}  // namespace pooltune::internal

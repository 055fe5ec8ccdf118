// Calls into the compiled general kernels.
#pragma once

#include "generators/general/list.h"
#include "runtime/general/block.h"

namespace pooltune::internal::general {

// What a gather needs to know about each axis, from the corners of its blocks on.
struct Tables {
    std::array<const Taps *, max_rank> taps{};
    std::array<const float *, max_rank> weights{};
    std::array<Step, max_rank> steps{};
};

// One kernel of the list. Each member suits the routines it is named for. Extents must fit in 32 bits, and so must
// the stride of any dimension whose extent is above 1.
class Code {
public:
    Code() = default;
    Code(Target target, Variant variant);

    void gather(const Block &source, const Tables &tables, const Block &result) const;
    // Rows run along the width, and there is one for each item.
    void reduce_rows(const Block &source, float weight, const Block &result) const;
    void fill_rows(const Block &source, float weight, const Block &result) const;
    // `source` has `rows` rows of `columns` elements.
    void transpose(const std::byte *source, int64_t source_pitch, std::byte *result, int64_t result_pitch, int64_t rows,
                   int64_t columns) const;

private:
    void (*function_)() = nullptr;
};

}  // namespace pooltune::internal::general

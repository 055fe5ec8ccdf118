// Calls into the compiled general kernels.
#pragma once

#include "generators/general/list.h"
#include "runtime/general/block.h"

namespace pooltune::internal::general {

// What a result reads along one axis.
struct Taps {
    int64_t count = 1;
    int64_t cell_step = 0, cell_stride = 0;  // Cells from one tap to the next, and elements from one cell to the next.
    int64_t position = 0, position_step = 0;
    const float *weights = nullptr;  // For a Share, optionally: one for each cell from the first tap on.
};

// The window of every result in a box.
struct Stencil {
    std::array<Taps, max_rank> axes{};
    float weight = 1;  // Of every tap, in a Sum or a Share.
};

// One variant of the list. Each member suits the routines it is named for. Extents must fit in 32 bits, and so must
// the stride of any dimension whose extent is above 1.
class Code {
public:
    Code(Target target, Variant variant);

    // `source` is at the first result's first tap, and its strides lead to those of the other results.
    void gather(const Block &source, const Stencil &stencil, const Block &result) const;
    // Rows run along the width, and there is one for each item.
    void reduce_rows(const Block &source, float weight, const Block &result) const;
    void fill_rows(const Block &source, float weight, const Block &result) const;
    // `source` has `rows` rows of `columns` elements.
    void transpose(const std::byte *source, int64_t source_pitch, std::byte *result, int64_t result_pitch, int64_t rows,
                   int64_t columns) const;

private:
    size_t cheapest_shape(int64_t lanes, int64_t copies) const;

    void (*const *functions_)();  // One for each shape.
    Shapes shapes_;
    bool lists_taps_;
};

}  // namespace pooltune::internal::general

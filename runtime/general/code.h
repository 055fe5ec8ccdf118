// Calls into the compiled general kernels.
#pragma once

#include <functional>
#include <optional>

#include "generators/general/sweep_list.h"
#include "runtime/general/block.h"
#include "runtime/general/compiled.h"

namespace pooltune::internal::general {

// What a result reads along one axis.
struct Taps {
    int64_t count = 1;
    int64_t cell_step = 0, cell_stride = 0;  // Cells from one tap to the next, and elements from one cell to the next.
    int64_t position = 0, position_step = 0;
    const double *weights = nullptr;  // For a Share, optionally: one for each cell from the first tap on.
};

// The window of every result in a box.
struct Stencil {
    std::array<Taps, max_rank> axes{};
    double weight = 1;  // Of every tap, in a Sum or a Share.
};

// One variant of the list. Each member suits the routines it is named for. Extents must fit in 32 bits, and so must
// the stride of any dimension whose extent is above 1.
//
// Max is about twice as fast while the thread's invalid-operation flag is clear, so callers should hold a NanWatch.
class Code {
public:
    // Nothing if it was not built. For Lp, a variant that has the view's p as a constant comes first.
    static std::optional<Code> find(const Work &work, Variant variant);

    const Variant &variant() const { return variant_; }
    // If so, even its widest shape fills its registers with copies, and would repeat a lone result's work.
    bool needs_copies() const { return exact_.shapes[0].lanes == 0; }

    // `source` is at the first result's first tap, and its strides lead to those of the other results. Walk::Column
    // takes taps along only one axis, and has no positions.
    void gather(const Block &source, const Stencil &stencil, const Block &result) const;
    // For any other walk: `items` rows that span fewer than 2^31 elements in all. They follow each other, but for those
    // that Walk::Column reduces, which are source.stride[1] apart.
    void along_rows(const Block &source, int64_t length, int64_t items, double weight, const Block &result) const;
    // `source` has `rows` rows of `columns` elements.
    void transpose(const std::byte *source, int64_t source_pitch, std::byte *result, int64_t result_pitch, int64_t rows,
                   int64_t columns) const;

private:
    struct Kernels {
        const EntryPoint *functions = nullptr;  // One for each shape.
        Shapes shapes;

        size_t cheapest_shape(int64_t lanes, int64_t copies) const;
    };

    void gather_columns(const Block &source, const Stencil &stencil, const Block &result) const;
    void gather_nearby(const Block &source, const Stencil &stencil, const Block &result) const;
    template <class Run>
    void plain_or_exact(const Run &run) const;

    Variant variant_;
    Kernels exact_, plain_;
    double number_ = 0;  // Lp's p, or the zero point.
};

// What all of a pass's calls of a sweep have in common.
struct SweepShape {
    const int32_t *kinds = nullptr, *columns = nullptr;  // As in SweptColumns.
    int64_t item_pitch = 0, row_pitch = 0;               // Of sources, and of results.
    int64_t steps = 0, channels = 0;
};

// Rows of results that follow each other: `height` of them in each item.
struct SweepBox {
    const SweptLine *lines;
    const SweptRow *lists;
    int64_t height = 1, items = 1;
};

class SweepCode {
public:
    // The first exact variant that `suits`.
    static std::optional<SweepCode> find(Target target, const std::function<bool(const SweepVariant &)> &suits);

    const SweepVariant &variant() const { return variant_; }
    bool has_plain_twin() const { return plain_ != nullptr; }
    // `source` is at the start of the first item. Along rows, it is moved on to the first read.
    void run(bool exact, const Block &source, const SweepShape &shape, const SweepBox &box, const Block &result) const;

private:
    SweepVariant variant_;
    EntryPoint exact_ = nullptr, plain_ = nullptr;
};

}  // namespace pooltune::internal::general

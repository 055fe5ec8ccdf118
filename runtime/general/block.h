// Boxes of a tensor or of scratch memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/general/work.h"

namespace pooltune::internal::general {

// Dimensions run innermost first: lanes, then width, height and depth, then items.
constexpr int dimensions = max_rank + 2;
constexpr int lane_dimension = 0;
constexpr int item_dimension = dimensions - 1;

using Extents = std::array<int64_t, dimensions>;
using Box = std::array<Range, dimensions>;

inline int64_t volume(const Extents &extents) {
    return extents[0] * extents[1] * extents[2] * extents[3] * extents[4];
}

inline Extents extents_of(const Box &box) {
    return {box[0].size(), box[1].size(), box[2].size(), box[3].size(), box[4].size()};
}

inline Box box_of(const Extents &extents) {
    return {{{0, extents[0]}, {0, extents[1]}, {0, extents[2]}, {0, extents[3]}, {0, extents[4]}}};
}

// Those of x with &Window::length, or of y with &Window::outputs.
inline Extents extents_of(const View &view, int64_t Window::*side) {
    return {view.inner, view.windows[0].*side, view.windows[1].*side, view.windows[2].*side, view.outer};
}

// Whether a box of size `part` in a dense tensor of size `whole` has no gaps.
inline bool is_contiguous(const Extents &part, const Extents &whole) {
    const auto cut = std::mismatch(part.begin(), part.end() - 1, whole.begin()).first;
    return std::all_of(cut + 1, part.end(), [](int64_t extent) { return extent == 1; });
}

inline Range intersect(Range a, Range b) {
    const int64_t begin = std::max(a.begin, b.begin);
    return {begin, std::max(begin, std::min(a.end, b.end))};
}

// The bytes of each value, and of its extra if it has one.
struct Format {
    int value_bytes = 0, extra_bytes = 0;
};

// Values and their extras, laid out alike. Extras are saved positions, or the x or y that goes with a gradient.
struct Block {
    std::byte *values = nullptr, *extras = nullptr;
    Format format;
    Extents extent{}, stride{};

    // Sources and results share this type, so it drops const. Nothing writes to a source, nor to x or y.
    static Block dense(const std::byte *values, const std::byte *extras, Format format, const Extents &extent) {
        Block block{const_cast<std::byte *>(values), const_cast<std::byte *>(extras), format, extent, {1}};
        for (int d = 1; d < dimensions; d++) block.stride[d] = block.stride[d - 1] * extent[d - 1];
        return block;
    }

    static int64_t scratch_bytes(int64_t elements, Format format) {
        return round_up(elements * format.value_bytes, scratch_alignment) +
               round_up(elements * format.extra_bytes, scratch_alignment);
    }

    static Block in_scratch(std::byte *scratch, Format format, const Extents &extent) {
        return dense(scratch, scratch + scratch_bytes(volume(extent), {format.value_bytes}), format, extent);
    }

    Block moved(int64_t elements) const {
        // As integers, since a recorded call's blocks count from null.
        const auto at = [&](std::byte *start, int64_t bytes) {
            return reinterpret_cast<std::byte *>(reinterpret_cast<intptr_t>(start) + elements * bytes);
        };
        return {at(values, format.value_bytes), at(extras, format.extra_bytes), format, extent, stride};
    }

    Block cropped(int dimension, Range range) const {
        Block part = moved(range.begin * stride[dimension]);
        part.extent[dimension] = range.size();
        return part;
    }

    Block cropped(const Box &box) const {
        int64_t corner = 0;
        for (int d = 0; d < dimensions; d++) corner += box[d].begin * stride[d];
        Block part = moved(corner);
        part.extent = extents_of(box);
        return part;
    }
};

// The tensors of some work as two blocks.
class Operands {
public:
    explicit Operands(const Work &work)
        : backward_(work.is_backward()),
          reads_own_(general::reads_own(work.routine)),
          format_{work.value_bytes(), reads_own_ ? work.value_bytes() : work.position_bytes()},
          inputs_(extents_of(work.view, &Window::length)),
          outputs_(extents_of(work.view, &Window::outputs)) {}

    // That of the side that has the outputs' shape. The other has extras only if it is dx, and they are x.
    Format format() const { return format_; }
    // Whether the extras of results are read, not written.
    bool reads_own() const { return reads_own_; }
    const Extents &sources() const { return backward_ ? outputs_ : inputs_; }
    const Extents &results() const { return backward_ ? inputs_ : outputs_; }

    Block source(const Tensors &tensors) const { return block(tensors.source, tensors, backward_); }
    Block result(const Tensors &tensors) const { return block(tensors.result, tensors, !backward_); }

private:
    Block block(const std::byte *values, const Tensors &tensors, bool has_outputs) const {
        if (has_outputs) return Block::dense(values, reads_own_ ? tensors.y : tensors.saved, format_, outputs_);
        return Block::dense(values, tensors.x, reads_own_ && backward_ ? format_ : Format{format_.value_bytes},
                            inputs_);
    }

    bool backward_, reads_own_;
    Format format_;
    Extents inputs_, outputs_;
};

}  // namespace pooltune::internal::general

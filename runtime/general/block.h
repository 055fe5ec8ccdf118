// Boxes of a tensor or of scratch memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/kernel.h"

namespace pooltune::internal::general {

// Dimensions run innermost first: lanes, then width, height and depth, then items.
constexpr int dimensions = max_rank + 2;
constexpr int lane_dimension = 0;
constexpr int item_dimension = dimensions - 1;
constexpr int value_bytes = element_bytes(DataType::F32);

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

// Values, and their positions if `position_bytes` is not 0. The two are laid out alike.
struct Block {
    std::byte *values = nullptr, *positions = nullptr;
    int position_bytes = 0;
    Extents extent{}, stride{};

    // Sources and results share this type, so it drops const. Nothing writes to a source.
    static Block dense(const std::byte *values, std::byte *positions, int position_bytes, const Extents &extent) {
        Block block{const_cast<std::byte *>(values), positions, position_bytes, extent, {1}};
        for (int d = 1; d < dimensions; d++) block.stride[d] = block.stride[d - 1] * extent[d - 1];
        return block;
    }

    static int64_t scratch_bytes(int64_t elements, int position_bytes) {
        return round_up(elements * value_bytes, scratch_alignment) +
               round_up(elements * position_bytes, scratch_alignment);
    }

    static Block in_scratch(std::byte *scratch, int position_bytes, const Extents &extent) {
        return dense(scratch, scratch + scratch_bytes(volume(extent), 0), position_bytes, extent);
    }

    Block moved(int64_t elements) const {
        return {values + elements * value_bytes, positions + elements * position_bytes, position_bytes, extent, stride};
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

// The two tensors of a pass as blocks. Saved positions go with y or dy.
class Operands {
public:
    Operands(const View &view, Pass pass)
        : backward_(pass == Pass::Backward),
          position_bytes_(view.op == Op::Max && pass != Pass::Forward ? internal::position_bytes(view.taps()) : 0),
          inputs_(extents_of(view, &Window::length)),
          outputs_(extents_of(view, &Window::outputs)) {}

    int position_bytes() const { return position_bytes_; }
    const Extents &sources() const { return backward_ ? outputs_ : inputs_; }
    const Extents &results() const { return backward_ ? inputs_ : outputs_; }

    Block source(const Tensors &tensors) const {
        return Block::dense(tensors.source, tensors.saved, backward_ ? position_bytes_ : 0, sources());
    }
    Block result(const Tensors &tensors) const {
        return Block::dense(tensors.result, tensors.saved, backward_ ? 0 : position_bytes_, results());
    }

private:
    bool backward_;
    int position_bytes_;
    Extents inputs_, outputs_;
};

}  // namespace pooltune::internal::general

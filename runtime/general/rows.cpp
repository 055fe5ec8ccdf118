// Global pooling with vectors along each item, which suits items that have few channels or one.
#include <cstring>

#include "runtime/general/axis.h"
#include "runtime/general/code.h"
#include "runtime/general/forms.h"
#include "runtime/general/tiling.h"
#include "runtime/nan_watch.h"

namespace pooltune::internal::general {
namespace {

constexpr int64_t tile_elements = 8192;

// Tiles of whole items, or of parts of one that is longer than a tile.
Tiling tile_inputs(const View &view) {
    const Extents largest{view.inner, ceil_div(tile_elements, view.inner), 1, 1,
                          ceil_div(tile_elements, view.item_inputs())};
    return {box_of(extents_of(view, &Window::length)), largest, {1, 1, 1, 1, 1}};
}

Variant reduction_variant(const View &view, Pass pass) {
    if (view.op == Op::Avg) return {Routine::RowSum};
    return pass == Pass::Forward ? Variant{Routine::RowMax} : Variant{Routine::RowArgmax, position_bytes(view.taps())};
}

class RowReduction final : public Kernel {
public:
    RowReduction(const View &view, Pass pass, Target target)
        : operands_(view, pass),
          tiling_(tile_inputs(view)),
          code_(target, reduction_variant(view, pass)),
          weight_(Weights::of(view, 0).at(0)) {
        static_assert(row_lanes * max_plain_terms <= tile_elements, "a tile must hold whole rows");
    }

    int64_t units() const override { return tiling_.count(); }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        const NanWatch watch;
        for (int64_t unit = units.begin; unit < units.end; unit++) {
            const Range items = tiling_[unit][item_dimension];
            code_.reduce_rows(operands_.source(tensors).cropped(item_dimension, items), weight_,
                              operands_.result(tensors).cropped(item_dimension, items));
        }
    }

    std::string describe() const override { return "reduction along rows"; }

private:
    Operands operands_;
    Tiling tiling_;
    Code code_;
    float weight_;
};

class Broadcast final : public Kernel {
public:
    Broadcast(const View &view, Target target)
        : operands_(view, Pass::Backward),
          tiling_(tile_inputs(view)),
          code_(target, {Routine::RowFill}),
          weight_(Weights::of(view, 0).at(0)) {}

    int64_t units() const override { return tiling_.count(); }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        for (int64_t unit = units.begin; unit < units.end; unit++) {
            const Box box = tiling_[unit];
            const Block dy = operands_.source(tensors).cropped(item_dimension, box[item_dimension]);
            const Block dx = operands_.result(tensors).cropped(box);
            if (dx.extent[lane_dimension] == 1) {
                code_.fill_rows(dy, weight_, dx);
                continue;
            }
            for (int64_t item = 0; item < dx.extent[item_dimension]; item++) {
                fill_cells(dy.cropped(item_dimension, {item, item + 1}), dx.cropped(item_dimension, {item, item + 1}));
            }
        }
    }

    std::string describe() const override { return "broadcast along rows"; }

private:
    // Fills the first cell, as rows of one element for each lane, and then keeps doubling what is done.
    void fill_cells(const Block &dy, const Block &dx) const {
        const Extents lanes_as_items{1, 1, 1, 1, dx.extent[lane_dimension]};
        code_.fill_rows(Block::dense(dy.values, nullptr, 0, lanes_as_items), weight_,
                        Block::dense(dx.values, nullptr, 0, lanes_as_items));
        const int64_t bytes = volume(dx.extent) * value_bytes;
        for (int64_t done = dx.extent[lane_dimension] * value_bytes; done < bytes; done *= 2) {
            std::memcpy(dx.values + done, dx.values, std::min(done, bytes - done));
        }
    }

    Operands operands_;
    Tiling tiling_;
    Code code_;
    float weight_;
};

}  // namespace

std::unique_ptr<Kernel> make_row_reduction(const View &view, Pass pass, Target target) {
    return std::make_unique<RowReduction>(view, pass, target);
}

std::unique_ptr<Kernel> make_broadcast(const View &view, Target target) {
    return std::make_unique<Broadcast>(view, target);
}

}  // namespace pooltune::internal::general

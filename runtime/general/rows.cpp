// Forms that run along contiguous memory: global pooling of items that have one channel, its gradients, and maps.
#include <cstring>

#include "problem/text.h"
#include "runtime/general/axis.h"
#include "runtime/general/code.h"
#include "runtime/general/forms.h"
#include "runtime/general/tiling.h"
#include "runtime/nan_watch.h"

namespace pooltune::internal::general {
namespace {

constexpr int64_t tile_elements = 16384;
constexpr int64_t min_column_elements = 1024;  // In an item, each of which takes a call.

// Tiles of whole items, or of parts of one that has more than `most` elements.
Tiling tile_inputs(const View &view, int64_t most) {
    const Extents largest{view.inner, ceil_div(most, view.inner), 1, 1, ceil_div(tile_elements, view.item_inputs())};
    return {box_of(extents_of(view, &Window::length)), largest, {1, 1, 1, 1, 1}};
}

class RowReduction final : public Kernel {
public:
    RowReduction(const Work &work, const Code &code)
        : operands_(work),
          tiling_(tile_inputs(work.view, max_extent)),
          code_(code),
          weight_(Weights::of(work.view, 0).at(0)) {}

    int64_t units() const override { return tiling_.count(); }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        const NanWatch watch;
        for (int64_t unit = units.begin; unit < units.end; unit++) {
            const Range items = tiling_[unit][item_dimension];
            code_.along_rows(operands_.source(tensors).cropped(item_dimension, items), operands_.sources()[1],
                             items.size(), weight_, operands_.result(tensors).cropped(item_dimension, items));
        }
    }

    std::string describe() const override { return "reduction along rows"; }

private:
    Operands operands_;
    Tiling tiling_;
    Code code_;
    double weight_;
};

// `code` runs along rows if there is one channel, along columns if there are many, and else is a gather.
class Broadcast final : public Kernel {
public:
    Broadcast(const Work &work, const Code &code)
        : operands_(work),
          tiling_(tile_inputs(work.view, tile_elements)),
          code_(code),
          weight_(Weights::of(work.view, 0).at(0)),
          doubles_(work.routine == Routine::Share) {}

    int64_t units() const override { return tiling_.count(); }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        for (int64_t unit = units.begin; unit < units.end; unit++) {
            const Box box = tiling_[unit];
            Block dy = operands_.source(tensors).cropped(item_dimension, box[item_dimension]);
            const Block dx = operands_.result(tensors).cropped(box);
            if (dx.extent[lane_dimension] == 1) {
                code_.along_rows(dy, dx.extent[1], dx.extent[item_dimension], weight_, dx);
                continue;
            }
            if (code_.variant().walk == Walk::Column) {
                for (int64_t item = 0; item < dx.extent[item_dimension]; item++) {
                    code_.along_rows(dy.cropped(item_dimension, {item, item + 1}), dx.extent[lane_dimension],
                                     dx.extent[1], weight_, dx.cropped(item_dimension, {item, item + 1}));
                }
                continue;
            }
            dy.stride[1] = 0;
            code_.gather(dy, {.weight = weight_}, doubles_ ? dx.cropped(1, {0, 1}) : dx);
            if (doubles_) repeat_first_cells(dx);
        }
    }

    std::string describe() const override { return "broadcast along rows"; }

private:
    // Keeps doubling what is done.
    static void repeat_first_cells(const Block &dx) {
        const int64_t cell = dx.extent[lane_dimension] * dx.format.value_bytes;
        const int64_t bytes = cell * dx.extent[1];
        for (int64_t item = 0; item < dx.extent[item_dimension]; item++) {
            std::byte *first = dx.moved(item * dx.stride[item_dimension]).values;
            for (int64_t done = cell; done < bytes; done *= 2) {
                std::memcpy(first + done, first, std::min(done, bytes - done));
            }
        }
    }

    Operands operands_;
    Tiling tiling_;
    Code code_;
    double weight_;
    bool doubles_;
};

class Map final : public Kernel {
public:
    Map(const Code &code, int64_t elements) : code_(code), elements_(elements) {}

    int64_t units() const override { return ceil_div(elements_, tile_elements); }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        const int from = element_bytes(code_.variant().from);
        const int to = element_bytes(code_.variant().to);
        const Block source =
            Block::dense(tensors.source, tensors.y, {from, code_.variant().routine == Routine::Divide ? from : 0}, {});
        const Block result = Block::dense(tensors.result, nullptr, {to}, {});
        for (int64_t unit = units.begin; unit < units.end; unit++) {
            const int64_t first = unit * tile_elements;
            code_.along_rows(source.moved(first), std::min(tile_elements, elements_ - first), 1, 1,
                             result.moved(first));
        }
    }

    std::string describe() const override {
        const Variant &variant = code_.variant();
        return concat(name(variant.routine), variant.from == variant.to ? " in " : " to ", name(variant.to));
    }

private:
    Code code_;
    int64_t elements_;
};

}  // namespace

std::unique_ptr<Kernel> make_row_reduction(const Work &work) {
    Variant variant = work.variant(Walk::Row);
    if (work.routine == Routine::Sum && is_integer(variant.from)) variant.bytes = sizeof(int32_t);
    const auto code = Code::find(work, variant);
    return code ? std::make_unique<RowReduction>(work, *code) : nullptr;
}

std::unique_ptr<Kernel> make_broadcast(const Work &work) {
    const View &view = work.view;
    const bool has_columns = view.inner >= 4 * column_lanes && view.item_inputs() >= min_column_elements;
    auto code = has_columns ? Code::find(work, work.variant(Walk::Column)) : std::nullopt;
    if (!code) code = Code::find(work, work.variant(view.inner == 1 ? Walk::Row : Walk::List));
    if (!code && view.inner > 1) code = Code::find(work, work.variant(Walk::Loops));
    return code ? std::make_unique<Broadcast>(work, *code) : nullptr;
}

std::unique_ptr<Kernel> make_map(const Work &work, DataType to, int64_t elements) {
    const auto code = Code::find(work, {work.routine, Walk::Flat, 0, 1, work.view.dtype, to});
    return code ? std::make_unique<Map>(*code, elements) : nullptr;
}

}  // namespace pooltune::internal::general

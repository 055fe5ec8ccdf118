// Global pooling where each item is one contiguous row, vectorised along the row.
#include "generators/general/generators.h"
#include "generators/reducer.h"

namespace pooltune::internal::general {
namespace {

using namespace Halide;

class RowReduction : public Generator<RowReduction> {
public:
    Variant variant;

    Input<Buffer<float, 2>> source{"source"};
    Input<float> weight{"weight"};
    Output<Func> result{"result", 1};

    void configure() {
        result.set_type(has_position(reducer()) ? std::vector{Float(32), UInt(8 * variant.bytes)}
                                                : std::vector{Float(32)});
    }

    void generate() {
        const Expr length = source.dim(0).extent();
        const Expr blocks = (length - 1) / row_lanes;
        Func partial("partial");
        partial(lane_, item_) = read(lane_).tuple();
        block_ = RDom(1, blocks - 1, "block");
        partial(lane_, item_) = join(reducer(), {partial(lane_, item_), read(block_ * row_lanes + lane_)}).tuple();
        // The last block ends with the row, so it overlaps the one before.
        const Expr cell = length - row_lanes + lane_;
        Partial last = read(cell);
        if (!is_idempotent(reducer())) {
            last.value = select(cell >= max(blocks, 1) * row_lanes, last.value, identity(reducer()));
        }
        partial(lane_, item_) = join(reducer(), {partial(lane_, item_), last}).tuple();

        levels_ = {partial};
        for (int half = row_lanes / 2; half >= 1; half /= 2) {
            Func wider = levels_.back();
            Func folded("folded_" + std::to_string(half));
            folded(lane_, item_) = join_unordered(reducer(), wider(lane_, item_), wider(lane_ + half, item_)).tuple();
            levels_.push_back(folded);
        }
        Partial total = levels_.back()(0, item_);
        if (reducer() == Reducer::Sum) total.value *= weight;
        if (total.position.defined()) total.position = cast(UInt(8 * variant.bytes), total.position);
        result(item_) = total.tuple();
    }

    void schedule() {
        Func out = result;
        source.dim(0).set_min(0).dim(1).set_min(0);
        start_at_zero(out.output_buffers()[0]);
        int lanes = row_lanes;
        for (Func &level : levels_) {
            level.compute_at(out, item_).store_in(MemoryType::Register);
            level.vectorize(lane_, std::min(lanes, natural_vector_size<float>())).unroll(lane_);
            lanes /= 2;
        }
        levels_[0].update(0).reorder(lane_, block_);
        for (const int update : {0, 1})
            levels_[0].update(update).vectorize(lane_, natural_vector_size<float>()).unroll(lane_);
    }

private:
    Reducer reducer() const {
        if (variant.routine == Routine::RowSum) return Reducer::Sum;
        const Reducer exact = variant.routine == Routine::RowMax ? Reducer::Max : Reducer::Argmax;
        return variant.plain ? without_nan(exact) : exact;
    }

    Partial read(const Expr &cell) { return {source(cell, item_), has_position(reducer()) ? cell : Expr()}; }

    Var lane_{"lane"}, item_{"item"};
    RDom block_;
    std::vector<Func> levels_;
};

class RowFill : public Generator<RowFill> {
public:
    Input<Buffer<float, 1>> source{"source"};
    Input<float> weight{"weight"};
    Output<Buffer<float, 2>> result{"result"};

    void generate() { result(cell_, item_) = source(item_) * weight; }

    void schedule() {
        source.dim(0).set_min(0);
        result.dim(0).set_min(0).dim(1).set_min(0);
        for (int width = natural_vector_size<float>(); width >= 4; width /= 2) {
            result.specialize(result.dim(0).extent() >= width).vectorize(cell_, width, TailStrategy::ShiftInwards);
        }
        // Rows of one cell that follow each other.
        const int vector = natural_vector_size<float>();
        result.specialize(result.dim(1).stride() == 1 && result.dim(1).extent() >= vector)
            .vectorize(item_, vector, TailStrategy::ShiftInwards);
    }

private:
    Var cell_{"cell"}, item_{"item"};
};

}  // namespace

AnyGenerator make_row_reduction(const GeneratorContext &context, Variant variant) {
    auto generator = context.create<RowReduction>();
    generator->variant = variant;
    return generator;
}

AnyGenerator make_row_fill(const GeneratorContext &context) {
    return context.create<RowFill>();
}

}  // namespace pooltune::internal::general

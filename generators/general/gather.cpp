// Pooling over [items, depth, height, width, lanes], vectorised along lanes. Windows are tables, so rank, stride,
// dilation, padding and direction are all data, and there is no code for borders.
#include "generators/general/generators.h"
#include "generators/reducer.h"

namespace pooltune::internal::general {
namespace {

using namespace Halide;

class Gather : public Generator<Gather> {
public:
    Variant variant;

    Input<Buffer<float, 5>> source{"source"};
    Input<Buffer<void, 5>> positions{"positions"};     // Laid out as `source` is.
    Input<Buffer<int32_t, 2>[3]> taps { "taps" };      // Taps for each result.
    Input<Buffer<float, 1>[3]> weights { "weights" };  // For each result of a Sum, or each source of a Share.
    Input<Buffer<int32_t, 1>> steps{"steps"};          // A Step for each axis.
    Output<Func> result{"result", 5};                  // Values, and positions if the routine finds them.

    void configure() {
        positions.set_type(position_type());
        result.set_type(reducer() == Reducer::Argmax ? std::vector{Float(32), position_type()}
                                                     : std::vector{Float(32)});
    }

    void generate() {
        const std::vector<Expr> here{lane_, cell_[0], cell_[1], cell_[2], item_};
        tap_ = RDom(0, INT32_MAX, 0, INT32_MAX, 0, INT32_MAX, "tap");
        for (int axis = 0; axis < 3; axis++) tap_.where(tap_[axis] < taps[axis](1, cell_[axis]));

        if (reducer() == Reducer::Sum) {
            // A gradient's cell may have no taps at all.
            joined_(here) = cast(sum_type(), identity(Reducer::Sum));
        } else {
            joined_(here) = read({0, 0, 0}).tuple();
            tap_.where(tap_.x >= select(tap_.y + tap_.z == 0, 1, 0));
        }
        const Partial before = joined_(here);
        const Partial next = read({tap_.x, tap_.y, tap_.z});
        // Max has no order, and its NaN test stays off the loop's critical path if the new tap comes first.
        joined_(here) = (is(Routine::ArgmaxUnordered) ? join_unordered(reducer(), before, next)
                         : is(Routine::Max)           ? join(reducer(), {next, before})
                                                      : join(reducer(), {before, next}))
                            .tuple();

        Partial total = joined_(here);
        if (is(Routine::Sum) || is(Routine::PreciseSum)) total.value *= weight({cell_[0], cell_[1], cell_[2]});
        total.value = cast<float>(total.value);
        if (total.position.defined()) total.position = cast(position_type(), total.position);
        result(lane_, cell_[0], cell_[1], cell_[2], item_) = total.tuple();
    }

    void schedule() {
        Func out = result;
        constrain_buffers(out);
        const Var block("block"), within("within");
        const Expr lanes = out.output_buffers()[0].dim(0).extent();
        const int vector = natural_vector_size<float>();
        // Wide blocks share the loops' overhead, but the last block overlaps the one before and repeats its work.
        for (const int width : block_widths()) {
            const Expr repeated = (width - lanes % width) % width;
            out.specialize(lanes >= width && repeated < max(lanes / 4, vector))
                .split(lane_, block, within, width, TailStrategy::ShiftInwards)
                .vectorize(within);
        }
        out.split(lane_, block, within, 1);
        joined_.compute_at(out, block).store_in(MemoryType::Register).vectorize(lane_);
        joined_.update().reorder(lane_, tap_.x, tap_.y, tap_.z).vectorize(lane_);
    }

private:
    bool is(Routine routine) const { return variant.routine == routine; }
    bool adds_to_positions() const { return is(Routine::ArgmaxAgain) || is(Routine::ArgmaxUnordered); }
    Type position_type() const { return UInt(8 * std::max(variant.bytes, 1)); }
    Type sum_type() const { return Float(is(Routine::PreciseSum) || is(Routine::PreciseShare) ? 64 : 32); }

    Reducer reducer() const {
        if (is(Routine::Max)) return Reducer::Max;
        return is(Routine::Argmax) || adds_to_positions() ? Reducer::Argmax : Reducer::Sum;
    }

    Expr weight(const std::array<Expr, 3> &at) { return weights[0](at[0]) * (weights[1](at[1]) * weights[2](at[2])); }

    Partial read(const std::array<Expr, 3> &tap) {
        std::array<Expr, 3> cell;
        Expr position = 0;
        for (int axis = 2; axis >= 0; axis--) {
            cell[axis] = unsafe_promise_clamped(taps[axis](0, cell_[axis]) + tap[axis] * steps(2 * axis), 0,
                                                source.dim(axis + 1).max());
            position += taps[axis](2, cell_[axis]) + tap[axis] * steps(2 * axis + 1);
        }
        const std::vector<Expr> at{lane_ * variant.step, cell[0], cell[1], cell[2], item_};
        const Expr value = cast(sum_type(), source(at));
        if (is(Routine::Share) || is(Routine::PreciseShare)) return value * weight(cell);
        if (is(Routine::Route)) return select(positions(at) == cast(position_type(), position), value, 0.0f);
        if (adds_to_positions()) return Partial(value, cast<int32_t>(positions(at))).moved(position);
        return reducer() == Reducer::Argmax ? Partial(value, position) : Partial(value);
    }

    // Each width is another copy of the loops, so the rare variants make do with fewer.
    std::vector<int> block_widths() const {
        const int vector = natural_vector_size<float>();
        const bool rare = variant.bytes > 1 || sum_type() == Float(64);
        std::vector<int> widths = rare ? std::vector{2 * vector} : std::vector{4 * vector, 3 * vector, 2 * vector};
        for (int width = vector; width >= 4; width /= rare ? std::max(vector / 4, 2) : 2) widths.push_back(width);
        return widths;
    }

    void constrain_buffers(Func out) {
        std::vector<OutputImageParam> results = out.output_buffers();
        start_at_zero(results[0]);
        for (int i = 0; i < 5; i++) {
            source.dim(i).set_min(0);
            positions.dim(i).set_min(0);
            if (i == 0) continue;
            positions.dim(i).set_stride(source.dim(i).stride());
            if (results.size() > 1) results[1].dim(i).set_stride(results[0].dim(i).stride());
        }
        for (int axis = 0; axis < 3; axis++) {
            taps[axis].dim(0).set_min(0).dim(1).set_min(0).set_stride(taps_fields);
            weights[axis].dim(0).set_min(0);
        }
        steps.dim(0).set_min(0);
    }

    Var lane_{"lane"}, item_{"item"};
    std::array<Var, 3> cell_{Var("x"), Var("y"), Var("z")};
    RDom tap_;
    Func joined_{"joined"};
};

}  // namespace

AnyGenerator make_gather(const GeneratorContext &context, Variant variant) {
    auto generator = context.create<Gather>();
    generator->variant = variant;
    return generator;
}

}  // namespace pooltune::internal::general

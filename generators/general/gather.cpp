// Pooling of a box of results whose windows are alike, vectorised along lanes. The window is data and the box is just
// strides, so there is no code for rank, stride, dilation, borders or direction.
#include "generators/general/generators.h"
#include "generators/reducer.h"
#include "generators/x86.h"

namespace pooltune::internal::general {
namespace {

using namespace Halide;

// Lanes, copies, and four plain loops.
constexpr int result_dimensions = 6;

class Gather : public Generator<Gather> {
public:
    Variant variant;
    Shape shape;

    template <class T>
    using PerAxis = Input<T[3]>;

    // The result's dimensions lead to each window's first tap, and three more lead on to its others.
    Input<Buffer<float, result_dimensions + 3>> source{"source"};
    Input<Buffer<void, result_dimensions + 3>> positions{"positions"};  // Laid out as `source` is.
    Input<Buffer<int32_t, 2>> list{"list"};  // ListedTaps. Without lists_taps(), just the first.
    // The window, for gathers that do not list taps. Weights are those of each cell that a Share reads.
    PerAxis<Buffer<float, 1>> weights{"weights"};
    PerAxis<int32_t> counts{"counts"};
    PerAxis<int32_t> cell_steps{"cell_steps"};
    PerAxis<int32_t> position_steps{"position_steps"};
    Output<Func> result{"result", result_dimensions};  // Values, and positions if the routine finds them.

    void configure() {
        positions.set_type(position_type());
        result.set_type(has_position(reducer()) ? std::vector{Float(32), position_type()} : std::vector{Float(32)});
    }

    void generate() {
        // A sum starts from nothing, since a gradient's cell may have no taps at all.
        const bool sums = reducer() == Reducer::Sum;
        joined_(at_) = sums ? Tuple(cast(sum_type(), identity(Reducer::Sum))) : read({0, 0, 0}).tuple();
        const int skipped = sums ? 0 : 1;
        tap_ = lists_taps(variant) ? RDom(skipped, list.dim(1).extent() - skipped, 0, 1, 0, 1, "tap")
                                   : RDom(0, counts[0], 0, counts[1], 0, counts[2], "tap");
        const Partial before = joined_(at_);
        const Partial next = read({tap_.x, tap_.y, tap_.z});
        // Max has no order, and its NaN test stays off the loop's critical path if the new tap comes first.
        joined_(at_) = (is(Routine::ArgmaxUnordered) ? join_unordered(reducer(), before, next)
                        : is_max()                   ? join(reducer(), {next, before})
                                                     : join(reducer(), {before, next}))
                           .tuple();

        Partial total = joined_(at_);
        if (is(Routine::Sum) || is(Routine::PreciseSum)) total.value *= listed_weight(0);
        total.value = cast<float>(total.value);
        if (total.position.defined())
            total.position = narrow_position(total.position, position_type(), has_mask_registers(*this));
        result(at_) = total.tuple();
    }

    void schedule() {
        Func out = result;
        constrain_buffers(out);
        const Var &lane = at_[0];
        const Var &copy = at_[1];
        const Var block("block"), group("group"), vector("vector");
        out.tile(lane, copy, block, group, lane, copy, shape.lanes, shape.copies, TailStrategy::ShiftInwards);
        out.never_partition_all();
        joined_.compute_at(out, block).store_in(MemoryType::Register);
        joined_.update().reorder(lane, copy, tap_.x, tap_.y, tap_.z);
        // LLVM packs and unpacks the masks of anything wider than a register, so vectors are native and unrolled.
        const int width = std::min(shape.lanes, natural_vector_size<float>());
        for (Halide::Stage stage : {Halide::Stage(out), Halide::Stage(joined_), joined_.update()}) {
            stage.split(lane, vector, lane, width).vectorize(lane).unroll(vector).unroll(copy);
        }
    }

private:
    bool is(Routine routine) const { return variant.routine == routine; }
    bool is_max() const { return is(Routine::Max) || is(Routine::LongMax); }
    bool adds_to_positions() const { return is(Routine::ArgmaxAgain) || is(Routine::ArgmaxUnordered); }
    Type position_type() const { return UInt(8 * std::max(variant.bytes, 1)); }
    Type sum_type() const { return Float(is(Routine::PreciseSum) || is(Routine::PreciseShare) ? 64 : 32); }

    Reducer reducer() const {
        const Reducer exact = is_max()                                     ? Reducer::Max
                              : is(Routine::Argmax) || adds_to_positions() ? Reducer::Argmax
                                                                           : Reducer::Sum;
        return variant.plain ? without_nan(exact) : exact;
    }

    Expr listed(size_t field, const Expr &tap) { return list(static_cast<int>(field / sizeof(int32_t)), tap); }
    Expr listed_weight(const Expr &tap) { return reinterpret<float>(listed(offsetof(ListedTap, weight), tap)); }

    Partial read(const std::array<Expr, 3> &tap) {
        std::array<Expr, 3> cell{listed(offsetof(ListedTap, near), tap[0]), listed(offsetof(ListedTap, far), tap[0]),
                                 0};
        Expr position = listed(offsetof(ListedTap, position), lists_taps(variant) ? tap[0] : 0);
        Expr weight = listed_weight(lists_taps(variant) ? tap[0] : 0);
        std::vector<Expr> at(at_.begin(), at_.end());
        at[0] *= variant.step;
        for (int axis = 0; axis < 3; axis++) {
            if (!lists_taps(variant)) {
                cell[axis] = tap[axis] * cell_steps[axis];
                position += tap[axis] * position_steps[axis];
                weight *= weights[axis](cell[axis]);
            }
            at.push_back(unsafe_promise_clamped(cell[axis], 0, INT32_MAX - 1));
        }
        const Expr value = cast(sum_type(), source(at));
        if (is(Routine::Share) || is(Routine::PreciseShare)) return value * weight;
        if (is(Routine::Route)) {
            const Type compared = has_mask_registers(*this) ? position_type() : Int(32);
            return select(cast(compared, positions(at)) == cast(compared, position), value, 0.0f);
        }
        if (adds_to_positions()) return Partial(value, cast<int32_t>(positions(at))).moved(position);
        return has_position(reducer()) ? Partial(value, position) : Partial(value);
    }

    void constrain_buffers(Func out) {
        std::vector<OutputImageParam> results = out.output_buffers();
        start_at_zero(results[0]);
        for (int d = 1; d < result_dimensions && results.size() > 1; d++) {
            results[1].dim(d).set_stride(results[0].dim(d).stride());
        }
        for (int d = 0; d < result_dimensions + 3; d++) {
            Expr stride = d == 0 ? 1 : source.dim(d).stride();
            if (lists_taps(variant) && d >= result_dimensions) {
                stride = d == result_dimensions ? 1 : far_stride;
                source.dim(d).set_stride(stride);
            }
            source.dim(d).set_min(0);
            positions.dim(d).set_min(0).set_stride(stride);
        }
        list.dim(0).set_min(0).dim(1).set_min(0).set_stride(int{sizeof(ListedTap) / sizeof(int32_t)});
        for (int axis = 0; axis < 3; axis++) weights[axis].dim(0).set_min(0).set_stride(Expr());
    }

    std::vector<Var> at_{Var("lane"), Var("copy"), Var("x"), Var("y"), Var("z"), Var("item")};
    RDom tap_;
    Func joined_{"joined"};
};

}  // namespace

AnyGenerator make_gather(const GeneratorContext &context, Variant variant, Shape shape) {
    auto generator = context.create<Gather>();
    generator->variant = variant;
    generator->shape = shape;
    return generator;
}

}  // namespace pooltune::internal::general

// Pooling of a box of results whose windows are alike, vectorised along lanes. The window is data and the box is just
// strides, so there is no code for rank, stride, dilation, borders or direction.
#include "generators/element.h"
#include "generators/general/arithmetic.h"
#include "generators/general/generators.h"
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
    Input<Buffer<void, result_dimensions + 3>> source{"source"};
    Input<Buffer<void, result_dimensions + 3>> extras{"extras"};  // Laid out as `source` is.
    Input<Buffer<void, result_dimensions>> own{"own"};            // Laid out as `result` is.
    Input<Buffer<int32_t, 2>> list{"list"};                       // ListedTaps. For Walk::Loops, just the first.
    Input<int32_t> result_ahead{"result_ahead"};                  // What to prefetch, in elements from each result.
    Input<double> weight{"weight"}, number{"number"};
    // The window, for Walk::Loops. Weights are those of each cell that a Share reads.
    PerAxis<Buffer<double, 1>> weights{"weights"};
    PerAxis<int32_t> counts{"counts"};
    PerAxis<int32_t> cell_steps{"cell_steps"};
    PerAxis<int32_t> position_steps{"position_steps"};
    Output<Func> result{"result", result_dimensions};  // Values, and positions if the routine finds them.

    void configure() {
        arithmetic_ = {variant, has_mask_registers(*this), {}};
        source.set_type(stored_type(variant.from));
        extras.set_type(arithmetic_.extra_type());
        own.set_type(stored_type(variant.from));
        result.set_type(arithmetic_.result_types());
    }

    void generate() {
        arithmetic_.number = number;
        // LLVM packs and unpacks the masks of anything wider than a register, so vectors are native and unrolled.
        width_ = std::min(shape.lanes, register_lanes(variant, natural_vector_size<float>()));
        const Reducer reducer = arithmetic_.reducer();
        // A sum starts from nothing, since a gradient's cell may have no taps at all.
        const bool sums = reducer == Reducer::Sum;
        joined_(vars_) = sums ? Tuple(identity(reducer, arithmetic_.total_type())) : read({0, 0, 0}).tuple();

        const int skipped = sums ? 0 : 1;
        tap_ = is_listed() ? RDom(skipped, list.dim(1).extent() - skipped, 0, 1, 0, 1, "tap")
                           : RDom(0, counts[0], 0, counts[1], 0, counts[2], "tap");
        const Partial before = joined_(vars_);
        const Partial next = read({tap_.x, tap_.y, tap_.z});
        const bool interleaved = variant.routine == Routine::ArgmaxUnordered;
        joined_(vars_) = (interleaved ? join_unordered(reducer, before, next) : join(reducer, {before, next})).tuple();
        write();
    }

    void schedule() {
        Func out = result;
        constrain_buffers(out);
        out.update().allow_race_conditions().vectorize(loops_[Lane]).unroll(loops_[Vector]).unroll(loops_[Copy]);
        out.update().never_partition_all();
        joined_.compute_at(out, loops_[Block]).store_in(MemoryType::Register);
        joined_.update().reorder(vars_[Lane], vars_[Vector], vars_[Copy], tap_.x, tap_.y, tap_.z);
        for (Halide::Stage stage : {Halide::Stage(joined_), joined_.update()})
            stage.vectorize(vars_[Lane]).unroll(vars_[Vector]).unroll(vars_[Copy]);
    }

private:
    enum Loop { Lane, Vector, Copy, Block, Group, X };  // Three more plain loops follow.
    using Place = std::vector<Expr>;

    bool is_listed() const { return variant.walk == Walk::List; }
    Place pure_loops() const { return {vars_.begin(), vars_.end()}; }

    // The result that `loops` stand at. The last block of lanes, and the last group of copies, overlap the one before.
    Place place(const Place &loops) {
        const auto start = [&](Loop loop, int size, int d) {
            return size == 1 ? loops[loop] : min(loops[loop] * size, own.dim(d).extent() - size);
        };
        Place at{start(Block, shape.lanes, 0) + loops[Vector] * width_ + loops[Lane],
                 start(Group, shape.copies, 1) + loops[Copy]};
        at.insert(at.end(), loops.begin() + X, loops.end());
        return at;
    }

    // Of the vector of results that `loops` stand at.
    Expr result_offset(Place loops) {
        loops[Lane] = 0;
        const Place at = place(loops);
        Expr offset = cast(is_listed() ? Int(32) : Int(64), at[0]);
        for (int d = 1; d < result_dimensions; d++) offset += cast(offset.type(), at[d]) * own.dim(d).stride();
        return offset;
    }

    Expr listed(size_t field, const Expr &tap) { return list(static_cast<int>(field / sizeof(int32_t)), tap); }

    Partial read(const std::array<Expr, 3> &tap) {
        std::array<Expr, 3> cell{listed(offsetof(ListedTap, offset), tap[0]), 0, 0};
        Expr position = listed(offsetof(ListedTap, position), is_listed() ? tap[0] : 0);
        Expr share = is_listed() ? reinterpret<float>(listed(offsetof(ListedTap, weight), tap[0])) : Expr(weight);
        const Place here = place(pure_loops());
        Place at = here;
        at[0] *= variant.step;
        for (int axis = 0; axis < 3; axis++) {
            if (!is_listed()) {
                cell[axis] = tap[axis] * cell_steps[axis];
                position += tap[axis] * position_steps[axis];
                share *= weights[axis](cell[axis]);
            }
            at.push_back(unsafe_promise_clamped(cell[axis], 0, is_listed() ? int{max_listed_span} : INT32_MAX - 1));
        }
        return arithmetic_.term({source(at), extras(at), own(here), position, share});
    }

    void write() {
        const auto blocks = [&](int d, int size) { return (own.dim(d).extent() - 1) / size + 1; };
        Region bounds{{0, width_}, {0, shape.lanes / width_}, {0, shape.copies}};
        for (int d = 0; d < result_dimensions; d++) {
            bounds.emplace_back(0, blocks(d, d == 0 ? shape.lanes : d == 1 ? shape.copies : 1));
        }
        loops_ = RDom(bounds, "loops");
        Place loops(vars_.size());
        for (int i = 0; i < std::ssize(loops); i++) loops[i] = loops_[i];
        const Expr count = is_listed() ? list.dim(1).extent() : counts[0] * counts[1] * counts[2];
        Partial total = arithmetic_.finish(joined_(loops), count, weight);

        Func out = result;
        const Expr no_position = total.position.defined() ? undef(total.position.type()) : Expr();
        out(std::vector(vars_.begin(), vars_.begin() + result_dimensions)) =
            Partial(undef(total.value.type()), no_position).tuple();
        // Sources are left to the hardware: a loop that prefetched them measured 10% to 50% slower.
        std::vector<OutputImageParam> tensors = out.output_buffers();
        if (reads_own(variant.routine)) tensors.push_back(ImageParam(own));
        for (const OutputImageParam &tensor : tensors) {
            if (shape.lanes < 4 || shape.copies > 1) break;  // Addresses would cost more than they saved.
            total.value = with_prefetch(total.value, tensor, result_offset(loops) + result_ahead, 0,
                                        starts_line(loops[Vector], width_, tensor.type()));
        }
        out(place(loops)) = total.tuple();
    }

    void constrain_buffers(Func out) {
        std::vector<OutputImageParam> results = out.output_buffers();
        start_at_zero(results[0]);
        start_at_zero(ImageParam(own));
        for (int d = 1; d < result_dimensions; d++) {
            for (OutputImageParam &buffer : results) buffer.dim(d).set_stride(own.dim(d).stride());
        }
        for (int d = 0; d < result_dimensions + 3; d++) {
            Expr stride = d == 0 ? 1 : source.dim(d).stride();
            if (is_listed() && d == result_dimensions) {
                stride = 1;
                source.dim(d).set_stride(stride);
            }
            source.dim(d).set_min(0);
            extras.dim(d).set_min(0).set_stride(stride);
        }
        list.dim(0).set_min(0).dim(1).set_min(0).set_stride(int{sizeof(ListedTap) / sizeof(int32_t)});
        for (int axis = 0; axis < 3; axis++) weights[axis].dim(0).set_min(0).set_stride(Expr());
    }

    Arithmetic arithmetic_;
    std::vector<Var> vars_{Var("lane"), Var("vector"), Var("copy"), Var("block"), Var("group"),
                           Var("x"),    Var("y"),      Var("z"),    Var("item")};
    int width_ = 0;  // Of a vector.
    RDom tap_, loops_;
    Func joined_{"joined"};
};

}  // namespace

AnyGenerator make_gather(const GeneratorContext &context, Variant variant, Shape shape) {
    auto generator = (variant.walk == Walk::List ? with_short_offsets(context) : context).create<Gather>();
    generator->variant = variant;
    generator->shape = shape;
    return generator;
}

}  // namespace pooltune::internal::general

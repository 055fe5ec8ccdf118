#include "generators/gpu/indexing.h"

namespace pooltune::internal::gpu {

using Halide::cast;
using Halide::Expr;

namespace {

using namespace Halide::Internal;

constexpr const char *loop_mark = "is_within_count";

class ApplyLoopCounts : public IRMutator {
    using IRMutator::visit;

    Expr visit(const Call *op) override {
        if (op->name != loop_mark) return IRMutator::visit(op);
        const auto *loop = op->args[0].as<Variable>();
        if (loop == nullptr) throw std::logic_error("a counted loop may not be split or unrolled");
        counts_[loop->name] = op->args[1];
        return const_true();
    }

    Stmt visit(const For *op) override {
        const Stmt body = mutate(op->body);
        const auto count = counts_.find(op->name);
        return For::make(op->name, op->min, count == counts_.end() ? op->extent : count->second, op->for_type,
                         op->partition_policy, op->device_api, body);
    }

    std::map<std::string, Expr> counts_;
};

}  // namespace

Halide::RDom counted_loops(const std::vector<Expr> &counts) {
    static const Halide::Param<int> unknown("unknown_extent");
    Halide::RDom r(Halide::Region(counts.size(), {0, unknown}));
    for (int i = 0; i < r.dimensions(); i++)
        r.where(Call::make(Halide::Bool(), loop_mark, {r[i], counts[i]}, Call::PureExtern));
    return r;
}

Stmt apply_loop_counts(const Stmt &code) {
    return ApplyLoopCounts().mutate(code);
}

// Unsigned, because Halide's signed division rounds down, which costs more instructions.
Expr Divider::quotient(const Expr &number) const {
    if (Halide::Internal::is_const_one(value)) return number;
    if (!multiplier.defined()) return cast<int>(cast<uint32_t>(number) / cast<uint32_t>(value));
    const Expr product = cast<uint64_t>(cast<uint32_t>(number) << 1) * cast<uint64_t>(cast<uint32_t>(multiplier));
    const Expr quotient = cast<int>(cast<uint32_t>(product >> 32) >> cast<uint32_t>(shift));
    return is_one.defined() ? select(is_one, number, quotient) : quotient;
}

Expr Divider::remainder(const Expr &number) const {
    if (multiplier.defined()) return number - quotient(number) * value;
    return Halide::Internal::is_const_one(value) ? 0 : cast<int>(cast<uint32_t>(number) % cast<uint32_t>(value));
}

Expr Divider::steps_within(const Expr &distance) const {
    return select(distance > 0, quotient(distance - 1) + 1, 0);
}

Span taps_on(const Expr &start, const Expr &kernel, const Divider &dilation, const Expr &begin, const Expr &end) {
    const Expr first = dilation.steps_within(begin - start);
    return {first, min(dilation.steps_within(end - start), kernel) - first};
}

Expr below(const Expr &index, const Expr &count) {
    return cast<uint32_t>(index) < cast<uint32_t>(count);
}

Expr element(const Expr &vector, int width, const Expr &lane) {
    // Halide insists on a bound, for checks that are then stripped. Its simplifier would drop a constant one that it
    // can prove, even where its bounds inference cannot.
    static const Halide::Param<int> last_vector("last_vector");
    return unsafe_promise_clamped(vector, 0, last_vector) * width + lane;
}

void vectorize_lanes(Halide::Func func, const Halide::Var &lane, int width) {
    func.bound(lane, 0, width);
    if (width > 1) func.vectorize(lane);
}

void align(Halide::OutputImageParam tensor, int width) {
    tensor.set_host_alignment(width * tensor.type().bytes());
}

void align(const Halide::Func &result, int width) {
    for (const Halide::OutputImageParam &tensor : result.output_buffers()) align(tensor, width);
}

Halide::Stage store_from_threads(Halide::Func func, const Halide::RDom &domain, int width, int unrolled, int thread) {
    Halide::Stage stage = func.update();
    stage.allow_race_conditions().never_partition_all().gpu_threads(domain[thread]);
    if (width > 1) stage.vectorize(domain[0]);
    for (int i = 1; i <= unrolled; i++) stage.unroll(domain[i]);
    return stage;
}

}  // namespace pooltune::internal::gpu

#include "generators/gpu/indexing.h"

namespace pooltune::internal::gpu {

using Halide::cast;
using Halide::Expr;

// Unsigned, because Halide's signed division rounds down, which costs more instructions.
Expr Divider::quotient(const Expr &number) const {
    if (Halide::Internal::is_const_one(value)) return number;
    if (!multiplier.defined()) return cast<int>(cast<uint32_t>(number) / cast<uint32_t>(value));
    const Expr product = cast<uint64_t>(cast<uint32_t>(number) << 1) * cast<uint64_t>(cast<uint32_t>(multiplier));
    return cast<int>(cast<uint32_t>(product >> 32) >> cast<uint32_t>(shift));
}

Expr Divider::remainder(const Expr &number) const {
    if (multiplier.defined()) return number - quotient(number) * value;
    return Halide::Internal::is_const_one(value) ? 0 : cast<int>(cast<uint32_t>(number) % cast<uint32_t>(value));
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

Expr read(const Halide::ImageParam &tensor, const Expr &row, const Expr &vectors, const Expr &vector, int width,
          const Expr &lane) {
    if (tensor.dimensions() == 1) return tensor(element(row * vectors + vector, width, lane));
    return tensor(element(vector, width, lane), element(row, 1, 0));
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

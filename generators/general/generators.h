// The generators behind the list of general kernels. runtime/general/code.cpp spells out their signatures.
#pragma once

#include <Halide.h>

#include <memory>

#include "generators/general/sweep_list.h"

namespace pooltune::internal::general {

using AnyGenerator = std::unique_ptr<Halide::Internal::AbstractGenerator>;

AnyGenerator make_column_reduction(const Halide::GeneratorContext &context, Variant variant);
AnyGenerator make_gather(const Halide::GeneratorContext &context, Variant variant, Shape shape);
AnyGenerator make_pointwise(const Halide::GeneratorContext &context, Variant variant, Shape shape);
AnyGenerator make_row_reduction(const Halide::GeneratorContext &context, Variant variant);
AnyGenerator make_sweep(const Halide::GeneratorContext &context, const SweepVariant &variant);
AnyGenerator make_transpose(const Halide::GeneratorContext &context, Variant variant);

inline AnyGenerator make_generator(const Halide::GeneratorContext &context, Variant variant, Shape shape) {
    if (variant.routine == Routine::Transpose) return make_transpose(context, variant);
    if (variant.walk == Walk::List || variant.walk == Walk::Loops) return make_gather(context, variant, shape);
    if (variant.walk == Walk::Flat || is_gradient(variant.routine)) return make_pointwise(context, variant, shape);
    return variant.walk == Walk::Row ? make_row_reduction(context, variant) : make_column_reduction(context, variant);
}

// With 64-bit offsets Halide lifts each vector's constant offset out of loops, where it costs a register and an
// addition.
inline Halide::GeneratorContext with_short_offsets(const Halide::GeneratorContext &context) {
    return context.with_target(context.target().without_feature(Halide::Target::LargeBuffers));
}

// Together with the routine, this tells a kernel from all others.
inline std::string details(Variant variant, Shape shape) {
    return concat(name(variant.walk), "_", name(variant.from), "_", name(variant.to), "_",
                  join(std::array{variant.bytes, variant.step, variant.power, shape.lanes}, "_"));
}

// How far ahead to prefetch along a stream of consecutive elements.
constexpr int stream_bytes = 2048;

inline bool has_mask_registers(const Halide::Internal::GeneratorBase &generator) {
    return generator.context().target().has_feature(Halide::Target::AVX512);
}

// Whether the vector with this number, of `lanes` elements of `type`, is the first to touch a cache line.
inline Halide::Expr starts_line(const Halide::Expr &vector, int lanes, Halide::Type type) {
    return vector * (lanes * type.bytes()) % line_bytes == 0;
}

// Callers point each buffer at its first element, which saves kernels from subtracting a corner.
inline void start_at_zero(Halide::OutputImageParam buffer) {
    for (int i = 0; i < buffer.dimensions(); i++) buffer.dim(i).set_min(0);
}

}  // namespace pooltune::internal::general

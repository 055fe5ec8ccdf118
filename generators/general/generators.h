// The generators behind the list of general kernels. runtime/general/code.cpp spells out their signatures.
#pragma once

#include <Halide.h>

#include <memory>

#include "generators/general/sweep_list.h"

namespace pooltune::internal::general {

using AnyGenerator = std::unique_ptr<Halide::Internal::AbstractGenerator>;

AnyGenerator make_gather(const Halide::GeneratorContext &context, Variant variant, Shape shape);
AnyGenerator make_row_reduction(const Halide::GeneratorContext &context, Variant variant);
AnyGenerator make_row_fill(const Halide::GeneratorContext &context);
AnyGenerator make_sweep(const Halide::GeneratorContext &context, const SweepVariant &variant);
AnyGenerator make_transpose(const Halide::GeneratorContext &context, Variant variant);

inline bool has_mask_registers(const Halide::Internal::GeneratorBase &generator) {
    return generator.context().target().has_feature(Halide::Target::AVX512);
}

// Callers point each buffer at its first element, which saves kernels from subtracting a corner.
inline void start_at_zero(Halide::OutputImageParam buffer) {
    for (int i = 0; i < buffer.dimensions(); i++) buffer.dim(i).set_min(0);
}

}  // namespace pooltune::internal::general

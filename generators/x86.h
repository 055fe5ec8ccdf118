// Spellings that get good x86 code out of Halide 21 and LLVM, for tuned and general kernels alike.
#pragma once

#include <Halide.h>

namespace pooltune::internal {

// The same small integer, in a form that LLVM folds but Halide cannot see through.
inline Halide::Expr opaque(const Halide::Expr &index) {
    return Halide::cast<int>(Halide::cast<float>(index) + 0.5f);
}

// After a plain cast, LLVM narrows every select that made the position, and packs each one's mask to match.
inline Halide::Expr narrow_position(const Halide::Expr &position, Halide::Type type, bool has_mask_registers) {
    if (has_mask_registers || type.bits() != 8 || position.type().bits() != 32) return Halide::cast(type, position);
    return Halide::saturating_cast<uint8_t>(Halide::saturating_cast<int16_t>(position));
}

// `value`, and as a side effect a prefetch of what lies `bytes` past element `index`.
//
// Halide's own prefetch is non-temporal on x86. That keeps lines out of the L2 cache, and made kernels 2 to 3 times
// slower than no prefetch at all. So this calls LLVM's, which every Halide module already declares.
inline Halide::Expr with_prefetch(const Halide::Expr &value, const Halide::OutputImageParam &tensor,
                                  const Halide::Expr &index, int bytes, const Halide::Expr &when) {
    using Halide::Expr;
    using Halide::Internal::Call;
    const auto then = [](const Expr &effect, const Expr &kept) {
        return Call::make(kept.type(), Call::return_second, {effect, kept}, Call::Intrinsic);
    };
    const Expr base = Halide::Internal::Variable::make(Halide::Handle(), tensor.name(), tensor.parameter());
    const Expr offset = Halide::cast<int64_t>(index) * tensor.type().bytes() + bytes;
    const Expr address = Halide::reinterpret<uint64_t>(base) + Halide::cast<uint64_t>(offset);
    constexpr int for_reading = 0, into_all_levels = 3, as_data = 1;
    const Expr hint = Call::make(
        Halide::Int(32), "llvm.prefetch.p0",
        {Halide::reinterpret(Halide::Handle(), address), for_reading, into_all_levels, as_data}, Call::Extern);
    const Expr done = then(hint, 0);  // The hint has no value that could be spread over a vector's lanes.
    return then(Call::make(done.type(), Call::if_then_else, {when, done, 0}, Call::Intrinsic), value);
}

}  // namespace pooltune::internal

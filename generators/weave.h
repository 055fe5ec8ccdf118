// The order in which AVX2 takes strided cells most cheaply. This header needs no Halide, so the runtime can include it.
#pragma once

namespace pooltune::internal {

// Which of eight values, taken at a stride of 2 or 4 from consecutive vectors, `lane` holds if none of them changes its
// 128-bit half. The lane may be a number or a Halide expression.
template <class Lane>
Lane woven_value(const Lane &lane, int stride) {
    const int together = 4 / stride;
    return (lane % 4 / together * 2 + lane / 4) * together + lane % together;
}

}  // namespace pooltune::internal

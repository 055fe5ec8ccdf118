// What the loops over a caller's indices share.
#pragma once

#include <array>
#include <cstdint>

#include "problem/problem.h"
#include "problem/target.h"

namespace pooltune::internal {

// Divides by multiplying.
class Divider {
public:
    using Number = uint64_t;

    // `divisor` is under 2^32.
    explicit Divider(int64_t divisor = 1) : divisor_(divisor), magic_(UINT64_MAX / divisor_) {}
    Number divisor() const { return divisor_; }
    Number quotient(Number n) const {
        return n >> 32 != 0 ? n / divisor_ : static_cast<Number>(__uint128_t{magic_} * (n + 1) >> 64);
    }

private:
    Number divisor_, magic_;
};

// How far the tap at each position lies from its window's first. Distances may wrap.
struct TapOffsets {
    TapOffsets() = default;
    // A tap lies `steps` from its neighbour along each axis.
    TapOffsets(const Windows &windows, const std::array<uint64_t, max_rank> &steps)
        : row(windows[0].kernel),
          slice(windows[0].kernel * windows[1].kernel),
          weights{steps[0], steps[1] - windows[0].kernel * steps[0], steps[2] - windows[1].kernel * steps[1]},
          has_slices(windows[2].kernel > 1) {}

    uint64_t at(uint64_t position) const {
        return position * weights[0] + row.quotient(position) * weights[1] + slice.quotient(position) * weights[2];
    }

    Divider row, slice;
    std::array<uint64_t, max_rank> weights{};  // Of a position, its row and its slice.
    bool has_slices = false;
};

// How far an index moves from one plane to the next.
inline int64_t plane_step(Indices indices, int64_t cells) {
    return indices == Indices::Plane ? 0 : cells;
}

inline int64_t read_index(const void *indices, IndexType type, int64_t element) {
    return type == IndexType::I64 ? static_cast<const int64_t *>(indices)[element]
                                  : static_cast<const int32_t *>(indices)[element];
}

#if defined(__x86_64__)
template <auto loop, class... Arguments>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(Arguments... arguments) {
    return loop(arguments...);
}

template <auto loop>
decltype(loop) compiled_for_avx2() {
    return
        []<class Result, class... Arguments>(Result (*)(Arguments...)) { return &with_avx2<loop, Arguments...>; }(loop);
}
#endif

}  // namespace pooltune::internal

// What the loops over a caller's indices share. They are plain C++, written for the compiler to vectorise.
#pragma once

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

// The same in vectors, for numbers under `limit`.
class SmallDivider {
public:
    using Number = uint32_t;
    static constexpr Number limit = 1 << 21;

    explicit SmallDivider(int64_t divisor)
        : divisor_(static_cast<Number>(divisor)), reciprocal_(1 / static_cast<float>(divisor)) {}
    Number divisor() const { return divisor_; }
    // The half keeps a quotient further from any whole number than the two roundings can move it.
    Number quotient(Number n) const {
        return static_cast<int32_t>((static_cast<float>(static_cast<int32_t>(n % limit)) + 0.5F) * reciprocal_);
    }

private:
    Number divisor_;
    float reciprocal_;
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
#endif

// `loop`, compiled for the vectors of `target`.
template <auto loop>
decltype(loop) vectorised([[maybe_unused]] Target target) {
#if defined(__x86_64__)
    if (has_avx2(target)) {
        return []<class Result, class... Arguments>(Result (*)(Arguments...)) {
            return &with_avx2<loop, Arguments...>;
        }(loop);
    }
#endif
    return loop;
}

}  // namespace pooltune::internal

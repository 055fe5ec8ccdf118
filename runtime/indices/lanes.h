// The compiler's own vectors, for loops over indices. They have 4 lanes of 32 bits on any CPU, and 8 with AVX2.
#pragma once

#include <cstring>
#include <utility>

#include "runtime/indices/loops.h"

namespace pooltune::internal {

template <class T, int lanes>
struct VectorOf {
    using Type [[gnu::vector_size(sizeof(T) * lanes)]] = T;
};

template <class T, int lanes>
using Vector = typename VectorOf<T, lanes>::Type;

// The helpers take references and are always inlined, since a vector of AVX2's cannot cross a baseline function's ABI.
template <class V>
[[gnu::always_inline]] inline void load(V &vector, const void *from) {
    std::memcpy(&vector, from, sizeof vector);
}

template <class V>
[[gnu::always_inline]] inline void store(void *to, const V &vector) {
    std::memcpy(to, &vector, sizeof vector);
}

template <class V>
[[gnu::always_inline]] inline bool any_set(const V &vector) {
    std::array<uint64_t, sizeof(V) / 8> words;
    store(words.data(), vector);
    uint64_t all = 0;
    for (const uint64_t word : words) all |= word;
    return all != 0;
}

// Lane i of `to` is lane first + i * step of `a` followed by `b`.
template <int first, int step, class To, class V>
[[gnu::always_inline]] inline void pick(To &to, const V &a, const V &b) {
    [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
        to = __builtin_shufflevector(a, b, (first + i * step)...);
    }
    (std::make_index_sequence<sizeof(To) / sizeof(to[0])>());
}

// Stores a[0], b[0], a[1], b[1] and so on.
template <class V>
[[gnu::always_inline]] inline void store_woven(void *to, const V &a, const V &b) {
    constexpr size_t lanes = sizeof(V) / sizeof(a[0]);
    [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
        store(to, __builtin_shufflevector(a, b, (i / 2 + i % 2 * lanes)...));
        store(static_cast<std::byte *>(to) + sizeof(V),
              __builtin_shufflevector(a, b, ((i + lanes) / 2 + i % 2 * lanes)...));
    }
    (std::make_index_sequence<lanes>());
}

// Reads indices as cells of their planes, in 32 bits.
template <class Index, int lanes>
class CellReader {
public:
    using Cells = Vector<uint32_t, lanes>;

    // Lane i's plane starts at index `first` plus planes[i].
    [[gnu::always_inline]] void read(Cells &cells, const Index *indices, uint64_t first, const uint64_t *planes) {
        Wide low, high;
        load(low, planes);
        load(high, planes + lanes / 2);
        if constexpr (sizeof(Index) == 4) {
            pick<0, 2>(cells, reinterpret_cast<Cells>(low), reinterpret_cast<Cells>(high));
            Cells given;
            load(given, indices);
            cells = given - cells - static_cast<uint32_t>(first);
        } else {
            Wide given_low, given_high;
            load(given_low, indices);
            load(given_high, indices + lanes / 2);
            low = given_low - (low + first);
            high = given_high - (high + first);
            bits_ |= low | high;
            pick<0, 2>(cells, reinterpret_cast<Cells>(low), reinterpret_cast<Cells>(high));
        }
    }

    [[gnu::always_inline]] bool all_fitted() const { return !any_set(bits_ >> 32); }

private:
    using Wide = Vector<uint64_t, lanes / 2>;
    Wide bits_{};
};

// Loop::run<lanes>, with the most lanes that `target` has and `count` elements fill. Null if they fill none.
template <class Loop>
auto with_lanes([[maybe_unused]] Target target, int64_t count) {
#if defined(__x86_64__)
    if (has_avx2(target) && count >= 8) return compiled_for_avx2<&Loop::template run<8>>();
#endif
    return count >= 4 ? &Loop::template run<4> : nullptr;
}

}  // namespace pooltune::internal

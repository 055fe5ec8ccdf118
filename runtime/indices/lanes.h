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

// AVX2 shuffles cheaply only within 16 bytes. So its 8 lanes of 32 bits are best kept *woven*: with the two middle
// pairs swapped. This weaves and unweaves. Narrower vectors have only one order.
template <class V>
[[gnu::always_inline]] inline void weave(V &vector) {
    if constexpr (sizeof(V) == 32) {
        const auto pairs = reinterpret_cast<Vector<double, 4>>(vector);
        vector = reinterpret_cast<V>(__builtin_shufflevector(pairs, pairs, 0, 2, 1, 3));
    }
}

// As pick<first, 2>, but woven.
template <int first, class V>
[[gnu::always_inline]] inline void pick_woven(V &to, const V &a, const V &b) {
    if constexpr (sizeof(V) == 32) {
        using Floats = Vector<float, 8>;
        to = reinterpret_cast<V>(__builtin_shufflevector(reinterpret_cast<Floats>(a), reinterpret_cast<Floats>(b),
                                                         first, first + 2, first + 8, first + 10, first + 4, first + 6,
                                                         first + 12, first + 14));
    } else {
        pick<first, 2>(to, a, b);
    }
}

// Stores a[0], b[0], a[1], b[1] and so on.
template <class V>
[[gnu::always_inline]] inline void store_zipped(void *to, const V &a, const V &b) {
    constexpr size_t lanes = sizeof(V) / sizeof(a[0]);
    [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
        store(to, __builtin_shufflevector(a, b, (i / 2 + i % 2 * lanes)...));
        store(static_cast<std::byte *>(to) + sizeof(V),
              __builtin_shufflevector(a, b, ((i + lanes) / 2 + i % 2 * lanes)...));
    }
    (std::make_index_sequence<lanes>());
}

// The same for woven vectors.
template <class V>
[[gnu::always_inline]] inline void store_zipped_woven(void *to, const V &a, const V &b) {
    if constexpr (sizeof(V) == 32) {
        store(to, __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13));
        store(static_cast<std::byte *>(to) + sizeof(V), __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15));
    } else {
        store_zipped(to, a, b);
    }
}

// Stores the low byte of each 32-bit lane.
template <class V>
[[gnu::always_inline]] inline void store_low_bytes(std::byte *to, const V &numbers) {
    const auto bytes = reinterpret_cast<Vector<uint8_t, sizeof(V)>>(numbers);
    [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
        // Each 16 bytes by themselves.
        const auto words = reinterpret_cast<V>(__builtin_shufflevector(bytes, bytes, (i / 16 * 16 + i % 4 * 4)...));
        store(to, uint32_t{words[0]});
        if constexpr (sizeof(V) == 32) store(to + 4, uint32_t{words[4]});
    }
    (std::make_index_sequence<sizeof(V)>());
}

// For numbers under small_limit, the half keeps a quotient further from any whole number than two roundings move it.
constexpr uint32_t small_limit = 1 << 21;

template <int lanes>
[[gnu::always_inline]] inline void divide(Vector<uint32_t, lanes> &n, float reciprocal) {
    using Signed = Vector<int32_t, lanes>;
    const auto real = __builtin_convertvector(reinterpret_cast<Signed>(n), Vector<float, lanes>);
    n = reinterpret_cast<Vector<uint32_t, lanes>>(__builtin_convertvector((real + 0.5F) * reciprocal, Signed));
}

// Reads positions of one or two bytes as the low 32 bits of their TapOffsets.
template <int lanes>
class OffsetReader {
public:
    using Numbers = Vector<uint32_t, lanes>;

    [[gnu::always_inline]] explicit OffsetReader(const TapOffsets &offsets)
        : per_row_(1 / static_cast<float>(offsets.row.divisor())),
          per_slice_(1 / static_cast<float>(offsets.slice.divisor())),
          weights_(offsets.weights),
          has_slices_(offsets.has_slices) {}

    template <class Position>
    [[gnu::always_inline]] void read(Numbers &offset, const Position *positions) const {
        Numbers position;
#pragma GCC unroll 8
        for (int lane = 0; lane < lanes; lane++) position[lane] = positions[lane];
        Numbers row = position, slice = position;
        divide<lanes>(row, per_row_);
        offset = position * static_cast<uint32_t>(weights_[0]) + row * static_cast<uint32_t>(weights_[1]);
        if (!has_slices_) return;
        divide<lanes>(slice, per_slice_);
        offset += slice * static_cast<uint32_t>(weights_[2]);
    }

private:
    float per_row_, per_slice_;
    std::array<uint64_t, max_rank> weights_;
    bool has_slices_;
};

// Reads indices as cells of their planes, in 32 bits.
template <class Index, int lanes>
class CellReader {
public:
    using Cells = Vector<uint32_t, lanes>;

    // Lane i's plane starts at index `first` plus planes[i].
    template <bool woven = false>
    [[gnu::always_inline]] void read(Cells &cells, const Index *indices, uint64_t first, const uint64_t *planes) {
        Wide low, high;
        load(low, planes);
        load(high, planes + lanes / 2);
        if constexpr (sizeof(Index) == 4) {
            pick_woven<0>(cells, reinterpret_cast<Cells>(low), reinterpret_cast<Cells>(high));
            Cells given;
            load(given, indices);
            weave(woven ? given : cells);
            cells = given - cells - static_cast<uint32_t>(first);
        } else {
            Wide given_low, given_high;
            load(given_low, indices);
            load(given_high, indices + lanes / 2);
            low = given_low - (low + first);
            high = given_high - (high + first);
            bits_ |= low | high;
            pick_woven<0>(cells, reinterpret_cast<Cells>(low), reinterpret_cast<Cells>(high));
            if (!woven) weave(cells);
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

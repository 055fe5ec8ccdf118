// How the streaming floor moves memory on each instruction set.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

namespace pooltune::internal {

#if defined(__x86_64__)

// Each moves one vector. Volatile keeps the unused loads, and keeps the stores from turning into memset.
struct Sse2 {
    using Vector = __m128i;
    static void load(const Vector *from) {
        [[maybe_unused]] const Vector v = *static_cast<const volatile Vector *>(from);
    }
    static void store(Vector *to) { *static_cast<volatile Vector *>(to) = _mm_set1_epi8(1); }
    static void stream(Vector *to) { _mm_stream_si128(to, _mm_set1_epi8(1)); }
};

struct Avx2 {
    using Vector = __m256i;
    [[gnu::target("avx2")]] static void load(const Vector *from) {
        [[maybe_unused]] const Vector v = *static_cast<const volatile Vector *>(from);
    }
    [[gnu::target("avx2")]] static void store(Vector *to) {
        *static_cast<volatile Vector *>(to) = _mm256_set1_epi32(1);
    }
    [[gnu::target("avx2")]] static void stream(Vector *to) { _mm256_stream_si256(to, _mm256_set1_epi32(1)); }
};

struct Avx512 {
    using Vector = __m512i;
    [[gnu::target("avx512f")]] static void load(const Vector *from) {
        [[maybe_unused]] const Vector v = *static_cast<const volatile Vector *>(from);
    }
    [[gnu::target("avx512f")]] static void store(Vector *to) {
        *static_cast<volatile Vector *>(to) = _mm512_set1_epi32(1);
    }
    [[gnu::target("avx512f")]] static void stream(Vector *to) { _mm512_stream_si512(to, _mm512_set1_epi32(1)); }
};

inline void finish_streaming() {
    _mm_sfence();
}

#else

struct Neon {
    using Vector = uint8x16_t;
    static void load(const Vector *from) {
        [[maybe_unused]] const Vector v = *static_cast<const volatile Vector *>(from);
    }
    static void store(Vector *to) { *static_cast<volatile Vector *>(to) = vdupq_n_u8(1); }
    static void stream(Vector *to) { asm volatile("stnp %d1, %d1, [%2]" : "=m"(*to) : "w"(vdup_n_u8(1)), "r"(to)); }
};

// Arm orders its non-temporal stores as it does any others.
inline void finish_streaming() {}

#endif

}  // namespace pooltune::internal

// What one load or store by a whole warp touches, which is what coalescing and bank conflicts come to.
#pragma once

#include <array>
#include <cstdint>

namespace pooltune::internal::gpu {

constexpr int warp_threads = 32;
constexpr int64_t sector_bytes = 32;

// Threads count through `count` places, `pitch` elements apart, and then carry into the next stride.
struct Stride {
    int64_t count = 1, pitch = 0;
};

struct Access {
    std::array<Stride, 6> strides{};
    int64_t skew = 0;  // The elements between one such access and the thread's next.
};

// Averages over a few warps and accesses.
struct Footprint {
    double lines = 0, sectors = 0;
    double bank_rounds = 0;  // The most words that one bank of shared memory has to deliver.
};

Footprint footprint(const Access &access, int element_bytes);

}  // namespace pooltune::internal::gpu

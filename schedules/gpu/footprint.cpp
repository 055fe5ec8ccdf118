#include "schedules/gpu/footprint.h"

#include <algorithm>

namespace pooltune::internal::gpu {
namespace {

constexpr int64_t line_bytes = 128, word_bytes = 4, banks = 32;

using Addresses = std::array<int64_t, warp_threads>;

// In elements, and in order.
Addresses addresses(const Access &access, int64_t first_thread) {
    std::array<int64_t, std::tuple_size_v<decltype(access.strides)>> place{};
    for (size_t i = 0; i < place.size(); i++) {
        place[i] = first_thread % access.strides[i].count;
        first_thread /= access.strides[i].count;
    }
    Addresses all{};
    for (int64_t &address : all) {
        for (size_t i = 0; i < place.size(); i++) address += place[i] * access.strides[i].pitch;
        for (size_t i = 0; i < place.size() && ++place[i] == access.strides[i].count; i++) place[i] = 0;
    }
    std::ranges::sort(all);
    return all;
}

}  // namespace

Footprint footprint(const Access &access, int element_bytes) {
    constexpr std::array warps{0, 5, 14};
    constexpr double share = 1.0 / warps.size();
    Footprint mean;
    int64_t offset = 0;
    for (const int64_t warp : warps) {
        std::array<int, banks> words{};
        int64_t previous = -line_bytes;
        for (const int64_t element : addresses(access, warp * warp_threads)) {
            const int64_t byte = (element + offset) * element_bytes;
            if (byte / line_bytes != previous / line_bytes) mean.lines += share;
            if (byte / sector_bytes != previous / sector_bytes) mean.sectors += share;
            if (byte / word_bytes != previous / word_bytes) words[byte / word_bytes % banks]++;
            previous = byte;
        }
        // A vector is aligned, so its other words meet the same conflicts as its first.
        mean.bank_rounds += share * std::ranges::max(words);
        offset += access.skew;
    }
    return mean;
}

}  // namespace pooltune::internal::gpu

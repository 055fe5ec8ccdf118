#include "runtime/general/scatter_loops.h"

#include "runtime/indices/lanes.h"

namespace pooltune::internal::general {
namespace {

template <class Position>
[[gnu::noinline]] void find_each(const ScatterRun *run, uint32_t *targets) {
    const TapOffsets offsets = *run->offsets;
    for (int64_t i = 0; i < run->count; i++) {
        const uint64_t position = reinterpret_cast<const Position *>(run->saved)[i];
        const uint64_t target = run->first + run->corners[i] + offsets.at(position);
        targets[i] = static_cast<uint32_t>(std::min<uint64_t>(target, UINT32_MAX));
    }
}

template <class Position>
struct Find {
    template <int lanes>
    static void run(const ScatterRun *run, uint32_t *targets) {
        const int64_t count = run->count;
        if (count < lanes) return find_each<Position>(run, targets);
        const OffsetReader<lanes> reader(*run->offsets);
        const auto *saved = reinterpret_cast<const Position *>(run->saved);
        const int32_t *corners = run->corners;
        const auto first = static_cast<uint32_t>(run->first);
        for (int64_t next = 0; next < count; next += lanes) {
            const int64_t i = std::min(next, count - lanes);
            Vector<uint32_t, lanes> offset, corner;
            reader.read(offset, saved + i);
            load(corner, corners + i);
            store(targets + i, corner + first + offset);
        }
    }
};

struct Round {
    template <int lanes>
    static void run(const double *sums, int64_t count, float *dx) {
        constexpr int step = lanes / 2;
        int64_t i = 0;
#pragma GCC unroll 4
        for (; i + step <= count; i += step) {
            Vector<double, step> wide;
            load(wide, sums + i);
            store(dx + i, __builtin_convertvector(wide, Vector<float, step>));
        }
        for (; i < count; i++) dx[i] = static_cast<float>(sums[i]);
    }
};

}  // namespace

FindTargets choose_find_targets(int position_bytes, bool is_near, Target target) {
    if (position_bytes == 1) return is_near ? with_lanes<Find<uint8_t>>(target, max_extent) : find_each<uint8_t>;
    if (position_bytes == 2) return is_near ? with_lanes<Find<uint16_t>>(target, max_extent) : find_each<uint16_t>;
    return find_each<uint32_t>;
}

RoundSums choose_round_sums(Target target) {
    return with_lanes<Round>(target, max_extent);
}

}  // namespace pooltune::internal::general

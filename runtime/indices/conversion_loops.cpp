#include "runtime/indices/conversion_loops.h"

#include "runtime/indices/lanes.h"

namespace pooltune::internal {
namespace {

template <class Position, class Index>
[[gnu::noinline]] bool to_indices(const ConversionRun *run, int64_t begin, int64_t end) {
    const TapOffsets offsets = run->numbering->offsets;
    for (int64_t i = begin; i < end; i++) {
        const uint64_t offset = offsets.at(reinterpret_cast<const Position *>(run->source)[i]);
        reinterpret_cast<Index *>(run->result)[i] =
            static_cast<Index>(run->shift.origin + run->table->origin[i] + offset);
    }
    return true;
}

template <class Position, class Index>
[[gnu::noinline]] bool to_saved(const ConversionRun *run, int64_t begin, int64_t end) {
    const auto &axes = run->numbering->axes;
    const std::array lengths{Divider(axes[0].length), Divider(axes[1].length), Divider(axes[2].length)};
    const std::array dilations{Divider(axes[0].dilation), Divider(axes[1].dilation), Divider(axes[2].dilation)};
    const auto &shift = run->shift;
    const auto &table = *run->table;
    for (int64_t i = begin; i < end; i++) {
        uint64_t rest = int64_t{reinterpret_cast<const Index *>(run->source)[i]} - shift.plane - table.plane[i];
        int64_t position = 0;
        for (int axis = 0; axis < max_rank; axis++) {
            const uint64_t next = lengths[axis].quotient(rest);
            const uint32_t distance =
                static_cast<uint32_t>(rest - next * axes[axis].length) - shift.start[axis] - table.start[axis][i];
            const auto tap = static_cast<uint32_t>(dilations[axis].quotient(distance));
            if (tap >= shift.taps[axis] + table.taps[axis][i] || tap * axes[axis].dilation != distance) return false;
            position += tap * axes[axis].position_step;
            rest = next;
        }
        if (rest != 0) return false;
        reinterpret_cast<Position *>(run->result)[i] = static_cast<Position>(position);
    }
    return true;
}

// The vector loops are for one-byte positions. With wider ones, pooling takes far longer than converting.
constexpr int64_t prefetch_elements = 256;

template <class V>
[[gnu::always_inline]] inline void raise_to(V &most, const V &next) {
    const V a = most, b = next;
    most = a > b ? a : b;
}

float reciprocal(int64_t divisor) {
    return 1 / static_cast<float>(divisor);
}

// A window's cells must span under 2^31 indices.
template <class Index>
struct ToIndices {
    template <int lanes>
    static bool run(const ConversionRun *run, int64_t begin, int64_t end) {
        using Numbers = Vector<uint32_t, lanes>;
        using Wide = Vector<uint64_t, lanes / 2>;
        if (end - begin < lanes) return to_indices<uint8_t, Index>(run, begin, end);
        const OffsetReader<lanes> reader(run->numbering->offsets);
        const uint64_t shift = run->shift.origin;
        const uint64_t *origins = run->table->origin.data();
        const auto *positions = reinterpret_cast<const uint8_t *>(run->source);
        auto *indices = reinterpret_cast<Index *>(run->result);
        for (int64_t next = begin; next < end; next += lanes) {
            const int64_t i = std::min(next, end - lanes);
            __builtin_prefetch(indices + i + prefetch_elements);
            Numbers offset;
            reader.read(offset, positions + i);
            std::array<Wide, 2> origin, wide;
            load(origin[0], origins + i);
            load(origin[1], origins + i + lanes / 2);
            if constexpr (sizeof(Index) == 4) {
                Numbers low;
                pick_woven<0>(low, reinterpret_cast<Numbers>(origin[0]), reinterpret_cast<Numbers>(origin[1]));
                weave(low);
                store(indices + i, low + offset + static_cast<uint32_t>(shift));
            } else {
                weave(offset);
                store_zipped_woven(wide.data(), offset, Numbers{});
                store(indices + i, origin[0] + wide[0] + shift);
                store(indices + i + lanes / 2, origin[1] + wide[1] + shift);
            }
        }
        return true;
    }
};

// A plane may have up to small_limit cells, and there is no dilation.
template <class Index, int rank, bool adaptive>
struct ToSaved {
    template <int lanes>
    static bool run(const ConversionRun *run, int64_t begin, int64_t end) {
        using Numbers = Vector<uint32_t, lanes>;
        if (end - begin < lanes) return to_saved<uint8_t, Index>(run, begin, end);
        const std::array axes = run->numbering->axes;
        const std::array reciprocals{reciprocal(axes[0].length), reciprocal(axes[1].length)};
        const auto cells = static_cast<uint32_t>(run->numbering->cells);
        const auto shift = run->shift;
        const auto &table = *run->table;
        const uint64_t *planes = table.plane.data();
        const std::array starts{table.start[0].data(), table.start[1].data(), table.start[2].data()};
        const std::array taps{table.taps[0].data(), table.taps[1].data(), table.taps[2].data()};
        const auto *indices = reinterpret_cast<const Index *>(run->source);
        std::byte *positions = run->result;
        CellReader<Index, lanes> reader;
        // Most checks wait until the end. These are the largest cell, and the largest tap along each axis.
        Numbers last_cell{}, wrong{};
        std::array<Numbers, rank> last_tap{};
        for (int64_t next = begin; next < end; next += lanes) {
            const int64_t i = std::min(next, end - lanes);
            __builtin_prefetch(indices + i + prefetch_elements);
            Numbers rest, position{};
            reader.read(rest, indices + i, shift.plane, planes + i);
            raise_to(last_cell, rest);
#pragma GCC unroll 3
            for (int axis = 0; axis < rank; axis++) {
                Numbers tap, count;
                load(tap, starts[axis] + i);
                tap = rest - (tap + shift.start[axis]);
                if (axis + 1 < rank) {
                    divide<lanes>(rest, reciprocals[axis % 2]);
                    tap -= rest * static_cast<uint32_t>(axes[axis].length);
                }
                if (adaptive) {
                    load(count, taps[axis] + i);
                    wrong |= reinterpret_cast<Numbers>(tap >= count + shift.taps[axis]);
                } else {
                    raise_to(last_tap[axis], tap);
                }
                position += tap * static_cast<uint32_t>(axes[axis].position_step);
            }
            store_low_bytes(positions + i, position);
        }
#pragma GCC unroll 3
        for (int axis = 0; axis < rank; axis++) wrong |= reinterpret_cast<Numbers>(last_tap[axis] >= shift.taps[axis]);
        return !any_set(wrong) && !any_set(last_cell >= cells) && reader.all_fitted();
    }
};

template <class Position, class Index>
Convert for_any_size(Conversion conversion) {
    return conversion == Conversion::ToIndices ? to_indices<Position, Index> : to_saved<Position, Index>;
}

template <class Index>
Convert choose(const Problem &problem, Conversion conversion, Target target) {
    if (position_bytes(problem.taps()) == 2) return for_any_size<uint16_t, Index>(conversion);
    if (position_bytes(problem.taps()) == 4) return for_any_size<uint32_t, Index>(conversion);
    const Windows &w = problem.windows;
    if (conversion == Conversion::ToIndices) {
        double span = 1;
        for (const Window &axis : w) span *= static_cast<double>(std::max(axis.length, axis.reach()));
        if (span <= max_extent) return with_lanes<ToIndices<Index>>(target, max_extent);
    } else if (product(w, &Window::length) <= small_limit && std::ranges::count(w, 1, &Window::dilation) == max_rank) {
        if (std::ranges::any_of(w, &Window::adaptive))
            return with_lanes<ToSaved<Index, max_rank, true>>(target, max_extent);
        return problem.rank < max_rank ? with_lanes<ToSaved<Index, 2, false>>(target, max_extent)
                                       : with_lanes<ToSaved<Index, max_rank, false>>(target, max_extent);
    }
    return for_any_size<uint8_t, Index>(conversion);
}

}  // namespace

Convert choose_convert(const Problem &problem, Conversion conversion, Target target) {
    return problem.index_type == IndexType::I64 ? choose<int64_t>(problem, conversion, target)
                                                : choose<int32_t>(problem, conversion, target);
}

}  // namespace pooltune::internal

#include "runtime/indices/conversion_loops.h"

#include "runtime/indices/lanes.h"

namespace pooltune::internal {
namespace {

template <class Position, class Index>
[[gnu::noinline]] bool to_indices(const ConversionRun *run, int64_t begin, int64_t end) {
    const Numbering &numbering = *run->numbering;
    const auto &weights = numbering.weights;
    const Divider width(numbering.kernel_width), area(numbering.kernel_width * numbering.kernel_height);
    for (int64_t i = begin; i < end; i++) {
        const uint64_t position = reinterpret_cast<const Position *>(run->source)[i];
        const uint64_t offset =
            position * weights[0] + width.quotient(position) * weights[1] + area.quotient(position) * weights[2];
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
constexpr uint32_t small_limit = 1 << 21;
constexpr int64_t prefetch_elements = 256;

// For numbers under small_limit, the half keeps a quotient further from any whole number than two roundings move it.
template <int lanes>
[[gnu::always_inline]] inline void divide(Vector<uint32_t, lanes> &n, float reciprocal) {
    using Signed = Vector<int32_t, lanes>;
    const auto real = __builtin_convertvector(reinterpret_cast<Signed>(n), Vector<float, lanes>);
    n = reinterpret_cast<Vector<uint32_t, lanes>>(__builtin_convertvector((real + 0.5F) * reciprocal, Signed));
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
        const Numbering numbering = *run->numbering;
        const float per_row = reciprocal(numbering.kernel_width),
                    per_slice = reciprocal(numbering.kernel_width * numbering.kernel_height);
        const uint64_t shift = run->shift.origin;
        const uint64_t *origins = run->table->origin.data();
        const auto *positions = reinterpret_cast<const uint8_t *>(run->source);
        auto *indices = reinterpret_cast<Index *>(run->result);
        for (int64_t next = begin; next < end; next += lanes) {
            const int64_t i = std::min(next, end - lanes);
            __builtin_prefetch(indices + i + prefetch_elements);
            Numbers position;
#pragma GCC unroll 8
            for (int lane = 0; lane < lanes; lane++) position[lane] = positions[i + lane];
            Numbers row = position, slice = position;
            divide<lanes>(row, per_row);
            Numbers offset = position * static_cast<uint32_t>(numbering.weights[0]) +
                             row * static_cast<uint32_t>(numbering.weights[1]);
            if (numbering.kernel_depth > 1) {
                divide<lanes>(slice, per_slice);
                offset += slice * static_cast<uint32_t>(numbering.weights[2]);
            }
            std::array<Wide, 2> origin, wide;
            load(origin[0], origins + i);
            load(origin[1], origins + i + lanes / 2);
            if constexpr (sizeof(Index) == 4) {
                Numbers low;
                pick<0, 2>(low, reinterpret_cast<Numbers>(origin[0]), reinterpret_cast<Numbers>(origin[1]));
                store(indices + i, low + offset + static_cast<uint32_t>(shift));
            } else {
                store_woven(wide.data(), offset, Numbers{});
                store(indices + i, origin[0] + wide[0] + shift);
                store(indices + i + lanes / 2, origin[1] + wide[1] + shift);
            }
        }
        return true;
    }
};

// A plane may have up to small_limit cells, and there is no dilation.
template <class Index, int rank>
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
        Numbers wrong{};
        for (int64_t next = begin; next < end; next += lanes) {
            const int64_t i = std::min(next, end - lanes);
            __builtin_prefetch(indices + i + prefetch_elements);
            Numbers rest, position{};
            reader.read(rest, indices + i, shift.plane, planes + i);
            wrong |= reinterpret_cast<Numbers>(rest >= cells);
            rest %= small_limit;
#pragma GCC unroll 3
            for (int axis = 0; axis < rank; axis++) {
                Numbers tap = rest, start, count;
                if (axis + 1 < rank) {
                    divide<lanes>(rest, reciprocals[axis % 2]);
                    tap -= rest * static_cast<uint32_t>(axes[axis].length);
                }
                load(start, starts[axis] + i);
                load(count, taps[axis] + i);
                tap -= start + shift.start[axis];
                wrong |= reinterpret_cast<Numbers>(tap >= count + shift.taps[axis]);
                position += tap * static_cast<uint32_t>(axes[axis].position_step);
            }
            const auto bytes = reinterpret_cast<Vector<uint8_t, 4 * lanes>>(position);
            Vector<uint8_t, lanes> packed;
            pick<0, 4>(packed, bytes, bytes);
            store(positions + i, packed);
        }
        return !any_set(wrong) && reader.all_fitted();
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
        return problem.rank < max_rank ? with_lanes<ToSaved<Index, 2>>(target, max_extent)
                                       : with_lanes<ToSaved<Index, max_rank>>(target, max_extent);
    }
    return for_any_size<uint8_t, Index>(conversion);
}

}  // namespace

Convert choose_convert(const Problem &problem, Conversion conversion, Target target) {
    return problem.index_type == IndexType::I64 ? choose<int64_t>(problem, conversion, target)
                                                : choose<int32_t>(problem, conversion, target);
}

}  // namespace pooltune::internal

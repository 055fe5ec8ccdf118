#include "runtime/indices/conversion_loops.h"

namespace pooltune::internal {
namespace {

template <class Position, class Index, class Divide>
bool to_indices(const ConversionRun *run, int64_t begin, int64_t end) {
    using Number = typename Divide::Number;
    const Divide width(run->numbering->kernel_width);
    const Divide area(run->numbering->kernel_width * run->numbering->kernel_height);
    const std::array weights = run->numbering->weights;
    const uint64_t shift = run->shift.origin;
    const uint64_t *origins = run->table->origin.data();
    const auto *positions = reinterpret_cast<const Position *>(run->source);
    auto *indices = reinterpret_cast<Index *>(run->result);
#pragma omp simd
    for (int64_t i = begin; i < end; i++) {
        const Number position = positions[i];
        const Number offset = position * static_cast<Number>(weights[0]) +
                              width.quotient(position) * static_cast<Number>(weights[1]) +
                              area.quotient(position) * static_cast<Number>(weights[2]);
        indices[i] = static_cast<Index>(shift + origins[i] + offset);
    }
    return true;
}

// SmallDivider's loop takes no dilation.
template <class Position, class Index, class Divide, int rank>
bool to_saved(const ConversionRun *run, int64_t begin, int64_t end) {
    using Number = typename Divide::Number;
    constexpr bool dilated = std::is_same_v<Divide, Divider>;
    const std::array axes = run->numbering->axes;
    const std::array lengths{Divide(axes[0].length), Divide(axes[1].length)};
    const std::array dilations{Divide(axes[0].dilation), Divide(axes[1].dilation), Divide(axes[2].dilation)};
    const auto cells = static_cast<Number>(run->numbering->cells);
    const auto shift = run->shift;
    const auto &table = *run->table;
    const uint64_t *planes = table.plane.data();
    const std::array starts{table.start[0].data(), table.start[1].data(), table.start[2].data()};
    const std::array taps{table.taps[0].data(), table.taps[1].data(), table.taps[2].data()};
    const auto *indices = reinterpret_cast<const Index *>(run->source);
    auto *positions = reinterpret_cast<Position *>(run->result);
    uint32_t wrong = 0;
#pragma omp simd reduction(| : wrong)
    for (int64_t i = begin; i < end; i++) {
        const uint64_t cell = static_cast<uint64_t>(int64_t{indices[i]}) - shift.plane - planes[i];
        auto rest = static_cast<Number>(cell);
        wrong |= uint32_t{rest >= cells} | (dilated ? 0 : static_cast<uint32_t>(cell >> 32));
        uint32_t position = 0;
#pragma GCC unroll 3
        for (int axis = 0; axis < rank; axis++) {
            const Number next = axis + 1 < rank ? lengths[axis % 2].quotient(rest) : 0;
            const uint32_t distance =
                static_cast<uint32_t>(rest - next * lengths[axis % 2].divisor()) - shift.start[axis] - starts[axis][i];
            const auto tap = static_cast<uint32_t>(dilated ? dilations[axis].quotient(distance) : distance);
            wrong |= uint32_t{tap >= shift.taps[axis] + taps[axis][i]};
            if (dilated) wrong |= uint32_t{tap * dilations[axis].divisor() != distance};
            position += tap * static_cast<uint32_t>(axes[axis].position_step);
            rest = next;
        }
        positions[i] = static_cast<Position>(position);
    }
    return wrong == 0;
}

template <class Position, class Index>
Convert for_any_size(Conversion conversion) {
    return conversion == Conversion::ToIndices ? to_indices<Position, Index, Divider>
                                               : to_saved<Position, Index, Divider, max_rank>;
}

// Only one-byte positions have vector loops. With wider ones, pooling takes far longer than converting.
template <class Index>
Convert choose(const Problem &problem, Conversion conversion, Target target) {
    if (position_bytes(problem.taps()) == 2) return for_any_size<uint16_t, Index>(conversion);
    if (position_bytes(problem.taps()) == 4) return for_any_size<uint32_t, Index>(conversion);
    const Windows &w = problem.windows;
    if (conversion == Conversion::ToIndices) {
        double span = 1;
        for (const Window &axis : w) span *= static_cast<double>(std::max(axis.length, axis.reach()));
        if (span <= max_extent) return vectorised<&to_indices<uint8_t, Index, SmallDivider>>(target);
    } else if (product(w, &Window::length) <= SmallDivider::limit &&
               std::ranges::count(w, 1, &Window::dilation) == max_rank) {
        return problem.rank < max_rank ? vectorised<&to_saved<uint8_t, Index, SmallDivider, 2>>(target)
                                       : vectorised<&to_saved<uint8_t, Index, SmallDivider, max_rank>>(target);
    }
    return for_any_size<uint8_t, Index>(conversion);
}

}  // namespace

Convert choose_convert(const Problem &problem, Conversion conversion, Target target) {
    return problem.index_type == IndexType::I64 ? choose<int64_t>(problem, conversion, target)
                                                : choose<int32_t>(problem, conversion, target);
}

}  // namespace pooltune::internal

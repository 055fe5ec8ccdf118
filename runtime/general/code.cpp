#include "runtime/general/code.h"

#include <algorithm>

// Written by pooltune-general. Each has an entry for every one of `variants`.
extern "C" void (*const pooltune_general_x86_64[])();
extern "C" void (*const pooltune_general_x86_64_v3[])();
extern "C" void (*const pooltune_general_x86_64_v4[])();

namespace pooltune::internal::general {
namespace {

constexpr std::array<void (*const *)(), all_targets.size()> entry_points{
    pooltune_general_x86_64, pooltune_general_x86_64_v3, pooltune_general_x86_64_v4};

pooltune_dimension dimension(int64_t extent, int64_t stride) {
    return {0, static_cast<int32_t>(extent), static_cast<int32_t>(stride), 0};
}

pooltune_dimension dimension(const Block &block, int d) {
    return dimension(block.extent[d], block.stride[d]);
}

std::array<pooltune_dimension, dimensions> shape(const Block &block) {
    return {dimension(block, 0), dimension(block, 1), dimension(block, 2), dimension(block, 3), dimension(block, 4)};
}

template <size_t rank>
pooltune_buffer buffer(const void *host, const std::array<pooltune_dimension, rank> &shape) {
    return {0, nullptr, host, 0, 0, rank, shape.data(), nullptr};
}

const pooltune_buffer *argument(const pooltune_buffer &buffer) {
    return &buffer;
}

float argument(float value) {
    return value;
}

// Kernels that find no positions lack the last parameter, which the calling convention lets them ignore. All are
// built with no checks, allocations or callbacks, so there is no status to look at.
template <class... Arguments>
void call(void (*function)(), const Arguments &...arguments) {
    reinterpret_cast<int (*)(decltype(argument(arguments))...)>(function)(argument(arguments)...);
}

}  // namespace

Code::Code(Target target, Variant variant) {
    const auto index = std::find(variants.begin(), variants.end(), variant) - variants.begin();
    if (index == std::ssize(variants)) throw std::logic_error("a general kernel is missing from the list");
    function_ = entry_points[static_cast<int>(target)][index];
}

void Code::gather(const Block &source, const Tables &tables, const Block &result) const {
    static constexpr std::array<pooltune_dimension, 1> flat{{{0, max_extent, 1, 0}}};
    static constexpr std::array<pooltune_dimension, 2> table{{{0, taps_fields, 1, 0}, {0, max_extent, taps_fields, 0}}};
    const auto from = shape(source);
    const auto to = shape(result);
    call(function_, buffer(source.values, from), buffer(source.positions, from), buffer(tables.taps[0], table),
         buffer(tables.taps[1], table), buffer(tables.taps[2], table), buffer(tables.weights[0], flat),
         buffer(tables.weights[1], flat), buffer(tables.weights[2], flat), buffer(tables.steps.data(), flat),
         buffer(result.values, to), buffer(result.positions, to));
}

void Code::reduce_rows(const Block &source, float weight, const Block &result) const {
    const std::array from{dimension(source, 1), dimension(source, item_dimension)};
    const std::array to{dimension(result, item_dimension)};
    call(function_, buffer(source.values, from), weight, buffer(result.values, to), buffer(result.positions, to));
}

void Code::fill_rows(const Block &source, float weight, const Block &result) const {
    const std::array from{dimension(source, item_dimension)};
    const std::array to{dimension(result, 1), dimension(result, item_dimension)};
    call(function_, buffer(source.values, from), weight, buffer(result.values, to));
}

void Code::transpose(const std::byte *source, int64_t source_pitch, std::byte *result, int64_t result_pitch,
                     int64_t rows, int64_t columns) const {
    const std::array from{dimension(columns, 1), dimension(rows, source_pitch)};
    const std::array to{dimension(rows, 1), dimension(columns, result_pitch)};
    call(function_, buffer(source, from), buffer(result, to));
}

}  // namespace pooltune::internal::general

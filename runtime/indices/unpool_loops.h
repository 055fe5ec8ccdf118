// Unpool's inner loops. Each takes a *run*: consecutive elements of x. A *band* is consecutive elements of y.
#pragma once

#include "problem/view.h"
#include "runtime/indices/loops.h"

namespace pooltune::internal {

constexpr int max_run = 256;
constexpr uint32_t elsewhere = ~uint32_t{0};

// What is the same for every run, counted from its first element. Its cells may span channels, and small items.
struct RunLayout {
    std::array<uint64_t, max_run> first_index{};   // Of each element's plane.
    std::array<uint32_t, max_run> first_offset{};  // In y, of that plane's first cell.
    uint32_t inner = 1;
    uint64_t width = 1;  // This and the next two are y's, for column-major indices.
    Divider height, depth;
};

struct Run {
    const std::byte *indices;
    int count;
    uint64_t first_index;   // Of the first element's plane.
    uint32_t first_offset;  // Of the first element's channel in the band.
    Range cells;            // The band's.
};

struct Located {
    uint32_t count;  // How many lie in the band.
    uint32_t end;    // Past the furthest of them.
};

// Gives each element its offset in the band, or `elsewhere`.
using Locate = Located (*)(const RunLayout *layout, const Run *run, uint32_t *offsets);
Locate choose_locate(const View &view, Target target);

// Backward has a mark for each element of a band. Neighbours are in different bytes, so that none waits for another.
constexpr uint32_t mark_bytes = 1 << 18;
constexpr int64_t max_marks = int64_t{8} * mark_bytes;

// Forward moves a run of x into a band of y. Backward fills a run of dx from a band of dy, last element first, and
// marks what it takes so that no earlier duplicate gets it too. Both leave alone the elements that lie elsewhere.
using Move = void (*)(const uint32_t *offsets, int count, const std::byte *source, std::byte *result, uint8_t *marks);
Move choose_move(DataType dtype, Pass pass);

}  // namespace pooltune::internal

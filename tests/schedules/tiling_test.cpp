#include "schedules/tiling.h"

#include <gtest/gtest.h>

namespace pooltune::internal {
namespace {

// 27 cells, 14 outputs.
Tiling line(Pass pass, int tile_width) {
    const Request request{.layout = Layout::ChannelsLast,
                          .shape = {1, 16, 27},
                          .kernel = {3},
                          .stride = {2},
                          .pad_begin = {1},
                          .pad_end = {1}};
    return {{make_view(resolve(request)), pass},
            {.algorithm = Algorithm::Separable, .vector_width = 4, .tile_width = tile_width}};
}

TEST(Tiling, AForwardTileReadsItsHalo) {
    EXPECT_EQ(line(Pass::Forward, 2).source[0], (Range{-1, 4}));
    EXPECT_EQ(line(Pass::Forward, 0).source[0], (Range{0, 27}));
}

TEST(Tiling, OverlappingTilesShareAPart) {
    EXPECT_EQ(line(Pass::Forward, 2).parts, 7);
    const Tiling shifted = line(Pass::Forward, 4);
    EXPECT_EQ(shifted.cuts[0].count(), 4);
    EXPECT_EQ(shifted.cuts[0].last_origin(), 10);
    EXPECT_EQ(shifted.parts, 3);
}

TEST(Tiling, BackwardTilesStartOnAStride) {
    const Tiling tiling = line(Pass::Backward, 3);
    EXPECT_EQ(tiling.cuts[0].tile, 6);
    EXPECT_EQ(tiling.cuts[0].last_origin(), 22);
    EXPECT_TRUE(tiling.cuts[0].is_ragged());
    EXPECT_EQ(tiling.source[0], (Range{0, 4}));
}

}  // namespace
}  // namespace pooltune::internal

// Turns items into lanes and back, so that tensors with a narrow `inner` can fill vectors.
#pragma once

#include <vector>

#include "runtime/general/code.h"

namespace pooltune::internal::general {

// `tile` is a box of a tensor with all of its lanes. `packed` is dense, with extents packed(tile.extent).
class Transposer {
public:
    Transposer(Target target, int position_bytes);

    static Extents packed(Extents tile) {
        tile[lane_dimension] *= std::exchange(tile[item_dimension], 1);
        return tile;
    }

    void pack(const Block &tile, const Block &packed) const { exchange(tile, packed, true); }
    void unpack(const Block &packed, const Block &tile) const { exchange(tile, packed, false); }

private:
    struct Choice {
        int bytes, side;
        Code code;
    };

    void exchange(const Block &tile, const Block &packed, bool packing) const;
    const Code &largest(int bytes, int64_t side) const;

    std::vector<Choice> choices_;  // Larger blocks first, down to single elements.
};

}  // namespace pooltune::internal::general

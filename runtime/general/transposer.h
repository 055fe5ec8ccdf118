// Turns items into lanes and back, so that tensors with a narrow `inner` can fill vectors.
#pragma once

#include <vector>

#include "runtime/general/code.h"

namespace pooltune::internal::general {

// `tile` is a box of a tensor with all of its lanes. `packed` is dense, with extents packed(tile.extent).
class Transposer {
public:
    Transposer(const Work &work, Format format);

    static Extents packed(Extents tile) {
        tile[lane_dimension] *= std::exchange(tile[item_dimension], 1);
        return tile;
    }

    // These two move extras if `tile` has any.
    void pack(const Block &tile, const Block &packed) const;
    void unpack(const Block &packed, const Block &tile) const;
    void pack_extras(const Block &tile, const Block &packed) const;

private:
    void exchange(const Block &tile, const Block &packed, std::byte *Block::*field, int bytes, bool packing) const;
    const Code &largest(int bytes, int64_t side) const;

    std::vector<Code> choices_;  // Larger blocks first, down to single elements.
};

}  // namespace pooltune::internal::general

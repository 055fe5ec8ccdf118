// A box of results that one chain computes tile by tile, with one way of filling vectors.
#pragma once

#include <memory>
#include <optional>

#include "runtime/general/chain.h"
#include "runtime/general/tiling.h"
#include "runtime/general/transposer.h"

namespace pooltune::internal::general {

// Copies of a box along one axis of one item, evenly spaced and far enough from the borders to have the same windows.
struct Bands {
    int64_t count = 0;
    int64_t source_pitch = 0, result_pitch = 0;  // In elements.
};

class Region {
public:
    // Each returns nothing if no tile fits in scratch. A single stage in place always does.
    // Lanes are `inner`, or rows of it, where they lie in the tensors.
    static std::optional<Region> in_place(const Operands &operands, const Box &box, std::shared_ptr<const Chain> chain);
    // Lanes are items, transposed into scratch. With `bands`, they are those instead, and `box` is the first band.
    static std::optional<Region> transposed(const Work &work, const Box &box, std::shared_ptr<const Chain> chain,
                                            Bands bands = {});

    int64_t units() const { return tiling_.count(); }
    size_t scratch_bytes() const { return layout_.bytes(); }
    double cycles_per_result() const { return cycles_per_result_; }
    void run(const Block &source, const Block &result, int64_t unit, std::byte *scratch) const;
    std::string describe() const;

private:
    // Scratch holds weights, and then two buffers that stages take turns to write.
    struct Layout {
        int64_t tables = 0;
        std::array<int64_t, 2> buffers{};

        int64_t bytes() const { return tables + buffers[0] + buffers[1]; }
    };

    Region(const Operands &operands, std::shared_ptr<const Chain> chain, const Tiling &tiling);
    bool choose_tile(double bytes);
    Estimate estimate(Extents tile, Layout &layout) const;
    Format format(int stage) const;
    Block buffer(int stage, const Extents &extents, std::byte *scratch) const;
    Block evaluate(int stage, const Box &box, const Block &source, const Block *result, std::byte *scratch) const;

    Operands operands_;
    std::shared_ptr<const Chain> chain_;
    Tiling tiling_;
    std::optional<Transposer> transposer_;
    Bands bands_;
    Layout layout_;
    bool clears_tiles_ = false;
    double cycles_per_result_ = 0;
};

}  // namespace pooltune::internal::general

// Scratch memory for calls that bring no workspace.
#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/lender.h"

namespace pooltune::internal {

// Lends blocks, each of which grows to the most that has been asked of it.
class ScratchPool {
public:
    struct Block {
        std::unique_ptr<std::byte[]> start;  // NOLINT(modernize-avoid-c-arrays): its size is not a constant.
        size_t bytes = 0;
    };
    using Loan = Lender<Block>::Loan;

    explicit ScratchPool(size_t least_bytes) : least_bytes_(least_bytes) {}

    Loan borrow(size_t bytes) {
        Loan block = blocks_.borrow([] { return std::make_unique<Block>(); });
        if (block->bytes >= bytes) return block;
        bytes = std::max(bytes, least_bytes_);
        *block = {std::make_unique_for_overwrite<std::byte[]>(bytes), bytes};  // NOLINT(modernize-avoid-c-arrays)
        return block;
    }

private:
    size_t least_bytes_;
    Lender<Block> blocks_;
};

}  // namespace pooltune::internal

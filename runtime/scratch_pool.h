// Scratch memory for calls that bring no workspace.
#pragma once

#include <cstddef>

#include "runtime/lender.h"

namespace pooltune::internal {

// Lends blocks of one size.
class ScratchPool {
    using Block = std::byte[];  // NOLINT(modernize-avoid-c-arrays): its size is not a constant.

public:
    using Loan = Lender<Block>::Loan;

    explicit ScratchPool(size_t block_bytes) : block_bytes_(block_bytes) {}

    Loan borrow() {
        return blocks_.borrow([&] { return std::make_unique_for_overwrite<Block>(block_bytes_); });
    }

private:
    size_t block_bytes_;
    Lender<Block> blocks_;
};

}  // namespace pooltune::internal

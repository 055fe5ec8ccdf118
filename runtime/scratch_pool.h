// Scratch memory for calls that bring no workspace.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>

namespace pooltune::internal {

// Lends blocks of one size. It allocates only when more calls overlap than ever have before, and takes no lock that
// a fork could leave held.
class ScratchPool {
public:
    struct GiveBack {
        ScratchPool *pool = nullptr;
        void operator()(std::byte *block) const {
            for (std::atomic<std::byte *> &slot : pool->idle_) {
                std::byte *empty = nullptr;
                if (slot.compare_exchange_strong(empty, block)) return;
            }
            delete[] block;
        }
    };
    using Loan = std::unique_ptr<std::byte, GiveBack>;

    explicit ScratchPool(size_t block_bytes) : block_bytes_(block_bytes) {}
    ScratchPool(const ScratchPool &) = delete;
    ScratchPool &operator=(const ScratchPool &) = delete;
    ~ScratchPool() {
        for (std::atomic<std::byte *> &slot : idle_) delete[] slot.load();
    }

    Loan borrow() {
        for (std::atomic<std::byte *> &slot : idle_) {
            if (slot.load(std::memory_order_relaxed) == nullptr) continue;
            if (std::byte *block = slot.exchange(nullptr)) return {block, {this}};
        }
        return {new std::byte[block_bytes_], {this}};
    }

private:
    size_t block_bytes_;
    std::array<std::atomic<std::byte *>, 256> idle_{};
};

}  // namespace pooltune::internal

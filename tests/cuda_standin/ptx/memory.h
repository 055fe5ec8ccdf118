// The memory that kernels see. Every access is checked, and fresh global and local memory is poisoned.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

namespace pooltune::standin {

// Reads as NaN in every floating-point type.
constexpr uint8_t poison = 0xff;

// Throws unless [offset, offset + bytes) lies within `size` bytes of `space`.
void check_bounds(const char *space, uint64_t offset, uint64_t bytes, uint64_t size);

struct Allocation {
    uint64_t address = 0;
    uint64_t context_id = 0;
    int device = 0;
    std::vector<uint8_t> bytes;

    uint8_t *at(uint64_t first, uint64_t count);
};

// Allocations lie far apart, and their addresses are never reused, so a stray access cannot land in another. They lie
// beyond the host's address space, and are aligned to the 256 bytes that CUDA promises and no more.
class GlobalMemory {
public:
    uint64_t allocate(uint64_t bytes, uint64_t context_id, int device);
    void free(uint64_t address);
    void free_all(uint64_t context_id);
    uint64_t used(int device) const;

    // The allocation that `address` is in or near. Throws if there is none.
    Allocation &nearest(uint64_t address);

private:
    static constexpr int region_bits = 40;
    std::map<uint64_t, Allocation> regions;
    uint64_t next_region = 0x10000;
};

// A block's shared memory. A byte must be written before it is read. Two threads race if they touch it between the
// same barriers and one changes it. Several may store the same value, because Halide's overlapping tails do so.
class SharedMemory {
public:
    void start_block(size_t size);
    void pass_barrier();
    void load(unsigned thread, uint64_t offset, void *to, size_t count);
    void store(unsigned thread, uint64_t offset, const void *from, size_t count);

private:
    static constexpr uint16_t nobody = 0xffff, several = 0xfffe;
    struct Use {
        uint64_t phase = 0;
        uint16_t reader = nobody, writer = nobody;  // In that phase. The writer is the first.
        bool initialised = false;
    };
    Use &use(uint64_t offset);

    std::vector<uint8_t> bytes;
    std::vector<Use> uses;
    std::set<std::pair<uint64_t, unsigned>> later_writers;  // Bytes, and the threads that repeated a store to them.
    uint64_t phase = 0;
};

}  // namespace pooltune::standin

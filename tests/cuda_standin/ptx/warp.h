// What a running instruction can see.
#pragma once

#include <bit>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "tests/cuda_standin/ptx/memory.h"
#include "tests/cuda_standin/ptx/program.h"

namespace pooltune::standin {

// What all threads of a block share.
struct Block {
    GlobalMemory &global;
    uint64_t context_id;
    std::span<const uint8_t> parameters;
    size_t local_bytes;  // For each thread.
    SharedMemory shared{};
};

struct Warp {
    // A slot keeps its value in its low bits.
    template <class T>
    T get(Slot slot, unsigned lane) const {
        const uint64_t bits = slots[slot][lane];
        if constexpr (std::is_same_v<T, bool>) {
            return bits & 1;
        } else {
            T value;
            std::memcpy(static_cast<void *>(&value), &bits, sizeof value);
            return value;
        }
    }

    // Integers are extended by their sign, as PTX does when a register is wider than the instruction's type.
    template <class T>
    void set(Slot slot, unsigned lane, T value) {
        uint64_t bits = 0;
        if constexpr (std::is_integral_v<T>) {
            bits = uint64_t(value);  // NOLINT(bugprone-signed-char-misuse)
        } else {
            std::memcpy(&bits, &value, sizeof value);
        }
        slots[slot][lane] = bits;
    }

    Block *block = nullptr;
    std::vector<std::array<uint64_t, warp_size>> slots;
    std::vector<uint8_t> local;
    unsigned first_thread = 0;
    unsigned blamed_lane = 0;  // An instruction that can throw keeps this current.

    std::array<uint32_t, warp_size> next{};  // Each lane's next instruction.
    Lanes live = 0;
    Lanes waiting = 0;  // At a barrier or a shuffle.
};

static_assert(std::endian::native == std::endian::little);

template <class Body>
void for_each_lane(Lanes lanes, Body body) {
    for (; lanes; lanes &= lanes - 1) body(unsigned(std::countr_zero(lanes)));
}

}  // namespace pooltune::standin

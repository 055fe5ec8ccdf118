#include "tests/cuda_standin/ptx/memory.h"

#include <cstring>
#include <string>

#include "tests/cuda_standin/error.h"

namespace pooltune::standin {
namespace {

[[noreturn]] void misuse(uint64_t offset, const std::string &what) {
    throw Error(Code::launch_failed, "byte " + std::to_string(offset) + " of shared memory " + what);
}

[[noreturn]] void race(uint64_t offset, const std::string &what) {
    misuse(offset, "has a race: another thread " + what + " it since the last barrier");
}

}  // namespace

void check_bounds(const char *space, uint64_t offset, uint64_t bytes, uint64_t size) {
    if (offset <= size && bytes <= size - offset) return;
    throw Error(Code::illegal_address, "out of bounds: " + std::to_string(bytes) + " bytes at offset " +
                                           std::to_string(int64_t(offset)) + " of " + space + " of " +
                                           std::to_string(size) + " bytes");
}

uint8_t *Allocation::at(uint64_t first, uint64_t count) {
    check_bounds("an allocation", first - address, count, bytes.size());
    return bytes.data() + (first - address);
}

uint64_t GlobalMemory::allocate(uint64_t bytes, uint64_t context_id, int device) {
    const uint64_t region = next_region++;
    const uint64_t address = (region << region_bits) + (uint64_t{1} << (region_bits - 1)) + 256;
    regions.emplace(region, Allocation{address, context_id, device, std::vector<uint8_t>(bytes, poison)});
    return address;
}

void GlobalMemory::free(uint64_t address) {
    const auto found = regions.find(address >> region_bits);
    require(found != regions.end() && found->second.address == address, Code::invalid_value,
            "not the start of an allocation");
    regions.erase(found);
}

void GlobalMemory::free_all(uint64_t context_id) {
    std::erase_if(regions, [&](const auto &region) { return region.second.context_id == context_id; });
}

uint64_t GlobalMemory::used(int device) const {
    uint64_t total = 0;
    for (const auto &[region, allocation] : regions) total += allocation.device == device ? allocation.bytes.size() : 0;
    return total;
}

Allocation &GlobalMemory::nearest(uint64_t address) {
    const auto found = regions.find(address >> region_bits);
    if (found != regions.end()) return found->second;
    throw Error(Code::illegal_address, "address " + std::to_string(address) + " is in no live device allocation");
}

void SharedMemory::start_block(size_t size) {
    bytes.resize(size);
    uses.assign(size, {});
    pass_barrier();
}

void SharedMemory::pass_barrier() {
    later_writers.clear();
    phase++;
}

SharedMemory::Use &SharedMemory::use(uint64_t offset) {
    Use &found = uses[offset];
    if (found.phase != phase) found = {.phase = phase, .initialised = found.initialised};
    return found;
}

void SharedMemory::load(unsigned thread, uint64_t offset, void *to, size_t count) {
    check_bounds("shared memory", offset, count, bytes.size());
    for (uint64_t i = offset; i < offset + count; i++) {
        Use &byte = use(i);
        if (!byte.initialised) misuse(i, "is uninitialised");
        if (byte.writer != nobody && byte.writer != thread && !later_writers.contains({i, thread})) race(i, "wrote");
        byte.reader = byte.reader == nobody || byte.reader == thread ? thread : several;
    }
    std::memcpy(to, &bytes[offset], count);
}

void SharedMemory::store(unsigned thread, uint64_t offset, const void *from, size_t count) {
    check_bounds("shared memory", offset, count, bytes.size());
    const bool changes = std::memcmp(&bytes[offset], from, count) != 0;
    for (uint64_t i = offset; i < offset + count; i++) {
        Use &byte = use(i);
        if (byte.writer == nobody) byte.writer = thread;
        if (byte.writer != thread) later_writers.emplace(i, thread);
        const auto later = later_writers.lower_bound({i, 0});
        if (changes && later != later_writers.end() && later->first == i) race(i, "wrote");
        if (changes && byte.reader != nobody && byte.reader != thread) race(i, "read");
        byte.initialised = true;
    }
    std::memcpy(&bytes[offset], from, count);
}

}  // namespace pooltune::standin

// Moves, loads and stores.
#include <algorithm>
#include <functional>

#include "tests/cuda_standin/error.h"
#include "tests/cuda_standin/ptx/instruction_set.h"

namespace pooltune::standin {
namespace {

enum class Space : uint8_t { generic, global, shared, local, parameter };

// Generic addresses show shared and local memory through these windows. All others are global.
constexpr uint64_t window_size = uint64_t{1} << 32;
constexpr uint64_t shared_window = uint64_t{0xa} << 60, local_window = uint64_t{0xb} << 60;

struct Location {
    Space space;
    uint64_t address;
};

Location locate(Space space, uint64_t address, size_t bytes) {
    if (address & (bytes - 1)) {
        throw Error(Code::misaligned_address, "misaligned: " + std::to_string(bytes) + " bytes at an address that is " +
                                                  std::to_string(address % bytes) + " past a multiple of that");
    }
    if (space != Space::generic) return {space, address};
    if (address - shared_window < window_size) return {Space::shared, address - shared_window};
    if (address - local_window < window_size) return {Space::local, address - local_window};
    return {Space::global, address};
}

// Local or global bytes.
uint8_t *bytes_at(Warp &warp, unsigned lane, Location location, size_t bytes) {
    const Block &block = *warp.block;
    if (location.space == Space::local) {
        check_bounds("local memory", location.address, bytes, block.local_bytes);
        return &warp.local[lane * block.local_bytes + location.address];
    }
    Allocation &allocation = block.global.nearest(location.address);
    require(allocation.context_id == block.context_id, Code::illegal_address, "the memory is another context's");
    return allocation.at(location.address, bytes);
}

void read(Warp &warp, unsigned lane, Space space, uint64_t address, void *to, size_t bytes) {
    warp.blamed_lane = lane;
    const Location location = locate(space, address, bytes);
    if (location.space == Space::shared) {
        warp.block->shared.load(warp.first_thread + lane, location.address, to, bytes);
    } else if (location.space == Space::parameter) {
        check_bounds("parameters", address, bytes, warp.block->parameters.size());
        std::memcpy(to, &warp.block->parameters[address], bytes);
    } else {
        std::memcpy(to, bytes_at(warp, lane, location, bytes), bytes);
    }
}

void write(Warp &warp, unsigned lane, Space space, uint64_t address, const void *from, size_t bytes) {
    warp.blamed_lane = lane;
    const Location location = locate(space, address, bytes);
    if (location.space == Space::shared) {
        warp.block->shared.store(warp.first_thread + lane, location.address, from, bytes);
    } else {
        std::memcpy(bytes_at(warp, lane, location, bytes), from, bytes);
    }
}

template <Space space, class T, int count>
void load(const Instruction &instruction, Warp &warp, Lanes lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
        T values[count];
        const uint64_t address = warp.get<uint64_t>(instruction.operands[count], lane) + instruction.offset;
        read(warp, lane, space, address, values, sizeof values);
        for (int i = 0; i < count; i++) warp.set(instruction.operands[i], lane, values[i]);
    });
}

template <Space space, class T, int count>
void store(const Instruction &instruction, Warp &warp, Lanes lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
        T values[count];
        for (int i = 0; i < count; i++) values[i] = warp.get<T>(instruction.operands[i + 1], lane);
        const uint64_t address = warp.get<uint64_t>(instruction.operands[0], lane) + instruction.offset;
        write(warp, lane, space, address, values, sizeof values);
    });
}

// Threads run one after another, so any access is atomic. The result is what memory held before.
void atomic_maximum(const Instruction &instruction, Warp &warp, Lanes lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
        const uint64_t address = warp.get<uint64_t>(instruction.operands[1], lane) + instruction.offset;
        uint32_t before = 0;
        read(warp, lane, Space::global, address, &before, sizeof before);
        const uint32_t after = std::max(before, warp.get<uint32_t>(instruction.operands[2], lane));
        write(warp, lane, Space::global, address, &after, sizeof after);
        warp.set(instruction.operands[0], lane, before);
    });
}

template <Space space, class T, int count>
void add_access(InstructionSet &set, const std::string &name) {
    if constexpr (sizeof(T) * count <= 16) {
        const std::string n = std::to_string(8 * sizeof(T));
        const std::string stem = name + (count == 1 ? "." : count == 2 ? ".v2." : ".v4.");
        const std::string values = count == 1 ? "x" : count == 2 ? "{x,x}" : "{x,x,x,x}";
        const std::string types = "b" + n + " u" + n + (sizeof(T) >= 4 ? " f" + n : "");
        add_form(set, "ld" + stem, types, values + ",[x]", {load<space, T, count>, count});
        add_form(set, "ld" + stem, "s" + n, values + ",[x]", {load<space, std::make_signed_t<T>, count>, count});
        if (space == Space::parameter || name.ends_with(".nc")) return;
        add_form(set, "st" + stem, types + " s" + n, "[x]," + values, {store<space, T, count>});
    }
}

template <Space space, class... T>
void add_accesses(InstructionSet &set, const std::string &name) {
    (add_access<space, T, 1>(set, name), ...);
    (add_access<space, T, 2>(set, name), ...);
    (add_access<space, T, 4>(set, name), ...);
}

template <Space space>
void add_space(InstructionSet &set, const std::string &name) {
    add_accesses<space, uint8_t, uint16_t, uint32_t, uint64_t>(set, name);
}

template <class Part, int count>
void pack(const Instruction &instruction, Warp &warp, Lanes lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
        std::array<Part, count> parts;
        for (int i = 0; i < count; i++) parts[i] = warp.get<Part>(instruction.operands[i + 1], lane);
        warp.set(instruction.operands[0], lane, parts);
    });
}

template <class Part, int count>
void unpack(const Instruction &instruction, Warp &warp, Lanes lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
        const auto parts = warp.get<std::array<Part, count>>(instruction.operands[count], lane);
        for (int i = 0; i < count; i++) warp.set(instruction.operands[i], lane, parts[i]);
    });
}

template <class Part, int count>
void add_packing(InstructionSet &set, const char *type, const std::string &parts) {
    add_form(set, "mov.", type, "x," + parts, {pack<Part, count>, 1});
    add_form(set, "mov.", type, parts + ",x", {unpack<Part, count>, count});
}

}  // namespace

void add_data_movement(InstructionSet &set) {
    using W = uint64_t;
    const std::string types = "b16 u16 s16 b32 u32 s32 f32 b64 u64 s64 f64";
    define<W, W>(set, "mov.", types + " pred", std::identity());
    define<W, W, W, bool>(set, "selp.", types, [](W a, W b, bool first) { return first ? a : b; });
    add_packing<uint16_t, 2>(set, "b32", "{x,x}");
    add_packing<uint32_t, 2>(set, "b64", "{x,x}");
    add_packing<uint16_t, 4>(set, "b64", "{x,x,x,x}");

    define<W, W>(set, "cvta.", "global.u64 to.global.u64", std::identity());
    define<W, W>(set, "cvta.", "shared.u64", [](W a) { return a + shared_window; });
    define<W, W>(set, "cvta.", "to.shared.u64", [](W a) { return a - shared_window; });
    define<W, W>(set, "cvta.", "local.u64", [](W a) { return a + local_window; });
    define<W, W>(set, "cvta.", "to.local.u64", [](W a) { return a - local_window; });

    add_form(set, "atom.global.max.", "u32", "x,[x],x", {atomic_maximum, 1});
    add_space<Space::generic>(set, "");
    add_space<Space::global>(set, ".global");
    add_space<Space::global>(set, ".global.nc");
    add_space<Space::shared>(set, ".shared");
    add_space<Space::local>(set, ".local");
    add_space<Space::parameter>(set, ".param");
}

}  // namespace pooltune::standin

// PTX in its decoded form. Each operand is a slot: a register, a special register or a constant, with a value for each
// lane of a warp.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pooltune::standin {

constexpr unsigned warp_size = 32;
using Lanes = uint32_t;  // A bit for each lane.
using Slot = uint32_t;

// The first slots of every kernel. Registers with x, y and z take three each.
struct Special {
    enum : Slot { tid = 0, ntid = 3, ctaid = 6, nctaid = 9, laneid = 12, sink, count };
};

// What an instruction means for the order in which threads run.
enum class Flow : uint8_t { next, branch, exit, barrier, shuffle };

struct Warp;
struct Instruction;
using Handler = void (*)(const Instruction &, Warp &, Lanes);

struct Instruction {
    Handler run = nullptr;
    std::array<Slot, 6> operands{};  // As written, with vectors flattened. An address takes one, for its base.
    int64_t offset = 0;              // Of the address, or the index of a branch's target.
    Slot members = 0;                // The last operand, which for a shuffle is its member mask.
    Slot guard = 0;
    bool guarded = false;
    bool guard_negated = false;
    Flow flow = Flow::next;
};

struct Parameter {
    size_t offset, size;
};

struct Kernel {
    std::string name;
    std::vector<Instruction> code;     // Ends with an exit.
    std::vector<std::string> sources;  // The line and text of each instruction, for messages.
    std::vector<uint64_t> initial;     // The value that each slot starts with.
    std::vector<Parameter> parameters;
    size_t parameter_bytes = 0;
    size_t local_bytes = 0;
    size_t static_shared_bytes = 0;
    uint64_t max_threads = UINT64_MAX;  // In a block, as .maxntid promises.
};

// Throws an Error that names the line, for anything that the interpreter does not model.
std::vector<Kernel> parse_ptx(std::string_view text);

}  // namespace pooltune::standin

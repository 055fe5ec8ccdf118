// The instructions that the interpreter knows. Each is listed under its whole opcode, so a modifier that nobody has
// modelled, such as .ftz or .approx, makes an unknown instruction.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "tests/cuda_standin/ptx/warp.h"

namespace pooltune::standin {

struct Form {
    Handler run = nullptr;
    int results = 0;  // How many of the first operands it writes.
    Flow flow = Flow::next;
};

// By opcode, and then by the operands' pattern, in which each value is an x: "{x,x},[x]".
using InstructionSet = std::unordered_map<std::string, std::map<std::string, Form>>;

const InstructionSet &instruction_set();

void add_integer_instructions(InstructionSet &set);
void add_float_instructions(InstructionSet &set);
void add_conversions(InstructionSet &set);
void add_data_movement(InstructionSet &set);
void add_control_flow(InstructionSet &set);

// Adds a form for each of several opcodes that differ in their ending: {"add.", "s32 u32"}.
void add_form(InstructionSet &set, std::string_view stem, std::string_view endings, std::string_view pattern,
              Form form);

template <class Function, class Result, class... Arguments>
void run_lanewise(const Instruction &instruction, Warp &warp, Lanes lanes) {
    [&, operands = instruction.operands ]<size_t... index>(std::index_sequence<index...>) {
        for_each_lane(lanes, [&](unsigned lane) {
            warp.set(operands[0], lane, Result(Function{}(warp.get<Arguments>(operands[index + 1], lane)...)));
        });
    }
    (std::index_sequence_for<Arguments...>{});
}

// Adds an instruction whose result in each lane is a function of its other operands in that lane.
template <class Result, class... Arguments, class Function>
void define(InstructionSet &set, std::string_view stem, std::string_view endings, Function) {
    constexpr std::string_view pattern = std::string_view("x,x,x,x,x").substr(0, 1 + 2 * sizeof...(Arguments));
    add_form(set, stem, endings, pattern, {run_lanewise<Function, Result, Arguments...>, 1});
}

}  // namespace pooltune::standin

// What tests read from PTX without running it.
#pragma once

#include <map>
#include <string>

namespace pooltune::internal {

// How many instructions that start with `opcode`, such as "ld.global", move each number of bits.
std::map<int, int> access_bits(const std::string &ptx, const std::string &opcode);

// The first instruction that flushes denormals, approximates, uses a thread's stack, or is an atomic whose outcome
// depends on the threads' order; or nothing.
std::string forbidden_instruction(const std::string &ptx);

bool has_ptxas();
// What ptxas says if it refuses the code for sm_80 or sm_90, or needs more than registers for it; or nothing.
std::string assembly_trouble(const std::string &ptx);

}  // namespace pooltune::internal

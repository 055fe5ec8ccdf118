// Runs a kernel over its grid.
#pragma once

#include "tests/cuda_standin/ptx/memory.h"
#include "tests/cuda_standin/ptx/program.h"

namespace pooltune::standin {

struct Launch {
    std::array<unsigned, 3> grid{}, block{};
    size_t dynamic_shared_bytes = 0;
    std::vector<uint8_t> parameters;
    uint64_t context_id = 0;
};

// Returns the number of instructions run, summed over threads. A fault throws an Error that says where it happened.
int64_t execute(const Kernel &kernel, const Launch &launch, GlobalMemory &global);

}  // namespace pooltune::standin

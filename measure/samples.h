// The inputs that one pass of a problem is verified on, each with the reference's answer.
#pragma once

#include "measure/patterns.h"
#include "measure/reference.h"

namespace pooltune::internal {

struct Sample {
    Request request;  // The layer at a fixed size and another batch size, which runs the same kernel.
    Problem problem;
    Pattern pattern = Pattern::Relu;
    bool wild = false;  // `saved` or `y` is garbage, so any result is right as long as no access strays.
    std::vector<std::byte> source{};
    std::vector<std::byte> saved{};  // What backward or unpool reads, or what forward_training must write.
    Expected expected{};
    bool may_be_general = false;      // Its size may be below one tile of a kernel for sizes that vary.
    std::vector<std::byte> x{}, y{};  // Only where reads_xy().
};

// Throws InvalidProblem, or std::runtime_error if verifying them would not fit in memory.
std::vector<Sample> make_samples(const Request &request, Pass pass, uint64_t seed);

// One sample of exactly this request.
Sample make_sample(const Request &request, Pass pass, Pattern pattern, uint64_t seed);

// A valid request with the same signature, and `outer` items.
Request with_outer(Request request, int64_t outer);

// Positions in the format of `saved`.
std::vector<std::byte> pack_positions(const Problem &problem, std::span<const uint32_t> positions);
uint32_t saved_position(const Problem &problem, std::span<const std::byte> saved, int64_t output);

}  // namespace pooltune::internal

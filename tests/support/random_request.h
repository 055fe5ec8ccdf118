// Valid pooling layers of every kind, for property tests.
#pragma once

#include <cstdint>
#include <string>

#include "problem/request.h"

namespace pooltune::internal {

struct RequestLimits {
    int64_t elements = 20000;  // Of the input.
    int64_t taps = 400;        // Of a sliding window. Above 256, positions take two bytes.
    int64_t channels = 70;
};

// The same seed gives the same request on every machine. It is never empty.
Request random_request(uint64_t seed, const RequestLimits &limits = {});

// Every field on one line, for a failing test to print.
std::string describe_request(const Request &request);

}  // namespace pooltune::internal

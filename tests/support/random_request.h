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
    // What to draw from. An integer type goes only with an operator that has it, so `dtypes` needs a float for the
    // others.
    std::vector<Op> ops{Op::Max, Op::Avg};
    std::vector<DataType> dtypes{DataType::F32};
    std::vector<Ties> ties{Ties::First};
    bool adaptive = false;  // Whether max and avg are sometimes adaptive.
};

inline const std::vector<Op> pooling_ops{Op::Max, Op::Avg, Op::Lp};
inline const std::vector<Op> all_ops{Op::Max, Op::Avg, Op::Lp, Op::Unpool};
inline const std::vector<DataType> all_dtypes{DataType::F32, DataType::F16, DataType::BF16,
                                              DataType::F64, DataType::I8,  DataType::U8};
inline const std::vector<Ties> all_ties{Ties::First, Ties::All, Ties::Split};

// The same seed gives the same request on every machine. It is never empty. Its passes are
// resolve(request).kernel_passes().
Request random_request(uint64_t seed, const RequestLimits &limits = {});

// Every field on one line, for a failing test to print.
std::string describe_request(const Request &request);

}  // namespace pooltune::internal

// Max ignores NaN until the hardware reports one. Among many NaN, one that goes unreported would not show.
#pragma once

#include <string>

#include "measure/public_api.h"

namespace pooltune::internal {

// Runs a pass of max that reads x once for each cell of the input, with the only NaN there. Returns the first mismatch
// in words, or nothing if there is none. With fewer `runs` than cells, it spreads those evenly.
std::string check_lone_nans(const pooltune::Context &context, const Request &request, Pass pass,
                            int64_t runs = INT64_MAX);

}  // namespace pooltune::internal

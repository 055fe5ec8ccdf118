// Checks the kernel that a context picks for one pass on a GPU, with the samples and the rules of measure/verify.h.
//
// A GPU has no guard pages. So each sample's first run has canaries around every tensor, which show a stray write on
// any device. On CUDA the second run's tensors are whole allocations, which shows a stray read wherever bounds are
// checked: on the tests' stand-in and under compute-sanitizer.
#pragma once

#include "measure/gpu/gpu.h"
#include "measure/verify.h"

namespace pooltune::internal {

// Returns the first mismatch in words, or nothing. A fault of the device throws. On CUDA, the first samples run again
// with every pointer one element off its alignment.
std::string verify(Gpu &gpu, Verifier &verifier, const pooltune::Context &context, bool require_tuned = false);

// For one check.
std::string verify(Gpu &gpu, const pooltune::Context &context, const Request &request, Pass pass,
                   bool require_tuned = false, uint64_t seed = 1);

// The samples above have only a few items. This runs the stated batch, however large: its items are
// one sample's over and over, so the reference costs no more than that sample.
std::string verify_whole_batch(Gpu &gpu, const pooltune::Context &context, const Request &request, Pass pass);

// Converts a max layer's positions to its kind of indices and back, at the stated batch.
std::string verify_conversions(Gpu &gpu, const pooltune::Context &context, const Request &request, uint64_t seed = 1);

}  // namespace pooltune::internal

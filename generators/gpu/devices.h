// The last changes to a kernel's lowered code and to its text, which make up for what Halide's two back ends lack.
#pragma once

#include <Halide.h>

#include <map>
#include <string>

namespace pooltune::internal::gpu {

Halide::Internal::Stmt adapt_to_cuda(const Halide::Internal::Stmt &code);
// `offsets` are in elements, by the names of the tensors' buffers.
Halide::Internal::Stmt adapt_to_opencl(const Halide::Internal::Stmt &code,
                                       const std::map<std::string, Halide::Expr> &offsets);

// Both turn every atomic addition into an atomic maximum, for which Halide would write a loop that retries.
std::string finish_ptx(std::string text, int block_threads);
std::string finish_opencl(std::string text);

}  // namespace pooltune::internal::gpu

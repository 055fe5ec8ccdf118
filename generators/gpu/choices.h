// What a general kernel leaves open until a plan is made. Its text has a mark for each *constant*, which the runtime
// fills in, so the driver's compiler drops the code that a plan does not need. That spares a kernel for every choice.
#pragma once

#include <Halide.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace pooltune::internal::gpu {

// One way that a tensor may lie in memory, whatever type the pipeline declares for it.
struct Format {
    Halide::Expr when;  // The last of a tensor's formats is taken if no other is.
    Halide::Type stored;
    std::function<Halide::Expr(const Halide::Expr &)> load, store;
};

struct Choices {
    std::vector<std::string> constants;          // The names of 32-bit parameters, in the order of their marks.
    std::map<int, std::vector<Format>> formats;  // By the tensor's role.
    // Whether the lanes of each vector access to those tensors are consecutive, and aligned. If not, they may be
    // anywhere, and a lane that repeats the first one's place is not stored.
    Halide::Expr dense;
};

// `tensors` has the formats by the names of their buffers.
Halide::Internal::Stmt apply_formats(const Halide::Internal::Stmt &code,
                                     const std::map<std::string, std::vector<Format>> &tensors,
                                     const Halide::Expr &dense, const Halide::Target &target);

// Inside the kernel, replaces each constant by something that no compiler can see through.
Halide::Internal::Stmt hide_constants(const Halide::Internal::Stmt &code, const std::vector<std::string> &constants,
                                      bool cuda);
// Turns what those became in the device code into marks. Such code is for no one to read, so it also loses its
// comments and indentation, which in OpenCL C are over half of it.
std::string mark_constants(const std::string &text);

}  // namespace pooltune::internal::gpu

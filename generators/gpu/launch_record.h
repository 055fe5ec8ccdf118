// Halide's host code for a kernel calls a device runtime, which we do not ship. This keeps only its arithmetic, and
// stores the outcome in a pooltune_gpu_launch. It knows how Halide 21 spells that call.
#pragma once

#include <Halide.h>

#include <map>

#include "problem/kernel_abi.h"

namespace pooltune::internal::gpu {

struct TensorUse {
    int role;
    int alignment;
};
using TensorUses = std::map<std::string, TensorUse>;

class LaunchRecord {
public:
    // Throws std::logic_error unless `host_code` launches exactly one kernel.
    explicit LaunchRecord(const Halide::Internal::Stmt &host_code);

    int threads(int axis) const;
    // `parameters` names the variables that the function reads from its first argument, in order.
    Halide::Internal::LoweredFunc function(const std::string &symbol, const std::vector<Halide::Expr> &parameters,
                                           const TensorUses &tensors, const std::string &code,
                                           int extra_shared_bytes) const;

private:
    std::vector<std::pair<std::string, Halide::Expr>> lets_;  // Around the call, outermost first.
    std::vector<Halide::Expr> call_;
};

}  // namespace pooltune::internal::gpu

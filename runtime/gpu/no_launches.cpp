// Placeholder: delete this file, and its line in CMakeLists.txt, when launches.cpp is added.
#include "runtime/failure.h"
#include "runtime/gpu/launches.h"

namespace pooltune::internal {

GpuKernel tuned_gpu_kernel(const View &view, Pass pass, Target target, const pooltune_kernel &) {
    return general_gpu_kernel(view, pass, target);
}

GpuKernel general_gpu_kernel(const View &, Pass, Target) {
    throw Failure(POOLTUNE_INTERNAL_ERROR, "this build has no GPU kernels");
}

}  // namespace pooltune::internal

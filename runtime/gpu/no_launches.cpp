// Placeholder: delete this file, and its line in CMakeLists.txt, when the general kernels are added.
#include "runtime/failure.h"
#include "runtime/gpu/launches.h"

namespace pooltune::internal {

GpuKernel general_gpu_kernel(const View &, Pass, Target) {
    throw Failure(POOLTUNE_INTERNAL_ERROR, "this build has no GPU kernels");
}

}  // namespace pooltune::internal

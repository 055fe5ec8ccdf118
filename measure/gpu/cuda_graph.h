// Work captured from a CUDA stream, ready to replay.
#pragma once

#include <functional>
#include <memory>

#include "runtime/gpu/cuda_driver.h"

namespace pooltune::internal {

class CudaGraph {
public:
    // Captures in the strictest mode, in which any allocation, copy or wait in `work` is an error.
    CudaGraph(cuda::Stream stream, const std::function<void()> &work);

    void launch() const { POOLTUNE_CUDA(cuGraphLaunch, executable_.get(), stream_); }

private:
    cuda::Stream stream_;
    std::shared_ptr<cuda::OpaqueGraphExec> executable_;
};

}  // namespace pooltune::internal

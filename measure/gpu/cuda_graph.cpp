#include "measure/gpu/cuda_graph.h"

namespace pooltune::internal {

CudaGraph::CudaGraph(cuda::Stream stream, const std::function<void()> &work) : stream_(stream) {
    const cuda::Driver &driver = cuda::driver();
    cuda::Graph graph = nullptr;
    POOLTUNE_CUDA(cuStreamBeginCapture_v2, stream, cuda::capture_mode_global);
    try {
        work();
    } catch (...) {
        if (driver.cuStreamEndCapture(stream, &graph) == cuda::success) driver.cuGraphDestroy(graph);
        throw;
    }
    POOLTUNE_CUDA(cuStreamEndCapture, stream, &graph);
    const std::shared_ptr<cuda::OpaqueGraph> captured(graph, driver.cuGraphDestroy);
    cuda::GraphExec executable = nullptr;
    POOLTUNE_CUDA(cuGraphInstantiateWithFlags, &executable, graph, 0);
    executable_.reset(executable, driver.cuGraphExecDestroy);
    POOLTUNE_CUDA(cuGraphUpload, executable, stream);  // Or else the first launch would pay for it.
}

}  // namespace pooltune::internal

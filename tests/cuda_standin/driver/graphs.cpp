// Stream capture and graphs. A capture holds one stream, so a graph is a list.
#include <utility>

#include "tests/cuda_standin/driver/api.h"

namespace pooltune::standin {
namespace {

thread_local CaptureMode thread_mode = CaptureMode::global;

CaptureMode capture_mode(int number) {
    require(number >= 0 && number <= int(CaptureMode::relaxed), Code::invalid_value, "unknown capture mode");
    return CaptureMode(number);
}

bool forbids_unsafe_calls(const Capture &capture) {
    if (thread_mode == CaptureMode::relaxed) return false;
    if (capture.thread == std::this_thread::get_id()) return capture.mode != CaptureMode::relaxed;
    return capture.mode == CaptureMode::global && thread_mode == CaptureMode::global;
}

Stream &stream_for(const Graph &graph, cuda::Stream handle) {
    Stream &stream = find_stream(handle);
    require(stream.context->id == graph.context_id, Code::invalid_value, "the graph is another context's");
    check_not_captured(stream);
    return stream;
}

}  // namespace

void check_unsafe_call_allowed() {
    bool allowed = true;
    for (const Context &context : state().contexts) {
        for (const auto &stream : context.streams) {
            if (!stream->capture || !forbids_unsafe_calls(*stream->capture)) continue;
            stream->capture->invalidated = true;
            allowed = false;
        }
    }
    require(allowed, Code::capture_unsupported, "the call is not allowed while a stream is being captured");
}

void check_not_captured(Stream &stream) {
    if (!stream.capture) return;
    stream.capture->invalidated = true;
    throw Error(Code::capture_unsupported, "the stream is being captured");
}

POOLTUNE_CUDA_API cuThreadExchangeStreamCaptureMode(int *mode) {
    return call(__func__, [&] { *mode = int(std::exchange(thread_mode, capture_mode(out(mode)))); });
}

POOLTUNE_CUDA_API cuStreamBeginCapture_v2(cuda::Stream handle, int mode) {
    return call(__func__, [&] {
        Stream &stream = find_stream(handle);
        check_usable(*stream.context);
        require(!is_legacy(stream), Code::capture_unsupported, "the legacy stream cannot be captured");
        require(!stream.capture, Code::illegal_state, "the stream is already being captured");
        stream.capture = Capture{capture_mode(mode), std::this_thread::get_id()};
    });
}

POOLTUNE_CUDA_API cuStreamEndCapture(cuda::Stream handle, cuda::Graph *graph) {
    return call(__func__, [&] {
        out(graph) = nullptr;
        Stream &stream = find_stream(handle);
        if (!stream.capture) throw Error(Code::illegal_state, "the stream is not being captured");
        Capture capture = std::move(*stream.capture);
        stream.capture.reset();
        require(capture.mode == CaptureMode::relaxed || capture.thread == std::this_thread::get_id(),
                Code::capture_wrong_thread, "another thread began the capture");
        require(!capture.invalidated, Code::capture_invalidated, "an earlier error invalidated the capture");
        const auto captured = std::make_shared<Graph>(Graph{stream.context->id, std::move(capture.nodes)});
        *graph = cuda::Graph(state().graphs.add(captured));
    });
}

POOLTUNE_CUDA_API cuGraphInstantiateWithFlags(cuda::GraphExec *executable, cuda::Graph graph,
                                              unsigned long long flags) {
    return call(__func__, [&] {
        current_context();
        check_unsafe_call_allowed();
        require(flags == 0, Code::not_supported, "the stand-in takes no flags");
        out(executable) = cuda::GraphExec(state().executables.add(state().graphs.at(graph)));
    });
}

POOLTUNE_CUDA_API cuGraphUpload(cuda::GraphExec executable, cuda::Stream handle) {
    return call(__func__, [&] { check_usable(*stream_for(*state().executables.at(executable), handle).context); });
}

POOLTUNE_CUDA_API cuGraphLaunch(cuda::GraphExec executable, cuda::Stream handle) {
    return call(__func__, [&] {
        const std::shared_ptr<Graph> graph = state().executables.at(executable);
        submit(stream_for(*graph, handle), [graph] {
            double nanoseconds = 0;
            for (const Work &node : graph->nodes) nanoseconds += node();
            return nanoseconds;
        });
    });
}

POOLTUNE_CUDA_API cuGraphExecDestroy(cuda::GraphExec executable) {
    return call(__func__, [&] { state().executables.remove(executable); });
}

POOLTUNE_CUDA_API cuGraphDestroy(cuda::Graph graph) {
    return call(__func__, [&] { state().graphs.remove(graph); });
}

}  // namespace pooltune::standin

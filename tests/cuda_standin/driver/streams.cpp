// Streams and events. Work runs as late as CUDA's ordering rules allow, which exposes a missing wait.
#include <algorithm>

#include "tests/cuda_standin/driver/api.h"

namespace pooltune::standin {
namespace {

constexpr uintptr_t legacy_handle = 1, per_thread_handle = 2;
constexpr size_t max_queued = 1024;  // A real queue fills up too.
constexpr unsigned event_disable_timing = 2;

// Runs the stream's first `count` items, counted from its creation, after whatever they wait for.
void run_through(Stream &stream, uint64_t count) {
    Context &context = *stream.context;
    while (stream.submitted - stream.queue.size() < count) {
        const Stream::Item item = std::move(stream.queue.front());
        stream.queue.pop_front();
        for (const auto &[other, other_count] : item.after) run_through(*other, other_count);
        if (context.fault) continue;
        try {
            context.nanoseconds += item.work();
        } catch (const Error &error) {
            context.fault = error;
        }
    }
}

// The legacy stream and the blocking streams wait for one another.
void enqueue(Stream &stream, Work work) {
    Stream::Item item{std::move(work), {}};
    for (const auto &other : stream.context->streams) {
        if (!stream.blocking || !other->blocking || is_legacy(stream) == is_legacy(*other)) continue;
        if (other->capture) {
            other->capture->invalidated = true;
            throw Error(Code::capture_implicit, "the legacy stream would wait for a stream that is being captured");
        }
        if (!other->queue.empty()) item.after.emplace_back(other, other->submitted);
    }
    stream.queue.push_back(std::move(item));
    if (++stream.submitted > max_queued) run_through(stream, stream.submitted - max_queued);
}

std::shared_ptr<Stream> create_stream(Context &context, bool blocking) {
    // Streams that were destroyed are kept until their work is done.
    context.streams.erase(std::remove_if(context.streams.begin() + 1, context.streams.end(),
                                         [](const auto &old) { return old.use_count() == 1 && old->queue.empty(); }),
                          context.streams.end());
    return context.streams.emplace_back(std::make_shared<Stream>(Stream{&context, blocking}));
}

}  // namespace

Stream &find_stream(void *handle) {
    const auto number = reinterpret_cast<uintptr_t>(handle);
    if (number <= legacy_handle) return *current_context().streams.front();
    if (number != per_thread_handle) return *state().streams.at(handle);
    Context &context = current_context();
    std::shared_ptr<Stream> &stream = context.thread_streams[std::this_thread::get_id()];
    if (!stream) stream = create_stream(context, true);
    return *stream;
}

void submit(Stream &stream, Work work) {
    check_usable(*stream.context);
    if (!stream.capture) return enqueue(stream, std::move(work));
    require(!stream.capture->invalidated, Code::capture_invalidated, "an earlier error invalidated the capture");
    stream.capture->nodes.push_back(std::move(work));
}

void finish(Context &context) {
    // Newest first, so that work which relies on another stream's having been earlier is caught.
    for (size_t i = context.streams.size(); i-- > 0;) run_through(*context.streams[i], context.streams[i]->submitted);
}

POOLTUNE_CUDA_API cuStreamCreate(cuda::Stream *handle, unsigned flags) {
    return call(__func__, [&] {
        require(flags <= cuda::stream_non_blocking, Code::invalid_value, "unknown flags");
        out(handle) = cuda::Stream(state().streams.add(create_stream(current_context(), flags == 0)));
    });
}

POOLTUNE_CUDA_API cuStreamDestroy_v2(cuda::Stream handle) {
    return call(__func__, [&] {
        state().streams.at(handle)->capture.reset();
        state().streams.remove(handle);
    });
}

POOLTUNE_CUDA_API cuStreamGetCtx(cuda::Stream handle, cuda::Context *context) {
    return call(__func__, [&] { out(context) = reinterpret_cast<cuda::Context>(find_stream(handle).context); });
}

POOLTUNE_CUDA_API cuStreamSynchronize(cuda::Stream handle) {
    return call(__func__, &Counters::synchronisations, [&] {
        Stream &stream = find_stream(handle);
        check_not_captured(stream);
        check_unsafe_call_allowed();
        if (is_legacy(stream)) enqueue(stream, [] { return 0.0; });
        run_through(stream, stream.submitted);
        check_usable(*stream.context);
    });
}

POOLTUNE_CUDA_API cuEventCreate(cuda::Event *handle, unsigned flags) {
    return call(__func__, [&] {
        const Event event{&current_context(), !(flags & event_disable_timing)};
        out(handle) = cuda::Event(state().events.add(std::make_shared<Event>(event)));
    });
}

POOLTUNE_CUDA_API cuEventDestroy_v2(cuda::Event handle) {
    return call(__func__, [&] { state().events.remove(handle); });
}

POOLTUNE_CUDA_API cuEventRecord(cuda::Event handle, cuda::Stream stream_handle) {
    return call(__func__, [&] {
        Event &event = *state().events.at(handle);
        Stream &stream = find_stream(stream_handle);
        require(event.context == stream.context, Code::invalid_handle, "the event and the stream differ in context");
        const auto time = std::make_shared<double>(-1);
        submit(stream, [time, context = stream.context] {
            *time = context->nanoseconds;
            return 0.0;
        });
        // In a capture, an event only expresses an order. It has no time, even once the graph has run.
        event.nanoseconds = stream.capture ? nullptr : time;
    });
}

POOLTUNE_CUDA_API cuEventElapsedTime(float *milliseconds, cuda::Event start_handle, cuda::Event end_handle) {
    return call(__func__, [&] {
        const Event &start = *state().events.at(start_handle), &end = *state().events.at(end_handle);
        require(start.context == end.context, Code::invalid_handle, "the events differ in context");
        check_usable(*start.context);
        for (const Event *event : {&start, &end}) {
            require(event->timed && event->nanoseconds, Code::invalid_handle, "an event has recorded no time");
            require(*event->nanoseconds >= 0, Code::not_ready, "nothing has waited for an event's stream");
        }
        out(milliseconds) = float((*end.nanoseconds - *start.nanoseconds) * 1e-6);
    });
}

}  // namespace pooltune::standin

#include "measure/gpu/timing.h"

#include "measure/samples.h"
#include "measure/timing_tensors.h"
#include "problem/text.h"
#include "problem/view.h"

namespace pooltune::internal {
namespace {

// What cudaMalloc and PyTorch's allocator give at least.
constexpr size_t tensor_alignment = 256;
constexpr int64_t cache_line_bytes = 128;
// A GPU's cache does not simply evict the oldest line, so going round just over its size would still hit.
constexpr int64_t cold_caches = 3;
// Events tick about every half microsecond, and starting a batch costs a few.
constexpr double batch_seconds = 1e-3;
constexpr double most_calls = 200;
constexpr int64_t host_elements = 1 << 22;

size_t whole_lines(size_t bytes) {
    return round_up(static_cast<int64_t>(bytes), cache_line_bytes);
}

size_t rotation_bytes(const Gpu &gpu, size_t stretch, size_t touched, Cache cache) {
    if (touched == 0) throw std::runtime_error("the tensors are empty, so there is nothing to time");
    const int64_t cold =
        ceil_div(cold_caches * static_cast<int64_t>(gpu.facts().cache_bytes), static_cast<int64_t>(touched));
    const size_t bytes = stretch * (cache == Cache::Warm ? 1 : std::max<int64_t>(cold, 1));
    const size_t free = gpu.free_bytes();
    if (bytes <= free) return bytes;
    throw std::runtime_error(concat("timing this layer needs ", bytes >> 20, " MiB on ", gpu.facts().name,
                                    ", but only ", free >> 20,
                                    " MiB is free. A kernel tuned at a smaller batch runs at any batch"));
}

int calls_in_batch(Gpu &gpu, const Gpu::Work &call) {
    call();  // The driver may compile on the first.
    gpu.finish();
    if (gpu.facts().simulated()) return 1;
    return static_cast<int>(std::max(batch_seconds / std::max(gpu.time(call), batch_seconds / most_calls), 1.0));
}

}  // namespace

Rotation::Rotation(Gpu &gpu, size_t stretch, size_t touched, Cache cache)
    : stretch_(stretch), bytes_(rotation_bytes(gpu, stretch, touched, cache)), buffer_(gpu.allocate(bytes_)) {}

GpuTimingTensors::GpuTimingTensors(Gpu &gpu, const Request &request, Pass pass, Cache cache)
    : gpu_(gpu),
      pass_(pass),
      cache_(cache),
      bytes_(operand_bytes(resolve(request), pass)),
      sets_(gpu, pitch(bytes_.source) + pitch(bytes_.result) + pitch(bytes_.saved) + pitch(bytes_.x) + pitch(bytes_.y),
            whole_lines(bytes_.source) + whole_lines(bytes_.result) + whole_lines(bytes_.saved) +
                whole_lines(bytes_.x) + whole_lines(bytes_.y),
            cache) {
    // Items repeat past the first few, so that a large batch costs the host no time or memory.
    const View view = make_view(resolve(request));
    const int64_t items =
        !items_can_repeat(view)
            ? view.outer
            : std::clamp<int64_t>(host_elements / std::max(view.item_inputs(), view.item_outputs()), 1, view.outer);
    TimingTensors few(with_outer(request, items), pass, Cache::Warm);
    const Operands host = few.next();
    size_t offset = 0;
    for (const auto &[data, bytes] :
         {std::pair(host.source, bytes_.source), std::pair(host.result, bytes_.result),
          std::pair(host.saved, bytes_.saved), std::pair(host.x, bytes_.x), std::pair(host.y, bytes_.y)}) {
        if (bytes == 0) continue;
        gpu.upload(sets_.buffer(), offset, data);
        gpu.repeat(sets_.buffer(), offset, data.size(), bytes);
        offset += pitch(bytes);
    }
    gpu.repeat(sets_.buffer(), 0, offset, sets_.bytes());
    gpu.finish();
}

size_t GpuTimingTensors::pitch(size_t bytes) const {
    return round_up(static_cast<int64_t>(bytes),
                    static_cast<int64_t>(std::max(tensor_alignment, gpu_.facts().slice_alignment)));
}

DeviceOperands GpuTimingTensors::next() {
    size_t offset = sets_.next();
    const auto take = [&](size_t bytes) {
        return bytes == 0 ? nullptr : gpu_.slice(sets_.buffer(), std::exchange(offset, offset + pitch(bytes)), bytes);
    };
    return {take(bytes_.source), take(bytes_.result), take(bytes_.saved), take(bytes_.x), take(bytes_.y)};
}

Gpu::Work GpuTimingTensors::timed_call(const pooltune::Plan &plan) {
    return [this, plan] { gpu_.run(plan, pass_, next()); };
}

Gpu::Work GpuTimingTensors::device_copy() {
    const size_t half = bytes_.total() / 2;
    if (!copies_) copies_.emplace(gpu_, 2 * pitch(half), 2 * whole_lines(half), cache_);
    return [this, half] {
        const size_t from = copies_->next();
        gpu_.copy(copies_->buffer(), from + pitch(half), from, half);
    };
}

std::vector<RoundSummary> time_interleaved(Gpu &gpu, std::span<const Gpu::Work> calls, const TimingEffort &effort) {
    std::vector<int> counts;
    for (const Gpu::Work &call : calls) counts.push_back(calls_in_batch(gpu, call));
    const auto time_batch = [&](size_t i) {
        const double seconds = gpu.time([&] {
            for (int call = 0; call < counts[i]; call++) calls[i]();
        });
        return seconds / counts[i];
    };
    return time_rounds(calls.size(), time_batch, effort);
}

}  // namespace pooltune::internal

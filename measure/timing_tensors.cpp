#include "measure/timing_tensors.h"

#include <unistd.h>

#include "measure/patterns.h"
#include "measure/reference_indices.h"

namespace pooltune::internal {
namespace {

// The odd lines keep tensors from sharing their low address bits, which makes loads wait for unrelated stores.
size_t pitch(size_t bytes) {
    return round_up(static_cast<int64_t>(bytes), 64) + int64_t{17} * 64;
}

size_t set_pitch(const OperandBytes &bytes) {
    return pitch(bytes.source) + pitch(bytes.result) + pitch(bytes.saved) +
           (bytes.x == 0 ? 0 : pitch(bytes.x) + pitch(bytes.y));
}

int64_t last_level_cache_bytes() {
    constexpr int64_t least = 32 << 20;  // Some virtual machines report no cache at all.
    return std::max({sysconf(_SC_LEVEL2_CACHE_SIZE), sysconf(_SC_LEVEL3_CACHE_SIZE), least});
}

size_t count_sets(const OperandBytes &bytes, Cache cache) {
    if (bytes.source == 0) throw std::runtime_error("the tensors are empty, so there is nothing to time");
    const auto each = static_cast<int64_t>(set_pitch(bytes));
    const int64_t sets = cache == Cache::Warm ? 1 : ceil_div(2 * last_level_cache_bytes(), each);
    require_memory(static_cast<double>(sets * each), "timing this layer");
    return sets;
}

}  // namespace

TimingTensors::TimingTensors(const Request &request, Pass pass, Cache cache)
    : pass_(kernel_pass(request.op, pass)),
      bytes_(operand_bytes(resolve(request), pass)),
      sets_(count_sets(bytes_, cache)),
      memory_(sets_ * set_pitch(bytes_)) {
    const Problem problem = resolve(request);
    const Operands first = set(0);
    const auto run_forward = [&](Pass forward, const Operands &operands) {
        fill_timing_input(operands.source, problem);
        run_pass(plan_pass(pooltune::Context({.threads = 1}), request, forward), forward, operands);
    };
    std::ranges::fill(first.result, std::byte{});  // So that no timed call has to fault pages in.
    std::ranges::fill(first.saved, std::byte{});
    if (request.op == Op::Unpool) {
        std::ranges::copy(pack_indices(problem, random_indices(problem, Scatter::Pooled, 1)), first.saved.begin());
    } else if (reads_xy(request.op, pass)) {
        run_forward(Pass::Forward, {.source = first.x, .result = first.y, .saved = {}});
    } else if (is_backward(pass) && !first.saved.empty()) {
        run_forward(Pass::ForwardTraining, {.source = first.result, .result = first.source, .saved = first.saved});
    }
    fill_timing_input(first.source, problem);
    for (size_t i = 1; i < sets_; i++) std::copy_n(first.source.data(), set_pitch(bytes_), set(i).source.data());
}

TimingTensors::TimingTensors(Bytes source, size_t result_bytes, Cache cache)
    : pass_(Pass::Forward),
      bytes_{source.size(), result_bytes},
      sets_(count_sets(bytes_, cache)),
      memory_(sets_ * set_pitch(bytes_)) {
    for (size_t i = 0; i < sets_; i++) {
        std::ranges::copy(source, set(i).source.begin());
        std::ranges::fill(set(i).result, std::byte{});
    }
}

Operands TimingTensors::set(size_t index) const {
    std::byte *source = memory_.all().data() + index * set_pitch(bytes_);
    std::byte *result = source + pitch(bytes_.source);
    std::byte *saved = result + pitch(bytes_.result);
    Operands operands{{source, bytes_.source}, {result, bytes_.result}, {saved, bytes_.saved}};
    if (bytes_.x == 0) return operands;
    operands.x = {saved + pitch(bytes_.saved), bytes_.x};
    operands.y = {operands.x.data() + pitch(bytes_.x), bytes_.y};
    return operands;
}

Operands TimingTensors::next() {
    if (++current_ == sets_) current_ = 0;
    return set(current_);
}

TimedCall TimingTensors::timed_call(const pooltune::Plan &plan) {
    return {.run = [this, plan] { run_pass(plan, pass_, next()); }};
}

void fill_timing_input(WritableBytes x, const Problem &problem) {
    fill_pattern(x, Pattern::Relu, problem, 1);
}

}  // namespace pooltune::internal

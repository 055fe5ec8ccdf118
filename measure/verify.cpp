#include "measure/verify.h"

#include <cstring>

#include "problem/text.h"

namespace pooltune::internal {
namespace {

constexpr size_t margin_bytes = 128;

// A huge finite float of any width, which cannot pass for an expected NaN, and then a NaN, which survives being
// multiplied by 0.
constexpr std::array poisons{std::byte{0x7a}, std::byte{0xff}};

// A tensor with a poisoned margin wherever it does not touch a guard.
class PlacedTensor {
public:
    PlacedTensor(const GuardedBuffer &buffer, size_t bytes, size_t gap, bool repeat)
        : tensor_(buffer.against(repeat ? Edge::Start : Edge::End, bytes, gap)),
          surround_(buffer.against(repeat ? Edge::Start : Edge::End, gap + bytes + margin_bytes)),
          poison_(poisons[repeat ? 1 : 0]) {
        std::ranges::fill(surround_, poison_);
    }

    std::span<std::byte> bytes() const { return tensor_; }
    bool margins_are_intact() const {
        const auto is_poison = [&](std::byte byte) { return byte == poison_; };
        return std::all_of(surround_.data(), tensor_.data(), is_poison) &&
               std::all_of(tensor_.data() + tensor_.size(), surround_.data() + surround_.size(), is_poison);
    }

private:
    std::span<std::byte> tensor_, surround_;
    std::byte poison_;
};

// The offset of the first byte that differs, or -1.
int64_t first_difference(std::span<const std::byte> a, std::span<const std::byte> b) {
    if (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0) return -1;
    return std::ranges::mismatch(a, b).in1 - a.begin();
}

// Such as y[0, 3, 1, 2]: N, C, spatial..., whatever the layout.
std::string element(const Problem &problem, std::string_view tensor, int64_t index) {
    std::vector<int64_t> at = tensor == "dx" ? problem.input_shape() : problem.output_shape();
    const auto take = [&](size_t axis) {
        const int64_t extent = at[axis];
        at[axis] = index % extent;
        index /= extent;
    };
    if (problem.layout == Layout::ChannelsLast) take(1);
    for (size_t axis = at.size() - 1; axis >= 2; axis--) take(axis);
    if (problem.layout == Layout::ChannelsFirst) take(1);
    take(0);
    return concat(tensor, "[", join(at, ", "), "]");
}

const char *result_name(Pass pass) {
    return is_backward(pass) ? "dx" : "y";
}

std::string check_result(const Sample &sample, Pass pass, Bytes result) {
    const int64_t i = first_wrong(sample.expected, result);
    if (i < 0) return {};
    return concat(element(sample.problem, result_name(pass), i), " is ", show_element(sample.problem.dtype, result, i),
                  ", but should be ", show_element(sample.problem.dtype, sample.expected.values, i));
}

std::string check_repeat(const Sample &sample, Pass pass, std::span<std::byte> first, std::span<std::byte> second) {
    const int64_t offset = first_difference(first, second);
    if (offset < 0) return {};
    const int64_t i = offset / element_bytes(sample.problem.dtype);
    return concat(element(sample.problem, result_name(pass), i), " is ", show_element(sample.problem.dtype, first, i),
                  " in one run and ", show_element(sample.problem.dtype, second, i),
                  " in the next, but runs must give the same bits");
}

std::string check_saved(const Sample &sample, std::span<const std::byte> saved) {
    const int64_t offset = first_difference(saved, sample.saved);
    if (offset < 0) return {};
    const Problem &problem = sample.problem;
    const int64_t i = offset / position_bytes(problem.taps());
    return concat(element(problem, "saved", i), " is ", saved_position(problem, saved, i), ", but should be ",
                  saved_position(problem, sample.saved, i));
}

}  // namespace

Verifier::Verifier(const Request &request, Pass pass, uint64_t seed)
    : Verifier(make_samples(request, pass, seed), pass) {}

Verifier::Verifier(std::vector<Sample> samples, Pass pass)
    : pass_(pass),
      samples_(std::move(samples)),
      source_(capacity(&OperandBytes::source)),
      saved_(capacity(&OperandBytes::saved)),
      x_(capacity(&OperandBytes::x)),
      y_(capacity(&OperandBytes::y)),
      results_{GuardedBuffer(capacity(&OperandBytes::result)), GuardedBuffer(capacity(&OperandBytes::result))} {}

size_t Verifier::capacity(size_t OperandBytes::*tensor) const {
    size_t most = 0;
    for (const Sample &sample : samples_) most = std::max(most, operand_bytes(sample.problem, pass_).*tensor);
    return most + 2 * margin_bytes;
}

// A tensor that touches a guard is often aligned to a whole vector, so `misalign` moves each one element away.
std::string Verifier::check_sample(const Sample &sample, bool misalign, const Runner &runner) {
    const OperandBytes bytes = operand_bytes(sample.problem, pass_);
    const size_t gap = misalign ? element_bytes(sample.problem.dtype) : 0;
    const size_t saved_gap = misalign ? sample.problem.saved_element_bytes() : 0;
    const bool saves = writes_saved(sample.problem.op, pass_);
    std::span<std::byte> first_result;
    for (const bool repeat : {false, true}) {
        const PlacedTensor source(source_, bytes.source, gap, repeat);
        const PlacedTensor result(results_[repeat ? 1 : 0], bytes.result, gap, repeat);
        const PlacedTensor saved(saved_, bytes.saved, saved_gap, repeat);
        const PlacedTensor x(x_, bytes.x, gap, repeat);
        const PlacedTensor y(y_, bytes.y, gap, repeat);
        const std::array<std::pair<const PlacedTensor *, Bytes>, 4> inputs{
            {{&source, sample.source},
             {&saved, saves ? Bytes() : Bytes(sample.saved)},
             {&x, sample.x},
             {&y, sample.y}}};
        for (const auto &[tensor, data] : inputs) std::ranges::copy(data, tensor->bytes().begin());

        runner(sample.request, {source.bytes(), result.bytes(), saved.bytes(), x.bytes(), y.bytes()}, repeat);

        for (const PlacedTensor *tensor : {&source, &result, &saved, &x, &y}) {
            if (!tensor->margins_are_intact()) return "the kernel wrote outside its tensors";
        }
        for (const auto &[tensor, data] : inputs) {
            if (first_difference(data, tensor->bytes()) >= 0) return "the kernel wrote to its input";
        }
        if (sample.wild) continue;
        std::string mismatch = repeat ? check_repeat(sample, pass_, first_result, result.bytes())
                                      : check_result(sample, pass_, result.bytes());
        if (mismatch.empty() && saves) mismatch = check_saved(sample, saved.bytes());
        if (!mismatch.empty()) return mismatch;
        first_result = result.bytes();
    }
    return {};
}

std::string Verifier::check(const Runner &runner, size_t most_samples) {
    return check_samples([&](const Sample &) { return runner; }, most_samples);
}

std::string Verifier::check_samples(const std::function<Runner(const Sample &)> &runner_for, size_t most_samples) {
    for (size_t i = 0; i < std::min(samples_.size(), most_samples); i++) {
        const Sample &sample = samples_[i];
        const std::string mismatch = check_sample(sample, i % 3 == 2, runner_for(sample));
        if (mismatch.empty()) continue;
        return concat(name(pass_), " of shape [", join(sample.request.shape, ", "), "] on ",
                      sample.wild ? (sample.y.empty() ? "garbage positions" : "a garbage y")
                                  : concat(name(sample.pattern), " data"),
                      ": ", mismatch);
    }
    return {};
}

std::string Verifier::check(const pooltune::Context &context, const pooltune::Context &repeater, bool require_tuned) {
    const auto runner_for = [&](const Sample &sample) {
        return [&, required = require_tuned && !sample.may_be_general](const Request &request, const Operands &operands,
                                                                       bool repeat) {
            run_pass(plan_pass(repeat ? repeater : context, request, pass_, required), pass_, operands);
        };
    };
    return check_samples(runner_for, SIZE_MAX);
}

std::string verify(const pooltune::Context &context, const Request &request, Pass pass, bool require_tuned,
                   uint64_t seed) {
    return Verifier(request, pass, seed).check(context, context, require_tuned);
}

}  // namespace pooltune::internal

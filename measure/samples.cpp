#include "measure/samples.h"

#include <cstring>
#include <utility>

#include "measure/memory.h"
#include "measure/reference_indices.h"
#include "measure/varying_sizes.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

// Every candidate of a search is verified, so a sample has only as many items as fit in this, and at least one.
constexpr int64_t sample_elements = 1 << 18;
// Kernels take up to 16 items at a time. A prime above that fills a group of any size and leaves a remainder.
constexpr int64_t past_any_group = 17;

// `request` is fixed, or has one example.
std::vector<Sample> samples_of_one_size(const Request &request, Pass pass) {
    std::vector<Sample> samples;
    const auto add = [&](const Request &sized, Pattern pattern, bool wild = false) {
        const Request fixed = at_examples(sized).front();
        samples.push_back({.request = fixed, .problem = resolve(fixed), .pattern = pattern, .wild = wild});
    };
    const View view = make_view(resolve(request));
    if (view.is_empty()) {
        add(request, Pattern::Relu);
        return samples;
    }
    const int64_t fitting = sample_elements / std::max(view.item_inputs(), view.item_outputs());
    const auto up_to = [&](int64_t outer) { return with_outer(request, std::clamp<int64_t>(fitting, 1, outer)); };
    add(up_to(1), Pattern::Negative);
    // However large the items, this one runs whole groups if the stated batch does.
    add(fitting >= 37 ? up_to(37) : with_outer(request, std::clamp<int64_t>(view.outer, 2, past_any_group)),
        Pattern::Ties);
    add(up_to(19), Pattern::SparseSpecials);
    add(up_to(past_any_group), Pattern::DenseSpecials);
    // Max has code of its own for data with no NaN, which has to notice even one.
    if (view.op == Op::Max && pass != Pass::Backward && !is_integer(view.dtype)) {
        add(up_to(past_any_group), Pattern::DenseExtremes);
        for (int i = 0; i < std::min<int64_t>(fitting, 4); i++) add(up_to(1), Pattern::LoneNan);
    }
    add(up_to(3), Pattern::Huge);
    if (fitting > 0) add(view.outer <= fitting ? request : up_to(32), Pattern::Relu);
    if (view.op == Op::Max && is_backward(pass)) add(up_to(past_any_group), Pattern::Ties, true);
    return samples;
}

std::vector<Sample> choose_samples(Request request, Pass pass) {
    if (request.examples.empty()) return samples_of_one_size(request, pass);
    const VaryingSizes sizes = sizes_to_verify(request);
    const std::vector<std::vector<int64_t>> examples = std::exchange(request.examples, {sizes.covering});
    std::vector<Sample> samples = samples_of_one_size(request, pass);
    const auto add = [&](const std::vector<int64_t> &size, int64_t outer, bool may_be_general) {
        const Request fixed = at_size(with_outer(request, outer), size);
        const Pattern pattern = std::array{Pattern::Ties, Pattern::Negative, Pattern::DenseExtremes,
                                           Pattern::SparseSpecials}[samples.size() % 4];
        samples.push_back(
            {.request = fixed, .problem = resolve(fixed), .pattern = pattern, .may_be_general = may_be_general});
    };
    const int64_t items = request.layout == Layout::ChannelsFirst ? 2 : 1;
    for (const std::vector<int64_t> &size : sizes.smaller) add(size, items, true);
    for (const std::vector<int64_t> &size : sizes.larger) add(size, items, false);
    for (const std::vector<int64_t> &size : examples) add(size, 1, false);
    return samples;
}

// The samples stay, and the largest also needs the reference's sums and the buffers that kernels run in.
double memory_for(const std::vector<Sample> &samples, Pass pass) {
    double total = 0;
    double largest = 0;
    for (const Sample &sample : samples) {
        const auto bytes = static_cast<double>(sample.problem.bytes_moved(pass));
        const auto elements = static_cast<double>(sample.problem.input_elements() + sample.problem.output_elements());
        const double sum_bytes = sample.problem.dtype == DataType::F64 ? 32 : 16;
        total += (is_backward(pass) || sample.problem.op == Op::Unpool ? 3 : 2) * bytes;
        largest = std::max(largest, bytes + elements * (is_backward(pass) ? sum_bytes : sum_bytes / 4));
    }
    return total + largest;
}

// Any bits at all, the two sides of the last tap, and taps that may lie on padding.
std::vector<uint32_t> wild_positions(const Problem &problem, uint64_t seed) {
    std::vector<uint32_t> positions(problem.output_elements());
    const auto taps = static_cast<uint32_t>(problem.taps());
    for (size_t i = 0; i < positions.size(); i++) {
        const uint64_t bits = random_bits(seed, i);
        const auto any = static_cast<uint32_t>(bits >> 32);
        positions[i] = std::array{any, any, any % taps, any % taps, 0U, taps - 1, taps, ~0U}[bits % 8];
    }
    return positions;
}

std::vector<std::byte> patterned(const Sample &sample, int64_t elements, uint64_t seed) {
    std::vector<std::byte> tensor(elements * element_bytes(sample.problem.dtype));
    fill_pattern(tensor, sample.pattern, sample.problem, seed);
    return tensor;
}

void add_indices(Sample &sample, Pass pass, uint64_t seed) {
    const Scatter scatter = sample.pattern == Pattern::Relu || sample.pattern == Pattern::Ties ? Scatter::Pooled
                            : sample.pattern == Pattern::Huge                                  ? Scatter::Crowded
                                                                                               : Scatter::Anywhere;
    const std::vector<int64_t> indices = random_indices(sample.problem, scatter, seed);
    sample.saved = pack_indices(sample.problem, indices);
    sample.expected = reference_unpool(sample.problem, pass, sample.source, indices);
}

void add_xy(Sample &sample, uint64_t seed) {
    const Problem &problem = sample.problem;
    sample.x = patterned(sample, problem.input_elements(), seed);
    if (sample.wild) {
        sample.y = patterned(sample, problem.output_elements(), seed + 1);
        return;
    }
    // Max's upper bound is a y whose zeros and NaNs need not have the winning cell's bits, as a kernel's need not.
    Expected y = reference_forward(problem, sample.x);
    sample.y = std::move(problem.op == Op::Max ? y.high : y.values);
    sample.expected = reference_backward_from_xy(problem, sample.source, sample.x, sample.y);
}

void fill_sample(Sample &sample, Pass pass, uint64_t seed) {
    const Problem &problem = sample.problem;
    sample.source = patterned(sample, is_backward(pass) ? problem.output_elements() : problem.input_elements(), seed);
    if (problem.op == Op::Unpool) return add_indices(sample, pass, ~seed);
    if (reads_xy(problem.op, pass)) return add_xy(sample, ~seed);
    std::vector<uint32_t> positions;
    if (!is_backward(pass)) {
        sample.expected = reference_forward(problem, sample.source);
        positions.swap(sample.expected.positions);
    } else if (sample.wild) {
        positions = wild_positions(problem, ~seed);
    } else {
        if (problem.op == Op::Max) positions = random_positions(problem, ~seed);
        sample.expected = reference_backward(problem, sample.source, positions);
    }
    if (uses_saved(problem.op, pass)) sample.saved = pack_positions(problem, positions);
}

}  // namespace

std::vector<Sample> make_samples(const Request &request, Pass pass, uint64_t seed) {
    std::vector<Sample> samples = choose_samples(request, pass);
    require_memory(memory_for(samples, pass), "verifying this layer");
    for (size_t i = 0; i < samples.size(); i++) fill_sample(samples[i], pass, random_bits(seed, i));
    return samples;
}

Sample make_sample(const Request &request, Pass pass, Pattern pattern, uint64_t seed) {
    Sample sample{.request = request, .problem = resolve(request), .pattern = pattern};
    require_memory(memory_for({sample}, pass), "verifying this layer");
    fill_sample(sample, pass, seed);
    return sample;
}

Request with_outer(Request request, int64_t outer) {
    const Problem problem = resolve(request);
    // Leading axes that pool nothing count towards `outer` too.
    for (int axis = 0; axis < problem.rank && problem.op != Op::Unpool; axis++) {
        if (!problem.windows[problem.rank - 1 - axis].is_identity()) break;
        request.shape[2 + axis] = 1;
        if (request.output_size.empty()) continue;
        request.output_size.resize(problem.rank, request.output_size.back());
        request.output_size[axis] = 1;
    }
    const bool last = request.layout == Layout::ChannelsLast;
    request.shape[0] = last ? outer : 1;
    if (!last) request.shape[1] = outer;
    return request;
}

// Both rely on a little-endian CPU.
std::vector<std::byte> pack_positions(const Problem &problem, std::span<const uint32_t> positions) {
    const size_t width = position_bytes(problem.taps());
    std::vector<std::byte> saved(positions.size() * width);
    for (size_t i = 0; i < positions.size(); i++) std::memcpy(&saved[i * width], &positions[i], width);
    return saved;
}

uint32_t saved_position(const Problem &problem, std::span<const std::byte> saved, int64_t output) {
    const size_t width = position_bytes(problem.taps());
    uint32_t position = 0;
    std::memcpy(&position, &saved[output * width], width);
    return position;
}

}  // namespace pooltune::internal

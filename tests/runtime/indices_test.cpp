// Unpooling and the conversion of saved positions, on the CPU.
#include <gmock/gmock.h>

#include <set>

#include "measure/reference_indices.h"
#include "measure/verify.h"
#include "problem/text.h"
#include "tests/runtime/pooling.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

constexpr std::array layouts{Layout::ChannelsFirst, Layout::ChannelsLast};

// A copy that ends at a guard.
struct Guarded {
    explicit Guarded(Bytes data) : buffer(data.size()), bytes(buffer.against(Edge::End, data.size())) {
        std::ranges::copy(data, bytes.begin());
    }
    std::vector<std::byte> copy() const { return {bytes.begin(), bytes.end()}; }

    GuardedBuffer buffer;
    std::span<std::byte> bytes;
};

std::vector<std::byte> spoilt(size_t bytes) {
    std::vector<std::byte> data(bytes, std::byte{0xee});
    return data;
}

pooltune::Plan plan_for(const Request &request, uint64_t seed) {
    const Target target = all_targets[seed / 3 % all_targets.size()];
    return make_context(static_cast<int>(1 + seed % 3), target).plan(public_problem(request));
}

// Either end of the range, and indices that are right in their low 32 bits.
int64_t far_index(const Problem &problem, int64_t right, uint64_t bits) {
    if (problem.index_type == IndexType::I32) return std::array<int64_t, 3>{-1, INT32_MIN, INT32_MAX}[bits % 3];
    return std::array<int64_t, 5>{-1, INT64_MIN, INT64_MAX, right + (1L << 32), right - (1L << 32)}[bits % 5];
}

TEST(Unpool, RandomLayersMatchTheReference) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        const Request request = random_request(seed, {.elements = 6000, .ops = {Op::Unpool}, .dtypes = all_dtypes});
        const Target target = all_targets[seed % all_targets.size()];
        for (const Pass pass : {Pass::Forward, Pass::Backward}) {
            ASSERT_EQ(Verifier(request, pass, seed).check(make_context(1, target), make_context(3, target)), "")
                << describe_request(request);
        }
    }
}

TEST(Unpool, ItemsThatAreCutIntoBands) {
    const std::vector<Request> requests{
        {.shape = {1, 20, 45, 30}, .output_size = {91, 59}},
        {.shape = {2, 300, 40, 3}, .output_size = {79, 6}, .indices = Indices::Tensor},
        {.shape = {1, 3, 9000}, .output_size = {20000}, .index_type = IndexType::I32},
        {.shape = {1, 2, 30, 20, 20}, .output_size = {45, 41, 40}, .indices = Indices::TensorColumnMajor},
        {.shape = {1, 4, 300, 80}, .output_size = {7, 900}},
        // Larger than backward's marks, by cells and then by channels.
        {.dtype = DataType::F16, .shape = {1, 2, 50, 40}, .output_size = {1500, 1450}},
        {.dtype = DataType::F16, .shape = {1, 2100000, 2}, .output_size = {2}, .indices = Indices::Tensor}};
    for (Request request : requests) {
        request.op = Op::Unpool;
        for (const Layout layout : layouts) {
            request.layout = layout;
            if (request.shape[1] > 1000 && layout == Layout::ChannelsFirst) continue;
            for (const Pass pass : {Pass::Forward, Pass::Backward}) {
                std::vector<Sample> samples{make_sample(request, pass, Pattern::Negative, 1)};
                if (request.shape[1] < 1000) samples.push_back(make_sample(request, pass, Pattern::Ties, 1));
                EXPECT_EQ(Verifier(std::move(samples), pass)
                              .check(make_context(3, host_target()), make_context(1, host_target())),
                          "")
                    << describe_request(request);
            }
        }
    }
}

TEST(Unpool, LayersThatHaveTiles) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        Request request =
            random_request(seed, {.elements = 6000, .ops = {Op::Unpool}, .dtypes = {DataType::F32, DataType::BF16}});
        request.shape[1] += 3;
        request.shape.resize(std::min<size_t>(request.shape.size(), 4));
        request.kernel = request.stride = request.dilation = request.pad_begin = request.pad_end = {};
        request.shape.back() += 4;
        request.output_size.clear();
        for (size_t i = 2; i < request.shape.size(); i++) {
            request.output_size.push_back(2 * request.shape[i] + static_cast<int64_t>(random_bits(seed, i) % 3) - 1);
        }
        const Pass pass = seed % 2 == 0 ? Pass::Forward : Pass::Backward;
        Sample sample = make_sample(request, pass, Pattern::Ties, seed);
        Sample strays = sample;  // One index moves to a neighbour's cell.
        std::vector<int64_t> indices = random_indices(sample.problem, Scatter::Pooled, seed);
        const size_t last = indices.size() - 1;
        indices[last] = indices[last - (request.layout == Layout::ChannelsLast ? request.shape[1] : 1)];
        strays.saved = pack_indices(sample.problem, indices);
        strays.expected = reference_unpool(sample.problem, pass, sample.source, indices);
        ASSERT_EQ(
            Verifier({sample, strays}, pass).check(make_context(1, all_targets[0]), make_context(3, host_target())), "")
            << describe_request(request);
    }
}

// Overlapping windows give duplicates from neighbouring rows, which different threads look at.
TEST(Unpool, TheIndicesOfOverlappingWindows) {
    for (const int64_t kernel : {3, 9}) {
        Request request{.layout = Layout::ChannelsLast,
                        .shape = {1, 8, 141, 130},
                        .kernel = {kernel},
                        .stride = {2},
                        .pad_begin = {kernel / 2},
                        .pad_end = {kernel / 2}};
        const Problem pool = resolve(request);
        const std::vector<int64_t> indices = reference_indices(pool, random_positions(pool, 1));
        request.op = Op::Unpool;
        request.shape = pool.output_shape();
        request.output_size = {141, 130};
        for (const Pass pass : {Pass::Forward, Pass::Backward}) {
            Sample sample = make_sample(request, pass, Pattern::Negative, 1);
            sample.saved = pack_indices(sample.problem, indices);
            sample.expected = reference_unpool(sample.problem, pass, sample.source, indices);
            EXPECT_EQ(Verifier({sample}, pass).check(make_context(4, host_target()), make_context(1, host_target())),
                      "");
        }
    }
}

TEST(Unpool, AnIndexOutsideItsPlaneIsNamed) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        Request request = random_request(seed, {.elements = 3000, .ops = {Op::Unpool}, .dtypes = all_dtypes});
        if (seed % 4 < 2) {
            request.output_size.assign(request.shape.begin() + 2, request.shape.end());
            request.output_size.back() *= 2;  // It has tiles.
        }
        const Problem problem = resolve(request);
        std::vector<int64_t> indices = random_indices(problem, Scatter::Pooled, seed);
        const size_t element = random_bits(seed, 0) % indices.size();
        const int64_t cells = product(problem.windows, &Window::outputs);
        const int64_t first = indices[element] / cells * cells;
        indices[element] =
            std::array{first - 1, first + cells, far_index(problem, indices[element], seed)}[random_bits(seed, 1) % 3];
        const Pass pass = seed % 2 == 0 ? Pass::Forward : Pass::Backward;
        const OperandBytes bytes = operand_bytes(problem, pass);
        const Guarded source(spoilt(bytes.source)), result(spoilt(bytes.result)), saved(pack_indices(problem, indices));
        const auto run = [&] { run_pass(plan_for(request, seed), pass, {source.bytes, result.bytes, saved.bytes}); };
        ASSERT_THAT(run, fails_with(POOLTUNE_BAD_INDEX,
                                    concat("element ", element, " of the indices is ", indices[element], ",")))
            << describe_request(request);
    }
}

void expect_conversions(const Request &request, uint64_t seed) {
    SCOPED_TRACE(describe_request(request));
    const Problem problem = resolve(request);
    const pooltune::Plan plan = plan_for(request, seed);
    const std::vector<uint32_t> positions = random_positions(problem, seed);
    std::vector<int64_t> right = reference_indices(problem, positions);
    const Guarded saved(pack_positions(problem, positions));
    const Guarded indices(spoilt(right.size() * index_bytes(problem.index_type)));
    plan.saved_to_indices({.saved = saved.bytes.data()}, indices.bytes.data());
    ASSERT_TRUE(indices.copy() == pack_indices(problem, right));

    const Guarded again(spoilt(saved.bytes.size()));
    const auto to_saved = [&] { plan.indices_to_saved({.saved = again.bytes.data()}, indices.bytes.data()); };
    to_saved();
    ASSERT_TRUE(again.copy() == saved.copy());

    const size_t element = random_bits(seed, 0) % right.size();
    right[element] = far_index(problem, right[element], seed);
    std::ranges::copy(pack_indices(problem, right), indices.bytes.begin());
    EXPECT_THAT(to_saved, fails_with(POOLTUNE_BAD_INDEX,
                                     concat("element ", element, " of the indices is ", right[element], ",")));

    std::ranges::fill(saved.bytes, std::byte{0xff});  // Garbage gives any indices, but stays inside the guards.
    plan.saved_to_indices({.saved = saved.bytes.data()}, indices.bytes.data());
}

TEST(Conversion, RandomLayersMatchTheReference) {
    for (uint64_t seed = 0; seed < 600; seed++)
        expect_conversions(random_request(seed, {.ops = {Op::Max}, .adaptive = true}), seed);
}

TEST(Conversion, LongAxesLargePlanesAndWidePositions) {
    const std::vector<Request> requests{{.shape = {2, 2500, 4, 3}, .kernel = {2}, .stride = {1}},
                                        {.shape = {2, 2, 3, 5000}, .kernel = {3}, .stride = {2}, .pad_begin = {1}},
                                        {.shape = {1, 2, 100000}, .output_size = {70001}},
                                        {.shape = {2, 70, 50, 50}, .output_size = {19, 23}},
                                        {.shape = {1, 2, 1447, 1449}, .kernel = {3}, .stride = {9}, .ceil_mode = true},
                                        {.shape = {1, 2, 3000, 3001}, .kernel = {2}, .stride = {40}},
                                        {.shape = {2, 3, 300, 300}, .global = true}};
    uint64_t seed = 0;
    for (Request request : requests) {
        for (const Layout layout : layouts) {
            request.layout = layout;
            request.indices = static_cast<Indices>(seed % 3);
            expect_conversions(request, ++seed);
        }
    }
}

TEST(Conversion, IndicesPast2To32) {
    expect_conversions({.shape = {1, 3, 70000, 70000}, .kernel = {3}, .stride = {9999}, .indices = Indices::Tensor}, 1);
    expect_conversions({.shape = {1, 2, 70000, 70000}, .kernel = {2}, .stride = {5}, .dilation = {69990}}, 2);
    expect_conversions(
        {.shape = {3, 2000, 1000, 1000}, .kernel = {2}, .stride = {998}, .indices = Indices::TensorColumnMajor}, 3);
}

TEST(Conversion, OnlyTheCellsOfAWindowAreAccepted) {
    for (uint64_t seed = 0; seed < 100; seed++) {
        const Request request =
            random_request(seed, {.elements = 100, .taps = 12, .channels = 2, .ops = {Op::Max}, .adaptive = true});
        const Problem problem = resolve(request);
        const pooltune::Plan plan = plan_for(request, seed);
        const std::vector<int64_t> right = reference_indices(problem, random_positions(problem, seed));
        const size_t element = random_bits(seed, 0) % right.size();
        std::vector<uint32_t> positions = random_positions(problem, seed);
        std::set<int64_t> cells;
        for (positions[element] = 0; positions[element] < problem.taps(); positions[element]++) {
            try {
                cells.insert(reference_indices(problem, positions)[element]);
            } catch (const std::invalid_argument &) {  // That tap is on padding.
            }
        }
        std::set<int64_t> accepted;
        std::vector<int64_t> indices = right;
        std::vector<std::byte> saved(problem.saved_bytes());
        pooltune_call call = POOLTUNE_CALL_INIT;
        call.saved = saved.data();
        for (indices[element] = -30; indices[element] < problem.input_elements() + 30; indices[element]++) {
            if (pooltune_indices_to_saved(plan.get(), &call, pack_indices(problem, indices).data()) == POOLTUNE_OK)
                accepted.insert(indices[element]);
        }
        ASSERT_EQ(accepted, cells) << describe_request(request);
    }
}

}  // namespace
}  // namespace pooltune::internal

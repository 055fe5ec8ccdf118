// The general GPU kernels against the reference. POOLTUNE_FIRST_SEED and POOLTUNE_SEEDS widen the random run.
#include <set>

#include "generators/general/gpu_list.h"
#include "measure/gpu/verify.h"
#include "runtime/context.h"
#include "runtime/executor.h"
#include "runtime/gpu/launches.h"
#include "tests/gpu/kernels/ptx.h"
#include "tests/gpu/runtime_support.h"
#include "tests/support/random_request.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;

std::vector<Pass> passes_of(const Request &request) {
    if (request.op == Op::Max) return {all_passes.begin(), all_passes.end()};
    return {Pass::Forward, Pass::Backward};
}

Request average(Request request, Divisor divisor = Divisor::Valid) {
    request.op = Op::Avg;
    request.divisor = divisor;
    return request;
}

// Few of its taps are real, so it costs little however wide it is.
Request mostly_padding(int64_t kernel) {
    return {.shape = {1, 2, 6}, .kernel = {kernel}, .stride = {1}, .pad_begin = {kernel - 3}};
}

// Between them, these run every kernel.
std::vector<Request> layers_for_all_kernels() {
    const Request small{.shape = {1, 2, 5, 6}, .kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}};
    const Request overlapping{.shape = {1, 1, 1, 2}, .kernel = {12}, .stride = {1}, .pad_begin = {11}, .pad_end = {11}};
    const auto global = [](int64_t cells) { return Request{.shape = {1, 2, cells}, .global = true}; };
    return {small,      average(small), overlapping,   average(overlapping), mostly_padding(300), mostly_padding(70000),
            global(49), global(300),    global(65540), average(global(49))};
}

class GeneralGpu : public testing::TestWithParam<Target> {
protected:
    void expect_right(const Request &request, uint64_t seed = 1) {
        for (const Pass pass : passes_of(request))
            EXPECT_EQ(verify(*gpu, context, request, pass, false, seed), "") << describe_request(request);
    }

    void expect_whole_batch_right(const Request &request) {
        for (const Pass pass : passes_of(request))
            EXPECT_EQ(verify_whole_batch(*gpu, context, request, pass), "") << describe_request(request);
    }

    // Runs as a plan would, but cuts the tensors into launches of `most` elements.
    std::string verify_in_pieces(const Request &request, Pass pass, int64_t most) {
        const Problem problem = resolve(request);
        const View view = make_view(problem);
        const PassToRun job{problem, view, pass, nullptr, false, most};
        const auto executor = GetParam() == Target::Cuda ? make_cuda_executor(job) : make_opencl_executor(shared, job);
        EXPECT_THAT(executor->describe(), HasSubstr(" launches"));
        Verifier verifier({make_sample(request, pass, Pattern::Ties, 1)}, pass);
        return verifier.check([&](const Request &, const Operands &host, bool /*repeat*/) {
            const std::array tensors{host.source, host.result, host.saved};
            std::array<DeviceBuffer, tensors.size()> buffers;
            for (size_t i = 0; i < tensors.size() && !tensors[i].empty(); i++) {
                buffers[i] = gpu->allocate(tensors[i].size());
                gpu->upload(buffers[i], 0, tensors[i]);
            }
            pooltune_call call = POOLTUNE_CALL_INIT;
            call.x = call.dy = buffers[0].get();
            call.y = call.dx = buffers[1].get();
            call.saved = buffers[2].get();
            call.stream = gpu->stream();
            executor->run(call_tensors(problem, pass, call), call);
            for (size_t i = 1; i < tensors.size() && buffers[i]; i++) gpu->download(tensors[i], buffers[i], 0);
        });
    }

    Floats run(const Request &request, Pass pass, const Floats &source, size_t results) {
        const DeviceOperands tensors{to_device(*gpu, source), to_device(*gpu, Floats(results, garbage)), nullptr};
        gpu->run(plan_pass(context, request, pass, false, GetParam()), pass, tensors);
        return to_host(*gpu, tensors.result, results);
    }

    const std::unique_ptr<Gpu> gpu = open_test_gpu(GetParam());
    const pooltune::Context context;
    Context shared{1, Target::X86_64};
};

TEST_P(GeneralGpu, EveryKernel) {
    for (const Request &request : layers_for_all_kernels())
        resolve(request).input_elements() > 1000 ? expect_whole_batch_right(request) : expect_right(request);
}

TEST_P(GeneralGpu, RandomLayers) {
    const bool cuda = GetParam() == Target::Cuda;
    const RequestLimits limits{.elements = cuda ? 600 : 4000, .taps = cuda ? 40 : 300};
    const int64_t first = from_environment("POOLTUNE_FIRST_SEED", 1);
    for (int64_t seed = first; seed < first + from_environment("POOLTUNE_SEEDS", 60) && !HasFailure(); seed++) {
        SCOPED_TRACE(testing::Message() << "seed " << seed);
        expect_right(random_request(seed, limits), seed);
    }
}

// The verifier's own samples have too few items to meet all of the ways to share out planes and form teams.
TEST_P(GeneralGpu, AnyNumberOfItemsAndChannels) {
    for (const int64_t items : {1, 2, 4, 5}) {
        for (const int64_t channels : {1, 3, 8, 32, 33, 70}) {
            const std::vector<int64_t> shape{items, channels, 3, 4};
            expect_whole_batch_right({.layout = Layout::ChannelsLast, .shape = shape, .kernel = {2}, .stride = {1}});
            expect_whole_batch_right({.layout = Layout::ChannelsLast, .shape = shape, .global = true});
        }
    }
    expect_whole_batch_right(average({.layout = Layout::ChannelsLast, .shape = {1, 9, 2000}, .global = true}));
}

TEST_P(GeneralGpu, BatchOf65536) {
    expect_whole_batch_right(average({.shape = {65536, 1, 1, 4}, .kernel = {1, 2}, .stride = {1, 2}}));
    expect_whole_batch_right(average({.shape = {65536, 1, 5}, .global = true}));
}

TEST_P(GeneralGpu, StridesAndDilationsNear31Bits) {
    constexpr int64_t far = max_extent - 7;
    for (const Request &request :
         std::vector<Request>{{.shape = {1, 2, 5}, .kernel = {2}, .stride = {2}, .dilation = {far}, .pad_begin = {far}},
                              {.shape = {1, 2, 5}, .kernel = {2}, .stride = {1}, .dilation = {far}, .pad_end = {far}},
                              {.shape = {1, 2, 5},
                              .kernel = {2},
                              .stride = {far / 2},
                              .dilation = {far / 2},
                              .pad_begin = {far / 2},
                              .pad_end = {far / 2}},
                              {.shape = {1, 2, 5, 3}, .kernel = {2}, .stride = {max_extent, 1}}}) {
        expect_right(request);
        expect_right(average(request, Divisor::Padded));
    }
}

// What 2^30 elements are to a real tensor, these limits are to a small one: it is cut by items, and then along each
// axis down to the channels.
TEST_P(GeneralGpu, TensorsTooLargeForOneLaunch) {
    const Request sliding{
        .layout = Layout::ChannelsLast, .shape = {3, 5, 4, 3, 4}, .kernel = {2}, .stride = {1}, .pad_begin = {1}};
    const Request global{.layout = Layout::ChannelsLast, .shape = {3, 5, 7}, .global = true};
    const Request wide{.layout = Layout::ChannelsLast, .shape = {2, 70, 3}, .kernel = {2}, .stride = {1}};
    const std::vector<std::pair<Request, int64_t>> cases{{sliding, 500}, {sliding, 190}, {sliding, 45}, {sliding, 15},
                                                         {sliding, 4},   {global, 70},   {global, 10},  {global, 3},
                                                         {wide, 70},     {wide, 36}};
    for (const auto &[layer, most] : cases) {
        for (const Request &request : {layer, average(layer)}) {
            for (const Pass pass : passes_of(request))
                EXPECT_EQ(verify_in_pieces(request, pass, most), "") << describe_request(request) << " by " << most;
        }
    }
}

// Equal terms make a plain sum drift, because each addition rounds the same way.
TEST_P(GeneralGpu, LongSumsStayAccurate) {
    constexpr int64_t terms = 1 << 14;
    const Floats tenths(terms, 0.1f);
    const Request wide = average({.shape = {1, 1, terms}, .kernel = {terms - 1}, .stride = {1}});
    EXPECT_THAT(run(wide, Pass::Forward, tenths, 2), Each(FloatNear(0.1f, 1e-6f)));
    const Request crowded = average(
        {.shape = {1, 1, 1}, .kernel = {terms}, .stride = {1}, .pad_begin = {terms - 1}, .pad_end = {terms - 1}});
    EXPECT_THAT(run(crowded, Pass::Backward, tenths, 1), Each(FloatNear(0.1f * terms, 1e-6f * terms)));
}

INSTANTIATE_TEST_SUITE_P(, GeneralGpu, testing::ValuesIn(gpu_targets),
                         [](const auto &target) { return std::string(name(target.param)); });

using GeneralCuda = OnGpu<Target::Cuda>;

// The stand-in spaces its allocations evenly and far apart, so four small ones can be the only rows that the windows
// of two huge planes touch.
TEST_F(GeneralCuda, OneWindowSpansMoreThan32Bits) {
    y = to_device(*gpu, untouched);
    const std::array rows{to_device(*gpu, {1, 2}), to_device(*gpu, {4, 3}), to_device(*gpu, {5, 8}),
                          to_device(*gpu, {7, 6})};
    constexpr int64_t width = int64_t{1} << 30;
    const auto at = [&](int row) { return reinterpret_cast<int64_t>(rows[row].get()) / int64_t{sizeof(float)}; };
    const int64_t apart = (at(1) - at(0)) / width;
    ASSERT_GT(apart, 4);
    ASSERT_EQ(at(3), at(0) + 3 * apart * width);
    const Request layer{
        .shape = {2, 1, 2 * apart, width}, .kernel = {2}, .stride = {apart, width}, .dilation = {apart, 1}};
    gpu->run(plan_pass(context, layer, Pass::Forward, false, Target::Cuda), Pass::Forward, {rows[0], y, nullptr});
    EXPECT_THAT(result(), ElementsAre(4, 8, garbage, garbage));
}

// The kernels count on Halide to turn a condition into a loop's bound.
TEST_F(GeneralCuda, LoopsSkipPaddingAndOutputsOutOfReach) {
    const auto instructions = [&](const Request &request, Pass pass) {
        stand_in().reset();
        EXPECT_EQ(verify_whole_batch(*gpu, context, request, pass), "");
        return stand_in().counters().instructions;
    };
    for (const Request &kind : {Request{}, average({})}) {
        for (const Pass pass : passes_of(kind)) {
            const auto layer = [&](int64_t kernel) {
                return kind.op == Op::Avg ? average(mostly_padding(kernel)) : mostly_padding(kernel);
            };
            EXPECT_EQ(instructions(layer(60000), pass), instructions(layer(300), pass)) << name(pass);
        }
    }
}

TEST(GeneralPtx, AssemblesWithNoSpillsAndKeepsDenormals) {
    std::set<std::string> kernels;
    for (const Request &request : layers_for_all_kernels()) {
        for (const Pass pass : passes_of(request))
            kernels.insert(general_gpu_kernel(make_view(resolve(request)), pass, Target::Cuda).code);
    }
    EXPECT_EQ(kernels.size(), general::gpu_variants.size()) << "layers_for_all_kernels() has to run each of them";
    for (const std::string &ptx : kernels) EXPECT_EQ(forbidden_instruction(ptx), "");
    if (!has_ptxas()) GTEST_SKIP() << "there is no ptxas in PATH to assemble the kernels";
    for (const std::string &ptx : kernels) EXPECT_EQ(assembly_trouble(ptx), "");
}

}  // namespace
}  // namespace pooltune::internal

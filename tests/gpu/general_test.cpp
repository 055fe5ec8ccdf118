// The general GPU kernels against the reference. POOLTUNE_FIRST_SEED and POOLTUNE_SEEDS widen the random run.
#include <map>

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
    return resolve(request).kernel_passes();
}

template <class Value>
Request with(Value Request::*field, const std::type_identity_t<Value> &value, Request request) {
    request.*field = value;
    return request;
}

Request lp(Request request, double p) {
    request.op = Op::Lp;
    request.p = p;
    return request;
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

// Between them, these run every kernel that pools, and every width of positions.
std::vector<Request> layers_for_all_kernels() {
    const Request small{.shape = {1, 2, 5, 6}, .kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}};
    const Request global{.shape = {1, 2, 49}, .global = true};
    std::vector<Request> all{mostly_padding(300), mostly_padding(70000), with(&Request::ties, Ties::Split, global)};
    all.push_back(with(&Request::dtype, DataType::F64, all.back()));
    for (const Request &layer : {small, global}) {
        for (const Request &request : {layer, average(layer), lp(layer, 2.5)})
            all.insert(all.end(), {request, with(&Request::dtype, DataType::F64, request)});
        all.push_back(with(&Request::dtype, DataType::I8, average(layer)));
    }
    return all;
}

// With the marks filled in.
std::vector<std::string> general_code(const Request &request, Pass pass, Target target) {
    const Problem problem = resolve(request);
    const GpuKernel kernel = gpu_kernels({problem, make_view(problem, pass), pass, nullptr, false}, target)[0];
    std::vector<std::string> texts(kernel.codes.size());
    std::ranges::transform(kernel.codes, texts.begin(), &GpuCode::text);
    return texts;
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
        const View view = make_view(problem, pass);
        const PassToRun job{problem, view, pass, nullptr, false, most};
        const auto executor = GetParam() == Target::Cuda ? make_cuda_executor(job) : make_opencl_executor(shared, job);
        EXPECT_THAT(executor->describe(), HasSubstr(" launches"));
        Verifier verifier({make_sample(request, pass, Pattern::Ties, 1)}, pass);
        return verifier.check([&](const Request &, const Operands &host, bool /*repeat*/) {
            const std::array tensors{host.source, host.result, host.saved, host.x, host.y};
            std::array<DeviceBuffer, tensors.size()> buffers;
            CallTensors regions;
            for (size_t i = 0; i < tensors.size(); i++) {
                if (tensors[i].empty()) continue;
                buffers[i] = gpu->allocate(tensors[i].size());
                gpu->upload(buffers[i], 0, tensors[i]);
                regions[i] = {"a tensor", buffers[i].get(), std::ssize(tensors[i])};
            }
            pooltune_call call = POOLTUNE_CALL_INIT;
            call.stream = gpu->stream();
            executor->run(regions, call);
            for (size_t i = 0; i < tensors.size(); i++) {
                if (buffers[i]) gpu->download(tensors[i], buffers[i], 0);
            }
        });
    }

    template <class T>
    std::vector<T> run(const Request &request, Pass pass, const std::vector<T> &source, size_t results) {
        const DeviceOperands tensors{to_device(*gpu, source), to_device(*gpu, std::vector<T>(results, 123)), nullptr};
        gpu->run(plan_pass(context, request, pass, false, GetParam()), pass, tensors);
        return to_host<T>(*gpu, tensors.result, results);
    }

    const std::unique_ptr<Gpu> gpu = open_test_gpu(GetParam());
    const pooltune::Context context;
    Context shared{1, Target::X86_64};
};

TEST_P(GeneralGpu, EveryKernel) {
    for (const Request &request : layers_for_all_kernels()) expect_right(request);
}

TEST_P(GeneralGpu, RandomLayers) {
    const bool cuda = GetParam() == Target::Cuda;
    const RequestLimits limits{.elements = cuda ? 600 : 4000,
                               .taps = cuda ? 40 : 300,
                               .ops = pooling_ops,
                               .dtypes = all_dtypes,
                               .ties = all_ties,
                               .adaptive = true};
    const int usually = cuda ? 80 : 10;  // PoCL builds a kernel for nearly each.
    const int64_t first = from_environment("POOLTUNE_FIRST_SEED", 1);
    for (int64_t seed = first; seed < first + from_environment("POOLTUNE_SEEDS", usually) && !HasFailure(); seed++) {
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

TEST_P(GeneralGpu, TeamsShareLargeWindows) {
    const Request dilated{.layout = last, .shape = {1, 3, 19, 11}, .kernel = {8}, .stride = {3}, .dilation = {2, 1}};
    const Request adaptive{.dtype = DataType::BF16, .shape = {1, 2, 7, 11, 14}, .output_size = {2, 3, 3}};
    for (const Request &request : {dilated, adaptive, average(adaptive, Divisor::Unstated)}) {
        EXPECT_THAT(plan_pass(context, request, Pass::Forward, false, GetParam()).explain(), HasSubstr("teams of"));
        expect_whole_batch_right(request);
    }
    expect_whole_batch_right({.shape = {1, 2, 65540}, .global = true});
}

TEST_P(GeneralGpu, AdaptiveBoundsPast32Bits) {
    expect_whole_batch_right({.shape = {1, 1, 70001}, .output_size = {65537}});
}

TEST_P(GeneralGpu, HalvesAreSummedInF32) {
    using Halves = std::vector<uint16_t>;
    constexpr uint16_t half = 0x3800, one = 0x3c00, four_thousand_and_96 = 0x6c00;
    const Request mean{.op = Op::Avg, .dtype = DataType::F16, .shape = {1, 1, 255, 255}, .global = true};
    EXPECT_THAT(run(mean, Pass::Forward, Halves(65025, half), 1), ElementsAre(half));
    const Request spread{.op = Op::Avg, .dtype = DataType::F16, .shape = {1, 1, 1, 1}, .output_size = {64}};
    EXPECT_THAT(run(spread, Pass::Backward, Halves(4096, one), 1), ElementsAre(four_thousand_and_96));
    const Request huge{.op = Op::Avg,
                       .dtype = DataType::F16,
                       .shape = {1, 1, 16401},
                       .kernel = {16400},
                       .stride = {1},
                       .divisor = Divisor::Number,
                       .divisor_number = 163191};
    EXPECT_EQ(run(huge, Pass::Backward, Halves(2, one), 16401)[1], 206);  // 2 / 163191 is that many denormals.
}

TEST_P(GeneralGpu, IntegerAveragesRoundHalfToEvenAndSaturate) {
    using Bytes8 = std::vector<int8_t>;
    const Request pairs{.op = Op::Avg, .dtype = DataType::I8, .shape = {1, 1, 12}, .kernel = {2}, .stride = {2}};
    EXPECT_THAT(run(pairs, Pass::Forward, Bytes8{0, 1, 1, 2, 2, 3, -1, 0, -2, -1, -3, -2}, 6),
                ElementsAre(0, 2, 2, 0, -2, -2));
    Request plane{.op = Op::Avg, .dtype = DataType::I8, .shape = {1, 1, 17, 17}, .global = true};
    EXPECT_THAT(run(plane, Pass::Forward, Bytes8(289, 127), 1), ElementsAre(127));
    plane.divisor = Divisor::Number;
    plane.divisor_number = 1;
    plane.zero_point = 127;
    EXPECT_THAT(run(plane, Pass::Forward, Bytes8(289, -128), 1), ElementsAre(-128));
    plane.divisor_number = max_extent;
    EXPECT_THAT(run(plane, Pass::Forward, Bytes8(289, -128), 1), ElementsAre(127));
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
    const Request vectors{.layout = last, .shape = {2, 8, 5, 3}, .output_size = {3, 2}};
    const Request unpool{
        .op = Op::Unpool, .layout = last, .shape = {5, 4, 3}, .output_size = {5}, .indices = Indices::Tensor};
    const std::vector<std::pair<Request, int64_t>> cases{
        {sliding, 500}, {sliding, 190}, {sliding, 45}, {sliding, 15}, {sliding, 4}, {global, 70}, {global, 10},
        {global, 3},    {wide, 70},     {wide, 36},    {vectors, 20}, {vectors, 6}, {unpool, 45}};
    for (const auto &[layer, most] : cases) {
        for (const Request &request : {layer, layer.output_size.empty() ? average(layer) : layer}) {
            for (const Pass pass : passes_of(request))
                EXPECT_EQ(verify_in_pieces(request, pass, most), "") << describe_request(request) << " by " << most;
        }
    }
}

// Equal terms make a plain sum drift, because each addition rounds the same way.
TEST_P(GeneralGpu, LongSumsStayAccurate) {
    constexpr int64_t terms = 1 << 14;
    const Floats tenths(terms, 0.1f);
    const Request wide = average({.shape = {1, 1, terms}, .kernel = {terms}, .stride = {1}, .pad_end = {1}});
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

TEST_F(GeneralCuda, LoopsSkipPaddingAndOutputsOutOfReach) {
    const auto instructions = [&](const Request &request, Pass pass) {
        stand_in().reset();
        EXPECT_EQ(verify_whole_batch(*gpu, context, request, pass), "");
        return stand_in().counters().instructions;
    };
    for (const Request &kind : {mostly_padding(3), average(mostly_padding(3))}) {
        for (const Pass pass : passes_of(kind)) {
            const auto layer = [&](int64_t kernel) {
                return kind.op == Op::Avg ? average(mostly_padding(kernel)) : mostly_padding(kernel);
            };
            EXPECT_EQ(instructions(layer(60000), pass), instructions(layer(300), pass)) << name(pass);
        }
    }
}

TEST_F(GeneralCuda, ChannelsMoveAsVectorsWhereTheyAreAligned) {
    const Request layer{.dtype = DataType::F16, .layout = last, .shape = {1, 8, 4}, .kernel = {2}, .stride = {2}};
    EXPECT_THAT(plan_pass(context, layer, Pass::Forward, false, Target::Cuda).explain(),
                HasSubstr("(a vector of 4 channels per thread) in 1 launch, or the general kernel for tensors not "
                          "aligned to 8 bytes"));
}

TEST(GeneralOpenCl, NeedsNoExtensionButForF64) {
    for (const Request &request : layers_for_all_kernels()) {
        for (const Pass pass : passes_of(request)) {
            const std::string code = general_code(request, pass, Target::OpenCl)[0];
            EXPECT_EQ(code.find("EXTENSION") != std::string::npos, request.dtype == DataType::F64)
                << describe_request(request);
        }
    }
}

TEST(GeneralPtx, AssemblesWithNoSpillsAndKeepsDenormals) {
    std::map<const char *, std::string> kernels;  // One filling of each.
    const auto add = [&](const std::vector<GpuKernel> &options) {
        for (const GpuCode &code : options[0].codes) kernels.emplace(code.marked, code.text());
    };
    std::vector<Request> layers = layers_for_all_kernels();
    layers.push_back({.op = Op::Unpool, .shape = {1, 1, 2}, .output_size = {4}});
    for (const Request &request : layers) {
        const Problem problem = resolve(request);
        for (const Pass pass : passes_of(request))
            add(gpu_kernels({problem, make_view(problem, pass), pass, nullptr, false}, Target::Cuda));
    }
    for (const Conversion conversion : {Conversion::ToIndices, Conversion::ToSaved})
        add(gpu_kernels(ConversionToRun{resolve(layers[0]), conversion}, Target::Cuda));
    EXPECT_EQ(kernels.size(), general::gpu_variants.size()) << "layers_for_all_kernels() has to run each of them";
    for (const auto &[marked, ptx] : kernels) EXPECT_EQ(forbidden_instruction(ptx), "");
    if (!has_ptxas()) GTEST_SKIP() << "there is no ptxas in PATH to assemble the kernels";
    for (const auto &[marked, ptx] : kernels) EXPECT_EQ(assembly_trouble(ptx), "");
}

}  // namespace
}  // namespace pooltune::internal

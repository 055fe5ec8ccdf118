// Against the reference: layers on which other libraries went wrong, random ones, and a pack's candidates.
#include <gtest/gtest.h>

#include "measure/gpu/verify.h"
#include "problem/view.h"
#include "runtime/failure.h"
#include "tests/gpu/check/settings.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

using List = std::vector<int64_t>;

// How many items the verifier's largest sample has, if they are small.
constexpr int64_t sample_items = 37;
// Above this, the special values and the second layout cost more time than they are worth.
constexpr int64_t large_elements = 1 << 22;

struct Case {
    const char *name;
    Request request;
};

void PrintTo(const Case &known, std::ostream *out) {
    *out << describe_request(known.request);
}

Request max(const List &shape, const List &kernel, const List &stride, const List &pad = {},
            const List &dilation = {}) {
    return {.shape = shape, .kernel = kernel, .stride = stride, .dilation = dilation, .pad_begin = pad, .pad_end = pad};
}

Request avg(const List &shape, const List &kernel, const List &stride, const List &pad = {}) {
    Request request = max(shape, kernel, stride, pad);
    request.op = Op::Avg;
    request.divisor = Divisor::Valid;
    return request;
}

template <class Value>
Request with(Value Request::*field, const std::type_identity_t<Value> &value, Request request) {
    request.*field = value;
    return request;
}

Request ceil(const Request &request) {
    return with(&Request::ceil_mode, true, request);
}

Request padded(const Request &request) {
    return with(&Request::divisor, Divisor::Padded, request);
}

Request last(const Request &request) {
    return with(&Request::layout, Layout::ChannelsLast, request);
}

Request typed(DataType dtype, const Request &request) {
    return with(&Request::dtype, dtype, request);
}

Request sized(Op op, const List &shape, const List &output_size) {
    return {.op = op, .shape = shape, .output_size = output_size};
}

Request lp(double p, const Request &request) {
    return with(&Request::p, p, with(&Request::op, Op::Lp, request));
}

std::vector<Case> known_cases() {
    return {
        {"EmptyBatch", max({0, 1, 4, 4}, {2}, {1})},
        {"CeilWindowPastTheInput", ceil(max({1, 1, 6, 7}, {1}, {2}))},
        {"EmptyCeilWindow", ceil(avg({1, 16, 4, 4}, {1, 2}, {2}, {0, 1}))},
        {"WindowStartingInTheEndPad", ceil(max({1, 2, 3, 6, 5}, {3}, {3}, {1}))},
        {"ExtraCeilWindow", ceil(max({1, 30, 15, 20}, {3}, {5, 6}))},
        {"OneCeilWindow", padded(ceil(avg({1, 3, 2, 2}, {3}, {3}, {1})))},
        {"DilatedSame", with(&Request::padding, Padding::Same, max({1, 1, 5, 7}, {3}, {2}, {}, {2}))},
        {"DilatedPad", max({1, 1, 8, 8}, {3}, {1}, {2}, {2})},
        {"OverhangIsNotPadding", padded(ceil(avg({1, 1, 4, 4}, {3}, {2}, {1})))},
        {"EndPadOnly", with(&Request::pad_end, {3}, padded(ceil(avg({1, 1, 9}, {7}, {3}))))},
        {"ClippedWindow", ceil(avg({1, 1, 5}, {4}, {3}))},
        {"DilatedStartBeforeTheInput", max({1, 1, 9}, {2}, {1}, {1}, {2})},
        {"PaddingIsNotZero", max({1, 1, 2, 2}, {2}, {2}, {1})},
        {"NanIn3D", max({1, 1, 4, 4, 4}, {2}, {2})},
        {"GlobalMaxInTheFirstCell", {.shape = {1, 1, 4}, .global = true}},
        {"BackwardAlone", max({2, 3, 8, 8}, {2}, {2})},
        {"OverlappingBackward", max({1, 1, 5, 5}, {3}, {2})},
        {"KernelEqualsInput", max({4, 32, 32, 32}, {32}, {32})},
        {"Overlapping3DMax", max({1, 8, 16, 16, 16}, {3}, {2}, {1})},
        {"Overlapping3DAvg", avg({1, 8, 16, 16, 16}, {3}, {2}, {1})},
        {"GlobalTiesAll", {.shape = {2, 4, 30}, .global = true, .ties = Ties::All}},
        {"GlobalTiesSplit", {.shape = {2, 4, 30}, .global = true, .ties = Ties::Split}},
        {"OverlappingTiesSplit", with(&Request::ties, Ties::Split, max({1, 4, 5, 5}, {3}, {2}, {1}))},
        {"UnevenAdaptive", sized(Op::Avg, {1, 1, 10}, {3})},
        {"AdaptiveMax", sized(Op::Max, {2, 3, 6, 7}, {2, 2})},
        {"AdaptiveHalfGradient", typed(DataType::F16, sized(Op::Avg, {1, 1, 1, 1}, {64}))},
        {"LongAdaptive", sized(Op::Max, {1, 256, 1, 5000}, {1, 256})},
        {"Int8Positions", typed(DataType::I8, max({1, 2, 12, 12}, {2}, {2}))},
        {"Int8Average", typed(DataType::I8, avg({1, 1, 17, 17}, {17}, {1}))},
        {"Uint8ZeroPoint", with(&Request::zero_point, 128, typed(DataType::U8, avg({1, 4, 5, 5}, {3}, {2}, {1})))},
        {"Bfloat16", typed(DataType::BF16, avg({1, 4, 5, 5}, {3}, {1}, {1}))},
        {"Lp1", lp(1, max({1, 1, 4}, {2}, {2}))},
        {"Lp2", lp(2, max({1, 4, 6, 5}, {3}, {2}))},
        {"Lp3InF64", typed(DataType::F64, lp(3, max({1, 1, 9}, {2}, {1})))},
        {"Unpool", sized(Op::Unpool, {1, 4, 2, 2}, {5})},
        {"UnpoolSegNet", with(&Request::indices, Indices::Tensor, sized(Op::Unpool, {2, 64, 180, 240}, {360, 480}))},
        {"HalfLongSum", typed(DataType::F16, avg({1, 3, 255, 255}, {255}, {1}))},
        {"HalfHugeWindow", typed(DataType::F16, avg({1, 4, 1, 410, 400}, {1, 409, 399}, {1}))},
        {"LongSum", avg({1, 3, 255, 255}, {255}, {1})},
        {"HugeWindow", avg({1, 4, 1, 410, 400}, {1, 409, 399}, {1})},
        {"FourBytePositions", max({1, 1, 317, 317}, {317}, {1})},
        {"Batch65536", avg({65536, 1, 1, 512}, {1, 2}, {1, 2})},
        {"Batch65536ChannelsLast", last(max({65536, 3, 4, 4}, {2}, {2}))},
        {"VeryTall", last(max({1, 1, 16777217, 2}, {1}, {1}))},
        {"Channels257", typed(DataType::F16, last(max({200, 257, 28, 28}, {2}, {2})))},
        {"Channels512", typed(DataType::F16, last(max({200, 512, 28, 28}, {2}, {2})))},
        {"LongGlobal", {.shape = {1, 1, (1 << 24) + 1}, .global = true}},
        {"HugePlane", max({1, 1, 8191, 8193}, {3}, {2}, {1})},
        {"Past31BitsMax", max({190, 64, 64, 2933}, {2}, {2})},
        {"Past31Bits3D", typed(DataType::F16, max({70, 32, 100, 100, 100}, {5}, {5}))},
        {"Past31BitsUnpool", typed(DataType::F16, sized(Op::Unpool, {200, 64, 180, 240}, {360, 480}))},
        {"Past31BitsAvg", last(avg({1024, 64, 228, 228}, {2}, {2}))},
    };
}

void check_pass(const pooltune::Context &context, const Request &request, Pass pass) {
    Gpu &gpu = *check_settings.gpu;
    EXPECT_EQ(verify_whole_batch(gpu, context, request, pass), "") << describe_request(request);
    const Problem problem = resolve(request);
    if (problem.input_elements() > large_elements) return;
    if (make_view(problem).item_inputs() * sample_items > std::min(check_settings.max_elements, large_elements)) return;
    EXPECT_EQ(verify(gpu, context, request, pass), "") << describe_request(request);
}

void check_layer(const Request &request) {
    const Problem problem = resolve(request);
    const bool large = problem.input_elements() > large_elements;
    for (const Pass pass : problem.kernel_passes()) {
        if (large && request.op == Op::Max && pass == Pass::Forward) continue;  // Training does all that it does.
        check_pass(*check_settings.context, request, pass);
    }
    if (request.op != Op::Max || large || problem.output_elements() == 0) return;
    EXPECT_EQ(verify_conversions(*check_settings.gpu, *check_settings.context, request), "")
        << describe_request(request);
}

void unless_too_large(const Request &request, const std::function<void()> &check) {
    if (resolve(request).input_elements() > check_settings.max_elements) GTEST_SKIP() << "it is over the size limit";
    try {
        check();
    } catch (const Failure &failure) {
        if (failure.status() != POOLTUNE_OUT_OF_MEMORY) throw;
        GTEST_SKIP() << "it does not fit on this device: " << failure.what();
    }
}

class KnownLayer : public testing::TestWithParam<Case> {};

TEST_P(KnownLayer, MatchesTheReference) {
    const Request &request = GetParam().request;
    unless_too_large(request, [&] {
        check_layer(request);
        const Problem problem = resolve(request);
        if (problem.input_elements() <= large_elements && problem.channels > 1) check_layer(last(request));
    });
}

INSTANTIATE_TEST_SUITE_P(, KnownLayer, testing::ValuesIn(known_cases()),
                         [](const auto &known) { return known.param.name; });

TEST(RandomLayers, MatchTheReference) {
    const RequestLimits limits{
        .elements = std::clamp<int64_t>(check_settings.max_elements / 4, 64, RequestLimits{}.elements),
        .ops = all_ops,
        .dtypes = all_dtypes,
        .ties = all_ties,
        .adaptive = true};
    for (int64_t seed = 1; seed <= check_settings.random_layers && !HasFailure(); seed++)
        check_layer(random_request(seed, limits));
}

class PackedKernelTest : public testing::Test {
public:
    explicit PackedKernelTest(const PackedKernel &kernel) : kernel_(kernel) {}

    void TestBody() override {
        const Request &request = kernel_.task.workload.request;
        const KernelSpec &spec = kernel_.task.spec;
        unless_too_large(request, [&] {
            for (const fs::path &library : kernel_.libraries) {
                pooltune::Context context({.threads = 1});
                context.load(library);
                const pooltune::Plan plan = plan_pass(context, request, spec.pass, true, spec.target);
                SCOPED_TRACE(plan.explain());
                check_pass(context, request, spec.pass);
            }
        });
    }

private:
    const PackedKernel &kernel_;
};

}  // namespace

void register_packed_kernels(const std::vector<PackedKernel> &kernels) {
    for (const PackedKernel &kernel : kernels) {
        std::string label = kernel.task.label();
        const auto is_special = [](unsigned char c) { return std::isalnum(c) == 0; };  // In a --gtest_filter.
        std::replace_if(label.begin(), label.end(), is_special, '_');
        testing::RegisterTest("PackedKernel", label.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                              [&kernel]() -> testing::Test * { return new PackedKernelTest(kernel); });
    }
}

}  // namespace pooltune::internal

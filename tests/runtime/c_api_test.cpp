#include <cstring>

#include "problem/target.h"
#include "tests/runtime/pooling.h"

namespace pooltune {
namespace {

using testing::HasSubstr;

void expect_failure(pooltune_status status, const std::string &message,
                    pooltune_status expected = POOLTUNE_INVALID_ARGUMENT) {
    EXPECT_EQ(status, expected) << message;
    EXPECT_THAT(pooltune_last_error(), HasSubstr(message));
}

pooltune_problem pairs_of_four() {
    pooltune_problem problem = POOLTUNE_PROBLEM_INIT;
    problem.rank = 1;
    problem.shape[0] = problem.shape[1] = 1;
    problem.shape[2] = 4;
    problem.kernel[0] = problem.stride[0] = 2;
    return problem;
}

template <class Field>
pooltune_status plan_with(Field pooltune_problem::*field, std::type_identity_t<Field> value) {
    pooltune_problem problem = pairs_of_four();
    problem.*field = value;
    auto *plan = reinterpret_cast<pooltune_plan *>(&problem);
    const pooltune_status status = pooltune_plan_create(Context().get(), &problem, &plan);
    EXPECT_EQ(plan, nullptr);
    return status;
}

TEST(CApi, APlanOutlivesItsContext) {
    pooltune_context *context = nullptr;
    ASSERT_EQ(pooltune_context_create(nullptr, &context), POOLTUNE_OK);
    EXPECT_GE(pooltune_context_threads(context), 1);
    const pooltune_problem problem = pairs_of_four();
    pooltune_plan *plan = nullptr;
    ASSERT_EQ(pooltune_plan_create(context, &problem, &plan), POOLTUNE_OK);
    pooltune_context_destroy(context);

    std::array<int64_t, 5> shape{};
    EXPECT_EQ(pooltune_plan_output_shape(plan, shape.data()), 3);
    EXPECT_THAT(shape, testing::ElementsAre(1, 1, 2, 0, 0));
    EXPECT_EQ(pooltune_plan_saved_bytes(plan), 2);
    const Floats x{1, 4, 3, 2};
    Floats y(2);
    pooltune_call call = POOLTUNE_CALL_INIT;
    call.x = x.data();
    call.y = y.data();
    EXPECT_EQ(pooltune_forward(plan, &call), POOLTUNE_OK);
    EXPECT_THAT(y, testing::ElementsAre(4, 3));
    pooltune_plan_destroy(plan);
}

TEST(CApi, NullsAreErrorsNotCrashes) {
    const Context context;
    const pooltune_problem problem = pairs_of_four();
    const pooltune_call call = POOLTUNE_CALL_INIT;
    pooltune_plan *made = nullptr;
    expect_failure(pooltune_context_create(nullptr, nullptr), "context is null");
    expect_failure(pooltune_context_add(context.get(), nullptr), "kernels is null");
    expect_failure(pooltune_context_load(context.get(), nullptr), "path is null");
    expect_failure(pooltune_plan_create(nullptr, &problem, &made), "context is null");
    expect_failure(pooltune_plan_create(context.get(), nullptr, &made), "problem is null");
    expect_failure(pooltune_plan_create(context.get(), &problem, nullptr), "plan is null");
    expect_failure(pooltune_backward(nullptr, &call), "plan is null");
    const Plan pool = plan({.shape = {1, 1, 4}, .window = Window::Global});
    expect_failure(pooltune_forward(pool.get(), nullptr), "call is null");
    EXPECT_EQ(pooltune_plan_output_shape(pool.get(), nullptr), 0);
    EXPECT_EQ(pooltune_plan_output_shape(nullptr, nullptr), 0);
    EXPECT_EQ(pooltune_plan_saved_bytes(nullptr), 0);
    EXPECT_EQ(pooltune_plan_workspace_bytes(nullptr), 0);
    EXPECT_EQ(pooltune_plan_is_tuned(nullptr, POOLTUNE_PASS_FORWARD), 0);
    EXPECT_STREQ(pooltune_plan_explain(nullptr), "");
    pooltune_plan_destroy(nullptr);
    pooltune_context_destroy(nullptr);
}

TEST(CApi, BadOptions) {
    EXPECT_THAT([] { Context({.threads = -1}); }, fails_with(POOLTUNE_INVALID_ARGUMENT, "threads is -1"));
    EXPECT_THAT([] { Context({.threads = 257}); }, fails_with(POOLTUNE_INVALID_ARGUMENT, "to 256"));
    EXPECT_THAT([] { Context({.max_target = "avx2"}); },
                fails_with(POOLTUNE_INVALID_ARGUMENT,
                           "'avx2', but it must be one of " + std::string(name(internal::all_targets.front()))));
}

TEST(CApi, BadProblemFields) {
    expect_failure(plan_with(&pooltune_problem::size, 0), "problem->size is 0");
    expect_failure(plan_with(&pooltune_problem::op, 4), "op is 4");
    expect_failure(plan_with(&pooltune_problem::dtype, -1), "dtype is -1");
    expect_failure(plan_with(&pooltune_problem::layout, 2), "layout is 2");
    expect_failure(plan_with(&pooltune_problem::device, 9), "device is 9");
    expect_failure(plan_with(&pooltune_problem::window, 9), "window is 9");
    expect_failure(plan_with(&pooltune_problem::padding, 3), "padding is 3");
    expect_failure(plan_with(&pooltune_problem::divisor, 5), "divisor is 5");
    expect_failure(plan_with(&pooltune_problem::ties, 3), "ties is 3");
    expect_failure(plan_with(&pooltune_problem::indices, 3), "indices is 3");
    expect_failure(plan_with(&pooltune_problem::index_type, 2), "index_type is 2");
    expect_failure(plan_with(&pooltune_problem::passes, 64), "passes is 64");
    expect_failure(plan_with(&pooltune_problem::rank, 4), "rank is 4", POOLTUNE_INVALID_PROBLEM);
    expect_failure(plan_with(&pooltune_problem::divisor_number, 2), "divisor_number is 2", POOLTUNE_INVALID_PROBLEM);
}

TEST(CApi, BadTensorsAreRefusedBeforeAnythingIsWritten) {
    const Plan pool = plan({.shape = {1, 1, 4}, .kernel = {2}, .stride = {2}});
    Floats memory = counting(8);
    float *x = memory.data();
    const auto refusal = [](const char *message) { return fails_with(POOLTUNE_INVALID_ARGUMENT, message); };
    EXPECT_THAT([&] { pool.forward({.x = x}); }, refusal("y is null"));
    EXPECT_THAT([&] { pool.forward_training({.x = x, .y = x + 4}); }, refusal("saved is null"));
    EXPECT_THAT([&] { pool.backward({.x = x, .y = x + 4}); }, refusal("dy is null"));
    EXPECT_THAT([&] { pool.backward({.x = x, .dy = x + 4}); }, refusal("dx is null"));
    EXPECT_THAT([&] { pool.forward({.x = x, .y = x + 3}); }, refusal("y (8 bytes) overlaps x (16 bytes)"));
    EXPECT_THAT([&] { pool.forward({.x = x, .y = reinterpret_cast<char *>(x) + 17}); }, refusal("y is not aligned"));
    EXPECT_EQ(memory, counting(8));
    pool.forward({.x = x, .y = x + 4});
    EXPECT_THAT(memory, testing::ElementsAre(1, 2, 3, 4, 2, 4, 7, 8));
}

TEST(CApi, APlanRunsOnlyThePassesItWasMadeFor) {
    const Plan pool = plan({.shape = {1, 1, 2}, .window = Window::Global, .passes = {Pass::Forward}});
    EXPECT_THAT(forward(pool, {1, 2}), testing::ElementsAre(2));
    EXPECT_THAT([&] { train(pool, {1, 2}); }, fails_with(POOLTUNE_INVALID_ARGUMENT, "forward_training is not among"));
}

TEST(CApi, AProblemOfTheFirstReleasesSizeTakesTheDefaults) {
    pooltune_problem problem = pairs_of_four();
    problem.size = 264;
    std::memset(reinterpret_cast<char *>(&problem) + problem.size, 0x55, sizeof problem - problem.size);
    pooltune_plan *made = nullptr;
    ASSERT_EQ(pooltune_plan_create(Context().get(), &problem, &made), POOLTUNE_OK) << pooltune_last_error();
    EXPECT_THAT(pooltune_plan_explain(made), testing::StartsWith("max f32 4>2:k2s2 inner=1 outer=1"));
    pooltune_plan_destroy(made);
    expect_failure(plan_with(&pooltune_problem::size, 272), "problem->size is 272");
}

TEST(CApi, AnOutputSizeNeedsAnAdaptiveWindow) {
    pooltune_problem problem = pairs_of_four();
    problem.output_size[0] = 3;
    pooltune_plan *made = nullptr;
    expect_failure(pooltune_plan_create(Context().get(), &problem, &made), "window must be Adaptive",
                   POOLTUNE_INVALID_PROBLEM);
}

TEST(CApi, APassThatTheProblemLacksIsRefusedWithTheReason) {
    Problem problem{.shape = {1, 1, 2}, .window = Window::Global, .ties = Ties::All};
    EXPECT_THAT(
        [&] {
            gradient(plan(problem), {1, 2}, {1});
        },
        fails_with(POOLTUNE_INVALID_ARGUMENT, "need backward_from_xy"));
    problem.dtype = DataType::U8;
    problem.passes = {Pass::Forward, Pass::BackwardFromXY};
    EXPECT_THAT([&] { plan(problem); }, fails_with(POOLTUNE_INVALID_PROBLEM, "integers have no gradient"));
    const Plan average = plan({.op = Op::Avg, .shape = {1, 1, 2}, .window = Window::Global});
    EXPECT_THAT([&] { argmax(average, Floats(2)); }, fails_with(POOLTUNE_INVALID_ARGUMENT, "only max has positions"));
}

TEST(CApi, OnlyTensorsThatAreWrittenMustLieApart) {
    const Plan pool = plan({.shape = {1, 1, 4}, .kernel = {2}, .stride = {2}});
    Floats x{1, 4, 3, 2}, y{4, 3}, dx(4);
    const auto refusal = [](const char *message) { return fails_with(POOLTUNE_INVALID_ARGUMENT, message); };
    pool.backward_from_xy({.x = x.data(), .y = y.data(), .dy = y.data(), .dx = dx.data()});
    EXPECT_THAT(dx, testing::ElementsAre(0, 4, 3, 0));
    EXPECT_THAT([&] { pool.backward_from_xy({.x = x.data(), .y = y.data(), .dy = y.data(), .dx = x.data()}); },
                refusal("x (16 bytes) overlaps dx"));
    EXPECT_THAT([&] { pool.backward_from_xy({.x = x.data(), .dy = y.data(), .dx = dx.data()}); }, refusal("y is null"));
    EXPECT_THAT([&] { pool.saved_to_indices({.saved = x.data()}, x.data()); }, refusal("overlaps saved"));
    EXPECT_THAT([&] { pool.indices_to_saved({.saved = x.data()}, nullptr); }, refusal("indices is null"));
}

TEST(CApi, AverageTrainsWithNoSavedPositions) {
    const Plan pool = plan({.op = Op::Avg, .shape = {1, 1, 2}, .window = Window::Global});
    EXPECT_EQ(pool.saved_bytes(), 0);
    EXPECT_THAT(train(pool, {1, 2}).y, testing::ElementsAre(1.5));
    EXPECT_THAT(gradient(pool, {1, 2}, {3}), testing::ElementsAre(1.5, 1.5));
    EXPECT_THAT(gradient_from_xy(pool, {1, 2}, {3}), testing::ElementsAre(1.5, 1.5));
}

TEST(CppApi, ListsMustFitTheShape) {
    EXPECT_THAT([] { plan({.shape = {4, 4}}); }, fails_with(POOLTUNE_INVALID_PROBLEM, "shape has 2 values"));
    EXPECT_THAT(
        [] {
            plan({.shape = {1, 1, 4, 4}, .kernel = {2}, .stride = {2}, .padding = {0, 0, 1, 1}});
        },
        fails_with(POOLTUNE_INVALID_PROBLEM, "padding has 4 values, but this shape needs 2"));
    EXPECT_THAT([] { plan({.shape = {1, 1, 4}, .kernel = {2}}); }, fails_with(POOLTUNE_INVALID_PROBLEM, "stride"));
}

}  // namespace
}  // namespace pooltune

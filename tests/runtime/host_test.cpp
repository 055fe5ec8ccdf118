// How the runtime behaves inside someone else's process.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <thread>

#include "measure/memory.h"
#include "runtime/affinity.h"
#include "runtime/cpu.h"
#include "tests/runtime/pooling.h"

namespace {
std::atomic<int> allocations = 0;
}

// The array forms call these.
void *operator new(size_t bytes) {
    allocations++;
    if (void *memory = std::malloc(bytes)) return memory;
    throw std::bad_alloc();
}
void operator delete(void *memory) noexcept {
    std::free(memory);
}
void operator delete(void *memory, size_t /*bytes*/) noexcept {
    std::free(memory);
}

namespace pooltune {
namespace {

int64_t running_threads() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

// Runs the tasks backwards, each on a thread of its own, and counts them.
void callers_parallel_for(void *pool, int32_t count, void (*task)(void *, int32_t), void *task_data) {
    *static_cast<int *>(pool) += count;
    std::vector<std::jthread> threads;
    for (int32_t i = count - 1; i >= 0; i--) threads.emplace_back(task, task_data, i);
}

// The layer is large enough for four threads, and so wide a window needs scratch memory on every target.
class Host : public testing::Test {
protected:
    const Problem layer{.op = Op::Avg, .shape = {2, 32, 40, 40}, .kernel = {9}, .stride = {1}};
    const Floats x = counting(size_t{2} * 32 * 40 * 40);
    const Floats expected = forward(Context({.threads = 1}).plan(layer), x);
    const Plan pool = Context({.threads = 4}).plan(layer);
};

TEST_F(Host, ThreadsStartOnFirstUse) {
    const int64_t before = running_threads();
    EXPECT_TRUE(forward(pool, x) == expected);
    EXPECT_EQ(running_threads(), before + 3);
}

TEST_F(Host, HelpersAreNotPinnedWithTheFirstCaller) {
    using internal::Affinity;
    if (Affinity().count() < 2) GTEST_SKIP() << "there is only one CPU";
    Affinity one;
    for (int cpu = 0; one.count() > 1; cpu++) one = one.without(cpu);
    std::jthread([&] {
        one.apply();
        forward(pool, x);
    }).join();
    // A helper moves once it starts. Asleep, it keeps off only the caller's CPU.
    const auto pinned = [&] {
        return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/task"), [&](const auto &task) {
            return Affinity(std::stoi(task.path().filename())) == one;
        });
    };
    for (int i = 0; i < 3000 && pinned() > 0; i++) usleep(10000);
    EXPECT_EQ(pinned(), 0);
}

TEST(AwayFrom, GivesBackItsCpuUnlessSomeoneElseHasMovedTheThread) {
    using internal::Affinity;
    const Affinity all;
    if (all.count() < 2) GTEST_SKIP() << "there is only one CPU";
    std::jthread([&] {
        const int cpu = sched_getcpu();
        {
            const internal::AwayFrom away(cpu);
            EXPECT_NE(sched_getcpu(), cpu);
        }
        EXPECT_TRUE(Affinity() == all);
        Affinity moved;
        {
            const internal::AwayFrom away(cpu);
            moved = all.without(sched_getcpu());
            moved.apply();
        }
        EXPECT_TRUE(Affinity() == moved);
    }).join();
}

TEST_F(Host, TheCallersParallelForTakesThePlaceOfOurThreads) {
    const int64_t before = running_threads();
    const auto in_turn = [](void *, int32_t count, void (*task)(void *, int32_t), void *task_data) {
        for (int32_t i = 0; i < count; i++) task(task_data, i);
    };
    EXPECT_TRUE(forward(pool, x, {.parallel_for = in_turn}) == expected);
    EXPECT_LE(running_threads(), before);
    int tasks = 0;
    EXPECT_TRUE(forward(pool, x, {.parallel_for = callers_parallel_for, .pool = &tasks}) == expected);
    EXPECT_EQ(tasks, 4);
}

TEST_F(Host, TheCallersWorkspaceIsUsedAtAnyAlignment) {
    const size_t bytes = pool.workspace_bytes();
    ASSERT_GT(bytes, 0);
    for (const size_t gap : {0, 1, 63}) {
        const internal::GuardedBuffer memory(bytes + gap);
        const std::span<std::byte> workspace = memory.against(internal::Edge::End, bytes, gap);
        std::ranges::fill(workspace, std::byte{0xff});
        EXPECT_TRUE(forward(pool, x, {.workspace = workspace.data(), .workspace_bytes = bytes}) == expected);
        EXPECT_LT(std::ranges::count(workspace, std::byte{0xff}), bytes);
    }
}

TEST_F(Host, AShortWorkspaceIsRefused) {
    std::byte workspace{};
    EXPECT_THAT([&] { forward(pool, x, {.workspace = &workspace, .workspace_bytes = 1}); },
                fails_with(POOLTUNE_INVALID_ARGUMENT, "workspace_bytes is 1, but this plan needs"));
}

TEST_F(Host, ManyThreadsShareOnePlan) {
    std::atomic<int> right = 0;
    std::vector<std::jthread> callers(6);
    for (std::jthread &caller : callers) {
        caller = std::jthread([&] {
            for (int run = 0; run < 20; run++) right += forward(pool, x) == expected ? 1 : 0;
        });
    }
    callers.clear();
    EXPECT_EQ(right, 120);
}

TEST_F(Host, AForkedChildGetsThreadsOfItsOwn) {
    std::atomic<int> runs = 0;
    const std::jthread busy([&](const std::stop_token &stop) {
        for (; !stop.stop_requested(); runs++) forward(pool, x);
    });
    while (runs == 0) std::this_thread::yield();
    for (int i = 0; i < 5; i++) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(60);
            const bool right = forward(pool, x) == expected && running_threads() == 4;
            _exit(right && forward(plan(layer), x) == expected ? 0 : 1);
        }
        int status = -1;
        waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
    }
}

TEST_F(Host, ItsFloatModeIsIgnoredAndKept) {
    const Floats denormals(x.size(), 9e-41F);
    const Floats usual = forward(Context({.threads = 1}).plan(layer), denormals);
    EXPECT_NEAR(usual[0], 9e-41, 1e-43);

    using internal::FloatMode;
    const FloatMode::Bits before = FloatMode::get();
#if defined(__x86_64__)
    constexpr unsigned denormals_are_zero = 0x40;
    const FloatMode::Bits mode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP | denormals_are_zero;
#else
    constexpr FloatMode::Bits flush_to_zero = 1 << 24, round_up = 1 << 22, mode = flush_to_zero | round_up;
#endif
    FloatMode::set(mode);
    const Floats threaded = forward(pool, denormals);  // The helpers start now, and inherit the mode.
    const Floats serial = forward(Context({.threads = 1}).plan(layer), denormals);
    const FloatMode::Bits after = FloatMode::get();
    FloatMode::set(before);
    EXPECT_TRUE(threaded == usual);
    EXPECT_TRUE(serial == usual);
    EXPECT_EQ(after & ~FloatMode::flags, mode);
}

TEST_F(Host, AFirstCallWithTemporariesAllocatesNothing) {
    const Plan norm = Context({.threads = 1})
                          .plan({.op = Op::Lp,
                                 .shape = {1, 64, 100, 100},
                                 .kernel = {3},
                                 .stride = {2},
                                 .layout = Layout::ChannelsLast,
                                 .p = 2.5});
    ASSERT_GT(norm.workspace_bytes(), size_t{1} << 20);
    const Floats image(640000, 1);
    Floats y(image.size());
    const int before = allocations;
    norm.forward({.x = image.data(), .y = y.data()});
    EXPECT_EQ(allocations, before);
}

TEST_F(Host, AnUnlistedBackwardFromXYAddsNoWorkspace) {
    const Plan max =
        Context({.threads = 1})
            .plan({.shape = {1, 64, 128, 128}, .kernel = {2}, .stride = {2}, .layout = Layout::ChannelsLast});
    ASSERT_LE(max.workspace_bytes(), size_t{400} << 10);
    const Floats ones(1 << 20, 1);
    Floats y(1 << 18, 1), dx(ones.size());
    std::vector<std::byte> workspace(max.workspace_bytes() + 1);
    max.backward_from_xy({.x = ones.data(),
                          .y = y.data(),
                          .dy = ones.data(),
                          .dx = dx.data(),
                          .workspace = workspace.data(),
                          .workspace_bytes = workspace.size()});
    EXPECT_EQ(std::ranges::count(dx, 1), 1 << 18);
}

TEST_F(Host, AWarmedCallAllocatesNothing) {
    const int at_start = allocations;
    Floats y = forward(pool, x);
    Floats dx(x.size());
    const int before = allocations;
    ASSERT_GT(before, at_start) << "the counter is not in use";
    pool.forward({.x = x.data(), .y = y.data()});
    pool.backward({.dy = y.data(), .dx = dx.data()});
    EXPECT_EQ(allocations, before);
}

}  // namespace
}  // namespace pooltune

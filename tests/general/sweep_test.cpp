// Random layers with the windows that sweeps know, which few of random_request()'s have.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "generators/general/sweep_list.h"
#include "tests/general/check.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

constexpr int usual_seeds = 480;

Request draw_request(uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto draw = [&](int64_t least, int64_t most) {
        return least + static_cast<int64_t>(random() % (most - least + 1));
    };
    // Kernel, stride and rank.
    constexpr std::array<std::array<int, 3>, 12> windows{{{3, 1, 2},
                                                          {2, 2, 2},
                                                          {2, 2, 3},
                                                          {3, 2, 2},
                                                          {3, 2, 2},
                                                          {3, 2, 2},
                                                          {4, 4, 1},
                                                          {3, 2, 1},
                                                          {3, 2, 3},
                                                          {1, 2, 2},
                                                          {2, 2, 1},
                                                          {3, 1, 2}}};
    const auto [kernel, stride, rank] = windows[seed % windows.size()];
    Request request{.op = draw(0, 1) == 0 ? Op::Max : Op::Avg,
                    .layout = draw(0, 1) == 0 ? Layout::ChannelsFirst : Layout::ChannelsLast,
                    .ceil_mode = draw(0, 3) == 0};
    request.shape = {draw(1, 2),
                     request.layout == Layout::ChannelsFirst ? draw(1, 12) : std::max<int64_t>(draw(-8, 35), 8)};
    const bool padded = draw(0, 3) < (kernel == 3 ? 3 : 1);
    for (int64_t axis = rank - 1; axis >= 0; axis--) {
        const bool unusual = axis > 0 && draw(0, 4) == 0;
        const int64_t taps = unusual ? draw(1, 3) : kernel;
        const int64_t dilation = unusual ? draw(1, 2) : 1;
        request.shape.push_back((taps - 1) * dilation + draw(1, axis > 0 ? 12 / rank : 70));
        request.kernel.push_back(taps);
        request.stride.push_back(unusual ? draw(1, 3) : stride);
        request.dilation.push_back(dilation);
        request.pad_begin.push_back(padded && dilation == 1 ? draw(0, taps - 1) : 0);
        request.pad_end.push_back(padded && dilation == 1 ? draw(0, taps - 1) : 0);
    }
    if (request.op == Op::Avg) request.divisor = std::array{Divisor::Valid, Divisor::Padded, Divisor::Full}[draw(0, 2)];
    return request;
}

TEST(GeneralSweeps, RandomLayers) {
    const int first = from_environment("POOLTUNE_FIRST_SEED", 0);
    for (int seed = first; seed < first + from_environment("POOLTUNE_SEEDS", usual_seeds) && !HasFailure(); seed++) {
        SCOPED_TRACE(testing::Message() << "seed " << seed);
        const Request request = draw_request(seed);
        for (const Pass pass : all_passes) {
            if (kernel_pass(request.op, pass) == pass && pass != Pass::BackwardFromXY)
                expect_right(request, pass, seed);
        }
    }
}

// Plans can be made for targets that this CPU cannot run.
TEST(GeneralSweeps, RandomLayersReachEveryVariant) {
    for (const Target target : all_targets) {
        std::set<std::string> reached;
        for (int seed = 0; seed < usual_seeds; seed++) {
            const Request request = draw_request(seed);
            for (const Pass pass : all_passes) {
                const std::string form = general_kernel(request, kernel_pass(request.op, pass), target)->describe();
                if (form.starts_with("sweep")) reached.insert(form);
            }
        }
        for (const auto &variant : general::sweep_variants(target)) {
            EXPECT_TRUE(reached.contains(variant.describe())) << variant.describe() << " on " << name(target);
        }
    }
}

TEST(GeneralSweeps, WiderVectorsLoseNone) {
    if (!is_x86(host_target())) GTEST_SKIP() << "this architecture has one tier";
    for (int seed = 0; seed < usual_seeds; seed++) {
        const Request request = draw_request(seed);
        for (const Pass pass : resolve(request).kernel_passes()) {
            const auto is_swept = [&](Target target) {
                return general_kernel(request, pass, target)->describe().starts_with("sweep");
            };
            EXPECT_TRUE(is_swept(Target::X86_64_V4) || !is_swept(Target::X86_64_V3)) << "seed " << seed;
        }
    }
}

}  // namespace
}  // namespace pooltune::internal

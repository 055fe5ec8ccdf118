// One layer for each kernel that ignores NaN, and for each width of vector that it comes in.
#include "tests/support/lone_nan.h"

#include <gtest/gtest.h>

#include "tests/general/check.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

TEST(GeneralMax, NoNanGoesUnreported) {
    constexpr Layout last = Layout::ChannelsLast;
    for (const Request &request : std::vector<Request>{
             {.shape = {1, 2, 5, 15}, .kernel = {3}, .stride = {1}, .pad_begin = {1}, .pad_end = {1}},
             {.shape = {1, 2, 5, 29}, .kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}},
             {.shape = {1, 2, 4, 30}, .kernel = {2}, .stride = {2}},
             {.shape = {1, 1, 4, 4, 30}, .kernel = {2}, .stride = {2}},
             {.shape = {1, 2, 124}, .kernel = {4}, .stride = {4}},
             {.shape = {1, 2, 75}, .kernel = {5}, .stride = {2}, .pad_begin = {2}, .pad_end = {2}},
             {.shape = {1, 1, 9, 21}, .kernel = {7}, .stride = {1}, .pad_begin = {3}, .pad_end = {3}},
             {.layout = last, .shape = {1, 64, 5}, .kernel = {2}, .stride = {2}, .ceil_mode = true},
             {.layout = last, .shape = {1, 17, 5, 5}, .kernel = {5}, .stride = {1}, .pad_begin = {2}, .pad_end = {2}},
             {.layout = last, .shape = {1, 9, 21}, .kernel = {4}, .stride = {3}},
             {.layout = last, .shape = {1, 5, 21}, .kernel = {4}, .stride = {3}},
             {.layout = last, .shape = {1, 2, 21}, .kernel = {4}, .stride = {3}},
             {.shape = {1, 2, 77}, .global = true},
             {.shape = {1, 1, 301}, .global = true},
             {.layout = last, .shape = {1, 17, 35}, .global = true},
             {.layout = last, .shape = {1, 3, 131}, .global = true}}) {
        for (const Target target : all_targets) {
            if (target > host_target()) continue;
            for (const Pass pass : {Pass::Forward, Pass::ForwardTraining}) {
                EXPECT_EQ(check_lone_nans(make_context(1, target), request, pass), "")
                    << name(pass) << " of " << describe_request(request) << " on " << name(target) << ": "
                    << general_kernel(request, pass, target)->describe();
            }
        }
    }
}

}  // namespace
}  // namespace pooltune::internal

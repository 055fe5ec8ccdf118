#include <cfenv>
#include <cmath>

#include "tests/runtime/pooling.h"
#include "tests/support/marker_kernels.h"

namespace pooltune {
namespace {

constexpr int exact = 1, plain = 2;
constexpr int64_t items = 96;

// Like a real twin, it compares every cell that it is given.
int plain_marker(const pooltune_buffer *source, const pooltune_buffer *saved, const pooltune_buffer *x,
                 const pooltune_buffer *y, int32_t count, int32_t part_begin, int32_t part_end,
                 const pooltune_buffer *result, const pooltune_buffer *saved_out) {
    const auto *values = static_cast<const float *>(source->host);
    for (int32_t i = 0; i < 4 * count; i++) [[maybe_unused]] const volatile bool positive = values[i] > 0;
    return internal::fill_with_marker<plain>(source, saved, x, y, count, part_begin, part_end, result, saved_out);
}

Floats markers_for(const Floats &x) {
    pooltune_kernel kernel = internal::marker_kernel<exact>();
    kernel.without_nan = plain_marker;
    const pooltune_kernels table{POOLTUNE_KERNEL_ABI, 1, &kernel};
    Context context({.threads = 1});
    context.add(&table);
    return forward(context.plan({.shape = {items, 1, 4}, .kernel = {2}, .stride = {2}}), x);
}

TEST(NanWatch, TheTwinServesNumbersAndLeavesTheCallersFlagRaised) {
    if (!is_x86(internal::host_target())) GTEST_SKIP() << "only x86 has twins";
    std::feraiseexcept(FE_INVALID);
    EXPECT_EQ(markers_for(Floats(4 * items, INFINITY)), Floats(2 * items, plain));
    EXPECT_NE(std::fetestexcept(FE_INVALID), 0);
}

TEST(NanWatch, ANanAnywhereIsRedoneAndLeavesTheCallersFlagClear) {
    for (int64_t item = 0; item < items; item++) {
        Floats x(4 * items);
        x[4 * item] = NAN;
        std::feclearexcept(FE_INVALID);
        EXPECT_EQ(markers_for(x)[2 * item], exact) << item;
        EXPECT_EQ(std::fetestexcept(FE_INVALID), 0);
    }
}

}  // namespace
}  // namespace pooltune

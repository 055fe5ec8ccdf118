// The verifier is tried on small kernels written here, each with one of the faults that real ones have had.
#include "measure/verify.h"

#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>
#include <cstring>
#include <set>

#include "problem/view.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

using testing::HasSubstr;

enum class Fault {
    None,
    PadsWithZero,
    StartsAtLowestFinite,
    DropsNan,
    LastTieWins,
    FlushesDenormals,
    SkipsRemainder,
    RunningSum,
    DoesNotZero,
    MultipliesByMask,
    TrustsPositions
};

constexpr int length = 40;

// Its windows overlap, and are clipped at both ends.
Request layer(Op op) {
    return {.op = op,
            .shape = {2, 3, length},
            .kernel = {3},
            .stride = {1},
            .padding = Padding::Same,
            .divisor = op == Op::Avg ? Divisor::Full : Divisor::Unstated};
}

bool inside(int cell) {
    return cell >= 0 && cell < length;
}

void max_row(const float *x, float *y, std::byte *saved, Fault fault) {
    for (int o = 0; o < length; o++) {
        float best = fault == Fault::StartsAtLowestFinite ? -FLT_MAX : -INFINITY;
        int winner = o == 0 ? 1 : 0;
        for (int tap = 0; tap < 3; tap++) {
            if (!inside(o + tap - 1) && fault != Fault::PadsWithZero) continue;
            float value = inside(o + tap - 1) ? x[o + tap - 1] : 0;
            if (fault == Fault::FlushesDenormals && std::fpclassify(value) == FP_SUBNORMAL) value = 0;
            const bool first_nan = std::isnan(value) && !std::isnan(best) && fault != Fault::DropsNan;
            if (value > best || first_nan || (fault == Fault::LastTieWins && value == best)) {
                best = value;
                winner = tap;
            }
        }
        y[o] = best;
        saved[o] = static_cast<std::byte>(winner);
    }
}

void max_backward_row(const float *dy, float *dx, const std::byte *saved, Fault fault) {
    if (fault != Fault::DoesNotZero) std::fill_n(dx, length, 0.0F);
    for (int o = 0; o < length; o++) {
        const int cell = o + static_cast<int>(saved[o]) - 1;
        if (inside(cell) || fault == Fault::TrustsPositions) dx[cell] += dy[o];
        if (fault == Fault::MultipliesByMask) dx[o] += dy[o] * 0;
    }
}

void avg_row(const float *x, float *y, Fault fault) {
    const auto at = [&](int cell) { return inside(cell) ? double{x[cell]} : 0; };
    double sum = at(0);
    for (int o = 0; o < length; o++) {
        sum = fault == Fault::RunningSum ? sum + at(o + 1) - at(o - 2) : at(o - 1) + at(o) + at(o + 1);
        y[o] = static_cast<float>(sum / 3);
    }
}

void run_rows(Op op, Pass pass, Fault fault, const Operands &operands) {
    size_t rows = as_floats(operands.source).size() / length;
    if (fault == Fault::SkipsRemainder && rows > 16) rows -= rows % 16;
    for (size_t first = 0; first < rows * length; first += length) {
        const float *source = &as_floats(operands.source)[first];
        float *result = &as_floats(operands.result)[first];
        if (op == Op::Avg) {
            avg_row(source, result, fault);
        } else if (pass == Pass::Backward) {
            max_backward_row(source, result, &operands.saved[first], fault);
        } else {
            max_row(source, result, &operands.saved[first], fault);
        }
    }
}

std::string check(Op op, Pass pass, Fault fault) {
    return Verifier(layer(op), pass).check([&](const Request &, const Operands &operands, bool) {
        run_rows(op, pass, fault, operands);
    });
}

// Checks a right kernel that then does something more.
std::string check_then(const std::function<void(const Operands &, bool repeat)> &after) {
    return Verifier(layer(Op::Avg), Pass::Forward).check([&](const Request &, const Operands &operands, bool repeat) {
        run_rows(Op::Avg, Pass::Forward, Fault::None, operands);
        after(operands, repeat);
    });
}

TEST(Verifier, PassesRightKernels) {
    EXPECT_EQ(check(Op::Max, Pass::ForwardTraining, Fault::None), "");
    EXPECT_EQ(check(Op::Max, Pass::Backward, Fault::None), "");
    EXPECT_EQ(check(Op::Avg, Pass::Forward, Fault::None), "");
}

TEST(Verifier, CatchesWrongMaxima) {
    const auto mismatch = [](Fault fault) { return check(Op::Max, Pass::ForwardTraining, fault); };
    EXPECT_THAT(
        mismatch(Fault::PadsWithZero),
        HasSubstr("forward_training of shape [1, 1, 40] on all-negative data: y[0, 0, 0] is 0, but should be -"));
    EXPECT_THAT(mismatch(Fault::StartsAtLowestFinite), HasSubstr("but should be -inf"));
    EXPECT_THAT(mismatch(Fault::DropsNan), HasSubstr("nan"));
    EXPECT_THAT(mismatch(Fault::LastTieWins), HasSubstr("tie-heavy data: saved["));
    EXPECT_THAT(mismatch(Fault::FlushesDenormals), HasSubstr("dense special data"));
    EXPECT_THAT(mismatch(Fault::SkipsRemainder), HasSubstr("y[0, 32, 0]"));
}

TEST(Verifier, CatchesWrongSums) {
    EXPECT_THAT(check(Op::Avg, Pass::Forward, Fault::RunningSum), HasSubstr("sparse special data"));
    EXPECT_THAT(check(Op::Max, Pass::Backward, Fault::DoesNotZero), HasSubstr("dx[0, 0, 0]"));
    EXPECT_THAT(check(Op::Max, Pass::Backward, Fault::MultipliesByMask), HasSubstr("nan, but should be"));
}

TEST(Verifier, CatchesAGradientFromXYThatComparesWrongly) {
    Request request = layer(Op::Max);
    request.ties = Ties::All;
    const auto mismatch = [&](const std::function<bool(float, float)> &ties) {
        return Verifier(request, Pass::BackwardFromXY).check([&](const Request &, const Operands &all, bool) {
            const std::span<float> dx = as_floats(all.result);
            std::ranges::fill(dx, 0.0F);
            for (int o = 0; o < std::ssize(dx); o++) {
                for (const int i : {o - 1, o, o + 1}) {
                    if (inside(o % length + i - o) && ties(as_floats(all.x)[i], as_floats(all.y)[o]))
                        dx[i] += as_floats(all.source)[o];
                }
            }
        });
    };
    EXPECT_EQ(mismatch([](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); }), "");
    EXPECT_THAT(mismatch([](float x, float y) { return x == y; }), HasSubstr("special data: dx["));
    EXPECT_THAT(mismatch([](float x, float y) { return std::bit_cast<int>(x) == std::bit_cast<int>(y); }),
                HasSubstr("tie-heavy data: dx["));
}

TEST(Verifier, CatchesBytesComparedWithTheWrongSignOrFromZero) {
    const auto mismatch = [](DataType dtype, int flip, int start) {
        return Verifier({.dtype = dtype, .shape = {2, 3, 4}, .global = true}, Pass::Forward)
            .check([&](const Request &, const Operands &all, bool) {
                for (size_t o = 0; o < all.result.size(); o++) {
                    int best = start;
                    for (const std::byte x : all.source.subspan(4 * o, 4))
                        best = std::max(best, static_cast<int>(x) ^ flip);
                    all.result[o] = static_cast<std::byte>(best ^ flip);
                }
            });
    };
    EXPECT_EQ(mismatch(DataType::U8, 0, 0) + mismatch(DataType::I8, 128, 0), "");
    EXPECT_NE(mismatch(DataType::U8, 128, 0), "");
    EXPECT_NE(mismatch(DataType::I8, 0, 0), "");
    EXPECT_THAT(mismatch(DataType::I8, 128, 1), HasSubstr("is -127, but should be -128"));
}

TEST(Verifier, CatchesRunsThatDifferInTheLastBit) {
    EXPECT_THAT(check_then([](const Operands &operands, bool repeat) { operands.result[0] ^= std::byte{repeat}; }),
                HasSubstr("runs must give the same bits"));
}

TEST(Verifier, CatchesWritesToTheInput) {
    EXPECT_THAT(check_then([](const Operands &operands, bool) { operands.source[5] ^= std::byte{1}; }),
                HasSubstr("wrote to its input"));
}

TEST(Verifier, CatchesAStrayWriteThatOnlyMisalignedTensorsGet) {
    const auto round_down = [](const Operands &operands, bool) {
        const size_t excess = reinterpret_cast<uintptr_t>(operands.result.data()) % 16;
        std::memset(operands.result.data() - excess, 0, excess);
    };
    EXPECT_THAT(check_then(round_down), HasSubstr("wrote outside its tensors"));
}

TEST(VerifierDeathTest, StrayAccessesFault) {
    const auto read = [](const volatile std::byte *address) { [[maybe_unused]] const std::byte value = *address; };
    EXPECT_DEATH(check_then([&](const Operands &all, bool) { read(all.source.data() - 1); }), "");
    EXPECT_DEATH(check_then([&](const Operands &all, bool) { read(all.source.data() + all.source.size()); }), "");
    EXPECT_DEATH(check(Op::Max, Pass::Backward, Fault::TrustsPositions), "");
}

TEST(Verifier, RefusesALayerThatDoesNotFitInMemory) {
    const Request vast{.shape = {1, 1, 1 << 30, 1 << 20}, .kernel = {2}, .stride = {2}};
    EXPECT_THAT([&] { Verifier(vast, Pass::Forward); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("MiB of memory, but only")));
}

TEST(Samples, AnotherOuterKeepsTheSignature) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        const Request request = random_request(seed, {.ops = all_ops, .dtypes = all_dtypes, .adaptive = true});
        const View resized = make_view(resolve(with_outer(request, 7)));
        ASSERT_EQ(resized.outer, 7) << describe_request(request);
        ASSERT_EQ(signature(resized), signature(make_view(resolve(request)))) << describe_request(request);
    }
}

TEST(Samples, ALargeBatchShrinksButStillFillsAGroup) {
    const Request request{.shape = {1 << 20, 64, 200, 200}, .kernel = {2}, .stride = {2}};
    std::set<int64_t> outers;
    for (const Sample &sample : make_samples(request, Pass::Forward, 1)) outers.insert(make_view(sample.problem).outer);
    EXPECT_THAT(outers, testing::ElementsAre(1, 3, 6, 17));
}

}  // namespace
}  // namespace pooltune::internal

#include <gmock/gmock.h>

#include <cmath>

#include "problem/problem.h"

namespace pooltune::internal {
namespace {

void expect_refusal(const Request &request, const std::string &field, const std::string &message) {
    try {
        resolve(request);
        ADD_FAILURE() << "accepted, instead of saying: " << message;
    } catch (const InvalidProblem &refusal) {
        EXPECT_EQ(refusal.field(), field) << message;
        EXPECT_THAT(refusal.what(), testing::HasSubstr(message));
    }
}

// A valid layer with one field changed.
template <class Field>
Request with(Field Request::*field, std::type_identity_t<Field> value,
             Request request = {.shape = {1, 1, 8, 8}, .kernel = {3}, .stride = {2}}) {
    request.*field = std::move(value);
    return request;
}

TEST(Refusal, Shapes) {
    expect_refusal(with(&Request::shape, {1, 1}), "shape", "shape is [1, 1], but it must be N, C and 1 to 3 spatial");
    expect_refusal(with(&Request::shape, {1, 1, 4, 4, 4, 4}), "shape", "must be N, C and 1 to 3 spatial");
    expect_refusal(with(&Request::shape, {-1, 1, 8}), "shape", "shape is [-1, 1, 8], but N and C cannot be negative");
    expect_refusal(with(&Request::shape, {1, -1, 8}), "shape", "N and C cannot be negative");
    expect_refusal(with(&Request::shape, {1, 1, 0}), "shape", "a spatial length must be from 1 to 2147483647");
    expect_refusal(with(&Request::shape, {1, 1, max_extent + 1}), "shape", "a spatial length must be from 1");
}

TEST(Refusal, Lists) {
    expect_refusal(with(&Request::kernel, {0}), "kernel", "kernel is 0, but it must be at least 1");
    expect_refusal(with(&Request::stride, {2, 0}), "stride", "stride is [2, 0], but it must be at least 1");
    expect_refusal(with(&Request::dilation, {-1}), "dilation", "dilation is -1, but it must be at least 1");
    expect_refusal(with(&Request::pad_begin, {-1}), "padding", "padding is -1, but it must be at least 0");
    expect_refusal(with(&Request::pad_end, {-1}), "padding", "padding is -1, but it must be at least 0");
    expect_refusal(with(&Request::stride, {INT64_MAX}), "stride", "but it must be at most 2147483647");
    expect_refusal(with(&Request::kernel, {3, 3, 3}), "kernel", "one for each of the shape's 2 spatial axes");
    expect_refusal(with(&Request::kernel, {}), "kernel", "kernel is missing");
    expect_refusal(with(&Request::stride, {}), "stride", "stride is missing, and has no default");
}

TEST(Refusal, GlobalWithAWindow) {
    const Request global{.shape = {1, 1, 8}, .global = true};
    expect_refusal(with(&Request::kernel, {3}, global), "kernel", "kernel is 3, but the window is global");
    expect_refusal(with(&Request::pad_end, {1}, global), "padding", "a global window cannot be padded");
    expect_refusal(with(&Request::padding, Padding::Same, global), "padding", "a global window cannot be padded");
    expect_refusal(with(&Request::dilation, {2}, global), "dilation", "a global window cannot be dilated");
}

TEST(Refusal, SameWithPadsOrCeilMode) {
    const Request same = with(&Request::padding, Padding::SameLower);
    expect_refusal(with(&Request::pad_begin, {1}, same), "padding", "padding is same_lower, so pads cannot also");
    expect_refusal(with(&Request::ceil_mode, true, same), "ceil_mode", "padding same_lower already fixes the output");
}

TEST(Refusal, WindowsWithNoCell) {
    expect_refusal(with(&Request::kernel, {3, 9}), "kernel",
                   "no window fits on spatial axis 1 (length 8, kernel 9, stride 2, dilation 1, padding 0 and 0): the "
                   "kernel spans 9 cells of 8");
    expect_refusal(with(&Request::pad_begin, {3}), "padding", "window 0 holds only padding on spatial axis 0");
    expect_refusal(with(&Request::pad_end, {0, 3}), "padding", "window 4 holds only padding on spatial axis 1");
    expect_refusal(
        {.shape = {1, 1, 1}, .kernel = {2}, .stride = {1}, .dilation = {2}, .pad_begin = {2}, .pad_end = {2}},
        "padding", "window 1 holds only padding");
}

TEST(Refusal, SizesThatOverflow) {
    expect_refusal({.shape = {1, 1, max_extent}, .kernel = {3}, .stride = {1}, .pad_begin = {1}}, "padding",
                   "the padded length exceeds 2147483647");
    expect_refusal(
        {.shape = {1, 1, 8}, .kernel = {max_extent}, .stride = {1}, .dilation = {max_extent}, .padding = Padding::Same},
        "padding", "the padded length exceeds");
    expect_refusal({.shape = {1, 1, 65536, 65536}, .global = true}, "kernel",
                   "kernel is global, but a window may have");
    expect_refusal(with(&Request::shape, {INT64_MAX, INT64_MAX, 8, 8}), "shape", "at most 2^58 elements");
    expect_refusal(with(&Request::shape, {0, INT64_MAX, 8, 8}), "shape", "at most 2^58 elements");
    expect_refusal(with(&Request::shape, {1, 1, 8, 65536, 65536}), "shape", "a step along the first spatial axis");
}

TEST(Refusal, Divisors) {
    const Request avg = with(&Request::op, Op::Avg);
    expect_refusal(with(&Request::divisor, Divisor::Valid), "divisor", "divisor is valid, but only op avg has");
    expect_refusal(with(&Request::pad_begin, {1}, avg), "divisor", "divisor is missing, but windows reach outside");
    expect_refusal(with(&Request::ceil_mode, true, avg), "divisor", "divisor is missing");
    const Request number = with(&Request::divisor, Divisor::Number, avg);
    expect_refusal(number, "divisor", "divisor is 0, but its magnitude must be from 1e-30 to 1e30");
    expect_refusal(with(&Request::divisor_number, NAN, number), "divisor", "divisor is nan");
    expect_refusal(with(&Request::divisor_number, 1e31, number), "divisor", "divisor is 1e+31");
}

TEST(Refusal, FieldsOfAnotherOperatorOrType) {
    const Request avg = with(&Request::op, Op::Avg), lp = with(&Request::op, Op::Lp);
    const Request bytes = with(&Request::dtype, DataType::U8, avg);
    expect_refusal(with(&Request::dtype, DataType::I8, lp), "dtype", "dtype is i8, but op lp takes only floats");
    expect_refusal(with(&Request::ties, Ties::All, avg), "ties", "ties is all, but only op max has ties");
    expect_refusal(with(&Request::p, 3), "p", "p is 3, but only op lp has");
    for (const double p : {0.5, double{NAN}, double{INFINITY}})
        expect_refusal(with(&Request::p, p, lp), "p", "must be from 1 to");
    expect_refusal(with(&Request::zero_point, 1), "zero_point", "zero_point is 1, but only i8 and u8 have one");
    expect_refusal(with(&Request::zero_point, -1, bytes), "zero_point", "u8 runs from 0 to 255");
    expect_refusal(with(&Request::divisor_number, 2.5, with(&Request::divisor, Divisor::Number, bytes)), "divisor",
                   "for u8 it must be a whole number");
    expect_refusal(with(&Request::indices, Indices::Tensor, avg), "indices", "only max and unpool have indices");
}

TEST(Refusal, Adaptive) {
    const Request adaptive{.op = Op::Avg, .shape = {1, 1, 8}, .output_size = {3}};
    expect_refusal(with(&Request::op, Op::Lp, adaptive), "output_size", "only max and avg can be adaptive");
    expect_refusal(with(&Request::kernel, {3}, adaptive), "kernel", "the window is adaptive");
    expect_refusal(with(&Request::stride, {3}, adaptive), "stride", "output_size already places the windows");
    expect_refusal(with(&Request::pad_end, {1}, adaptive), "padding", "an adaptive window cannot be padded");
    expect_refusal(with(&Request::divisor, Divisor::Full, adaptive), "divisor", "divides by its own size");
    expect_refusal({.shape = {1, 1, any_length}, .output_size = {3}, .examples = {{8}}}, "shape",
                   "needs fixed lengths");
    expect_refusal({.shape = {1, 1, 2, 2, 2}, .output_size = {max_extent}}, "shape",
                   "output_size is 2147483647, but a tensor may");
}

TEST(Refusal, Unpool) {
    const Request unpool = with(&Request::op, Op::Unpool);
    expect_refusal(with(&Request::kernel, {}, unpool), "kernel", "give the window's size, or output_size");
    expect_refusal(with(&Request::ceil_mode, true, unpool), "ceil_mode", "give output_size instead");
    expect_refusal(with(&Request::pad_end, {17}, unpool), "padding", "the output's length is 0 on spatial axis 0");
    expect_refusal(with(&Request::stride, {max_extent}, unpool), "stride", "but it must be from 1 to 2147483647");
    Request narrow{.op = Op::Unpool,
                   .shape = {1, 2, 1},
                   .output_size = {1 << 30},
                   .indices = Indices::Tensor,
                   .index_type = IndexType::I32};
    EXPECT_EQ(resolve(narrow).saved_bytes(), 8);
    narrow.output_size[0]++;
    expect_refusal(narrow, "index_type", "the indices run up to 2147483649");
}

TEST(Refusal, NotForAPadThatNoWindowReaches) {
    const Request request{.op = Op::Avg, .shape = {1, 1, 8}, .kernel = {2}, .stride = {2}, .pad_end = {1}};
    EXPECT_EQ(resolve(request).divisor, Divisor::Full);
}

}  // namespace
}  // namespace pooltune::internal

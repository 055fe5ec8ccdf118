// Floating-point arithmetic and comparison, rounded to nearest and with subnormal numbers kept.
#include <functional>

#include "tests/cuda_standin/ptx/floats.h"
#include "tests/cuda_standin/ptx/instruction_set.h"

namespace pooltune::standin {
namespace {

// A NaN loses to a number, and +0 is above -0.
template <class R>
R larger(R a, R b) {
    return std::isnan(a) || b > a || (a == b && std::signbit(a)) ? b : a;
}

template <class R>
R smaller(R a, R b) {
    return std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a;
}

template <class T>
using Pair = std::array<T, 2>;

template <class T, class... Arguments, class Function>
void arithmetic(InstructionSet &set, std::string_view stem, std::string_view endings, Function) {
    define<T, Arguments...>(set, stem, endings, [](Arguments... x) { return rounded<T>(Function{}(Real<T>(x)...)); });
    if constexpr (std::is_same_v<T, Half>) {  // Those that do not round are modelled on two at a time too.
        if (endings != "f16") return;
        define<Pair<T>, Pair<Arguments>...>(set, stem, "f16x2", [](Pair<Arguments>... x) {
            return Pair<T>{T(Function{}(Real<T>(x[0])...)), T(Function{}(Real<T>(x[1])...))};
        });
    }
}

// The first result is for the lower halves.
template <class Test>
void test_pairs(const Instruction &instruction, Warp &warp, Lanes lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
        const auto a = warp.get<Pair<Half>>(instruction.operands[2], lane),
                   b = warp.get<Pair<Half>>(instruction.operands[3], lane);
        for (int i = 0; i < 2; i++) warp.set(instruction.operands[i], lane, Test{}(a[i], b[i]));
    });
}

template <class T, class Test>
void predicate(InstructionSet &set, const std::string &stem, const std::string &type, Test test) {
    define<bool, T, T>(set, stem, type, test);
    if constexpr (std::is_same_v<T, Half>) add_form(set, stem, "f16x2", "x|x,x,x", {test_pairs<Test>, 2});
}

// A comparison is false if either side is NaN. Its twin, whose name ends in u, is then true.
template <class T, class Compare>
void comparison(InstructionSet &set, const std::string &name, const std::string &type, Compare) {
    using R = Real<T>;
    predicate<T>(set, "setp." + name + ".", type, [](R a, R b) { return !std::isunordered(a, b) && Compare{}(a, b); });
    predicate<T>(set, "setp." + name + "u.", type, [](R a, R b) { return std::isunordered(a, b) || Compare{}(a, b); });
}

template <class T>
void add_type(InstructionSet &set, const std::string &type) {
    using R = Real<T>;
    // Without .rn, ptxas may fuse a product and a sum. Here they stay apart, which is also allowed.
    const std::string nearest = type + " rn." + type;
    arithmetic<T, T, T>(set, "add.", nearest, std::plus<>());
    arithmetic<T, T, T>(set, "sub.", nearest, std::minus<>());
    arithmetic<T, T, T>(set, "mul.", nearest, std::multiplies<>());
    arithmetic<T, T>(set, "neg.", type, std::negate<>());
    arithmetic<T, T>(set, "abs.", type, [](R a) { return std::abs(a); });
    arithmetic<T, T, T>(set, "max.", type, [](R a, R b) { return larger(a, b); });
    arithmetic<T, T, T>(set, "min.", type, [](R a, R b) { return smaller(a, b); });
    if constexpr (!std::is_same_v<T, double>) {
        arithmetic<T, T, T>(set, "max.NaN.", type,
                            [](R a, R b) { return std::isunordered(a, b) ? NAN : larger(a, b); });
        arithmetic<T, T, T>(set, "min.NaN.", type,
                            [](R a, R b) { return std::isunordered(a, b) ? NAN : smaller(a, b); });
    }
    if constexpr (!std::is_same_v<T, Half>) {
        arithmetic<T, T, T, T>(set, "fma.rn.", type, [](R a, R b, R c) { return std::fma(a, b, c); });
        arithmetic<T, T, T>(set, "div.rn.", type, std::divides<>());
        arithmetic<T, T>(set, "rcp.rn.", type, [](R a) { return 1 / a; });
        arithmetic<T, T>(set, "sqrt.rn.", type, [](R a) { return std::sqrt(a); });
        define<T, T, T>(set, "copysign.", type, [](R sign, R magnitude) { return std::copysign(magnitude, sign); });
    }
    comparison<T>(set, "eq", type, std::equal_to<>());
    comparison<T>(set, "ne", type, std::not_equal_to<>());
    comparison<T>(set, "lt", type, std::less<>());
    comparison<T>(set, "le", type, std::less_equal<>());
    comparison<T>(set, "gt", type, std::greater<>());
    comparison<T>(set, "ge", type, std::greater_equal<>());
    predicate<T>(set, "setp.nan.", type, [](R a, R b) { return std::isunordered(a, b); });
    predicate<T>(set, "setp.num.", type, [](R a, R b) { return !std::isunordered(a, b); });
}

}  // namespace

void add_float_instructions(InstructionSet &set) {
    add_type<Half>(set, "f16");
    add_type<float>(set, "f32");
    add_type<double>(set, "f64");
}

}  // namespace pooltune::standin

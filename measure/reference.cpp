#include "measure/reference.h"

#include <limits>

#include "measure/footprint.h"
#include "measure/patterns.h"

namespace pooltune::internal {
namespace {

// Kernels compute in Real, and the reference in Wide.
template <class Real>
struct Reference {
    using Wide = std::conditional_t<std::is_same_v<Real, float>, double, long double>;
    using Limits = std::numeric_limits<Real>;
    using Tensor = std::vector<Real>;

    static constexpr Wide sum_tolerance = std::is_same_v<Real, float> ? 1e-5 : 1e-13;  // Of the sum of magnitudes.
    static constexpr Wide power_tolerance = 4 * sum_tolerance;  // exp(p * log(x)) errs most far from 1.
    // Below the normal range each rounding may lose this much, however small the terms.
    static constexpr Wide denormal = Limits::denorm_min();

    struct Sum {
        Wide value = 0, error = 0;

        void add(Wide term, Wide tolerance, Wide underflow = 0) {
            value += term;
            if (term != 0 || underflow != 0) error += std::abs(term) * tolerance + underflow;
        }
    };

    const Problem &problem;

    Tensor read(Bytes tensor) const { return decode<Real>(problem.dtype, tensor); }

    static void set(Expected &expected, int64_t i, Wide value, Wide least, Wide most) {
        expected.set(i, static_cast<double>(value), static_cast<double>(least), static_cast<double>(most));
    }

    // A sum of 0 may have either sign.
    static void set(Expected &expected, int64_t i, const Sum &sum) {
        if (!std::isfinite(sum.value)) return set(expected, i, sum.value, sum.value, sum.value);
        set(expected, i, sum.value, -(sum.error - sum.value), sum.value + sum.error);
    }

    static Wide power(Wide base, Wide exponent) {
        return exponent == 1     ? base
               : exponent == 2   ? base * base
               : exponent == 0.5 ? std::sqrt(base)
                                 : std::pow(base, exponent);
    }

    static void max(const Footprint &footprint, const Real *x, Expected &y, int64_t output) {
        const Tap *winner = footprint.taps.data();
        Real best = x[winner->offset];
        for (const Tap &tap : footprint.taps) {
            if (std::isnan(best)) break;
            if (!(x[tap.offset] <= best)) {
                best = x[tap.offset];
                winner = &tap;
            }
        }
        const auto is_other_zero = [&](const Tap &tap) {
            return x[tap.offset] == 0 && std::signbit(x[tap.offset]) != std::signbit(best);
        };
        const bool either_zero = best == 0 && std::ranges::any_of(footprint.taps, is_other_zero);
        set(y, output, best, either_zero ? -0.0F : best, either_zero ? 0.0F : best);
        y.positions[output] = winner->position;
    }

    void average(const Footprint &footprint, const Real *x, Expected &y, int64_t output) const {
        const auto zero = static_cast<Wide>(problem.zero_point);
        Wide sum = 0;
        Wide magnitudes = 0;
        for (const Tap &tap : footprint.taps) {
            sum += x[tap.offset] - zero;
            magnitudes += std::abs(x[tap.offset]);
        }
        const Wide mean = sum / footprint.divisor;
        if (is_integer(problem.dtype)) return set(y, output, {zero + std::nearbyint(mean)});
        const Wide underflow = magnitudes == 0 ? 0 : denormal * static_cast<Wide>(problem.taps() + 1);
        set(y, output, {mean, magnitudes / std::abs(footprint.divisor) * sum_tolerance + underflow});
    }

    // The sum is a Real, so it may overflow, and terms below the normal range may be lost.
    void lp(const Footprint &footprint, const Real *x, Expected &y, int64_t output) const {
        Sum sum;
        for (const Tap &tap : footprint.taps) {
            const Wide size = std::abs(x[tap.offset]);
            sum.add(power(size, problem.p), power_tolerance * problem.p, size == 0 ? 0 : 2 * denormal);
        }
        const auto root = [&](Wide value) {
            return power(value > Limits::max() ? Limits::infinity() : value, 1 / Wide{problem.p});
        };
        const Wide value = root(static_cast<Real>(sum.value));
        if (!std::isfinite(sum.value)) return set(y, output, {value});
        const Wide least = power(std::max<Wide>(sum.value - sum.error, 0), 1 / Wide{problem.p}) * (1 - power_tolerance);
        set(y, output, value, least, root(sum.value + sum.error) * (1 + power_tolerance));
    }

    Expected forward(Bytes source) const {
        const Tensor x = read(source);
        Expected y(problem.dtype, problem.output_elements());
        if (problem.op == Op::Max) y.positions.resize(problem.output_elements());
        for_each_output(problem, [&](const Footprint &footprint, int64_t input, int64_t output) {
            if (problem.op == Op::Max) return max(footprint, &x[input], y, output);
            if (problem.op == Op::Avg) return average(footprint, &x[input], y, output);
            lp(footprint, &x[input], y, output);
        });
        return y;
    }

    // Adding denormals is exact, but dividing them is not.
    static void add_share(Sum &dx, Wide dy, Wide shares) {
        dx.add(dy / shares, sum_tolerance, shares == 1 || dy == 0 ? 0 : 2 * denormal);
    }

    void max_gradient(const Footprint &footprint, const Real *x, Real y, Wide dy, Sum *dx) const {
        const auto ties = [&](const Tap &tap) {
            return x[tap.offset] == y || (std::isnan(x[tap.offset]) && std::isnan(y));
        };
        const auto shares =
            static_cast<Wide>(problem.ties == Ties::Split ? std::ranges::count_if(footprint.taps, ties) : 1);
        for (const Tap &tap : footprint.taps) {
            if (!ties(tap)) continue;
            add_share(dx[tap.offset], dy, shares);
            if (problem.ties == Ties::First) break;
        }
    }

    // Where y or dy is not finite, the contract does not say whether 0 times it is 0. That is marked by a NaN error.
    void lp_gradient(const Footprint &footprint, const Real *x, Wide y, Wide dy, Sum *dx) const {
        if (y == 0) return;
        for (const Tap &tap : footprint.taps) {
            const Wide value = x[tap.offset];
            const Wide ratio = std::abs(value) / y;
            const Wide factor = value == 0 ? 0 : power(ratio, problem.p - 1);
            const Wide lost = ratio < Limits::min() ? power(ratio + 2 * denormal, problem.p - 1) - factor : 0;
            Sum &sum = dx[tap.offset];
            sum.add(std::copysign(factor, value) * dy, power_tolerance * problem.p,
                    value == 0 || dy == 0 ? 0 : (lost + 2 * denormal) * std::abs(dy) + 2 * denormal);
            if (!std::isfinite(y) || !std::isfinite(dy)) sum.error = Limits::quiet_NaN();
        }
    }

    Expected backward(Bytes source, std::span<const uint32_t> positions, Bytes x_bytes, Bytes y_bytes) const {
        const Tensor dy = read(source), x = read(x_bytes), y = read(y_bytes);
        std::vector<Sum> sums(problem.input_elements());
        for_each_output(problem, [&](const Footprint &footprint, int64_t input, int64_t output) {
            Sum *dx = &sums[input];
            if (problem.op == Op::Lp) return lp_gradient(footprint, &x[input], y[output], dy[output], dx);
            if (problem.op == Op::Max && !x.empty())
                return max_gradient(footprint, &x[input], y[output], dy[output], dx);
            if (problem.op == Op::Max) return add_share(dx[tap_at(footprint, positions[output]).offset], dy[output], 1);
            const Wide share = dy[output] / Wide{footprint.divisor};
            for (const Tap &tap : footprint.taps)
                dx[tap.offset].add(share, sum_tolerance, share == 0 ? 0 : 2 * denormal);
        });
        Expected dx(problem.dtype, problem.input_elements());
        for (int64_t i = 0; i < std::ssize(sums); i++) {
            set(dx, i, sums[i]);
            if (problem.op == Op::Lp && std::isnan(sums[i].error)) dx.allow_anything(i);
        }
        return dx;
    }
};

template <class Visit>
Expected with_reference(const Problem &problem, Visit visit) {
    return problem.dtype == DataType::F64 ? visit(Reference<double>{problem}) : visit(Reference<float>{problem});
}

}  // namespace

Expected reference_forward(const Problem &problem, Bytes x) {
    return with_reference(problem, [&](const auto &reference) { return reference.forward(x); });
}

Expected reference_backward(const Problem &problem, Bytes dy, std::span<const uint32_t> positions) {
    if (problem.op == Op::Lp) throw std::invalid_argument("lp's gradient needs x and y");
    return with_reference(problem, [&](const auto &reference) { return reference.backward(dy, positions, {}, {}); });
}

Expected reference_backward_from_xy(const Problem &problem, Bytes dy, Bytes x, Bytes y) {
    return with_reference(problem, [&](const auto &reference) { return reference.backward(dy, {}, x, y); });
}

std::vector<uint32_t> random_positions(const Problem &problem, uint64_t seed) {
    std::vector<uint32_t> positions(problem.output_elements());
    for_each_output(problem, [&](const Footprint &footprint, int64_t /*input*/, int64_t output) {
        positions[output] = footprint.taps[random_bits(seed, output) % footprint.taps.size()].position;
    });
    return positions;
}

}  // namespace pooltune::internal

#include "problem/problem.h"

#include <cmath>
#include <initializer_list>

#include "problem/geometry.h"
#include "problem/refusal.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

bool product_exceeds(std::initializer_list<int64_t> factors, int64_t limit) {
    int64_t result = 1;
    for (const int64_t factor : factors) {
        if (__builtin_mul_overflow(result, std::max<int64_t>(factor, 1), &result)) return true;
    }
    return result > limit;
}

void check_sizes(const Request &request, const Problem &problem) {
    const Windows &w = problem.windows;
    if (product_exceeds({w[0].kernel, w[1].kernel, w[2].kernel}, max_extent)) {
        const bool adaptive = !request.output_size.empty();
        const char *field = adaptive ? "output_size" : "kernel";
        refuse_field(field, field, " is ",
                     request.global ? "global" : show_list(adaptive ? request.output_size : request.kernel),
                     ", but a window may have at most ", max_extent, " cells");
    }
    const auto stated = [&] {
        return concat("shape is ", show_list(request.shape),
                      request.output_size.empty() ? "" : " and output_size is " + show_list(request.output_size));
    };
    const int power = problem.dtype == DataType::F64 ? 57 : 58;  // Leaves room to add up all of a pass's bytes.
    const int64_t inner = problem.layout == Layout::ChannelsLast ? problem.channels : 1;
    const auto longer = [&](int axis) { return std::max(w[axis].length, w[axis].outputs); };
    if (product_exceeds({problem.batch, problem.channels, longer(0), longer(1), longer(2)}, int64_t{1} << power)) {
        refuse_field("shape", stated(), ", but a tensor may have at most 2^", power, " elements");
    }
    if (product_exceeds({inner, problem.rank > 1 ? longer(0) : 1, problem.rank > 2 ? longer(1) : 1}, max_extent)) {
        refuse_field("shape", stated(), ", but a step along the first spatial axis may span at most ", max_extent,
                     " elements");
    }
}

void resolve_divisor(const Request &request, Problem &problem) {
    const bool number = request.divisor == Divisor::Number;
    const auto stated = [&] {
        return concat("divisor is ", number ? concat(request.divisor_number) : std::string(name(request.divisor)));
    };
    problem.divisor = request.divisor;
    problem.divisor_number = number ? request.divisor_number : 0;
    if (request.op != Op::Avg) {
        if (request.divisor != Divisor::Unstated) refuse_field("divisor", stated(), ", but only op avg has a divisor");
    } else if (!request.output_size.empty()) {
        if (number || request.divisor == Divisor::Full) {
            refuse_field("divisor", stated(), ", but an adaptive window divides by its own size");
        }
        problem.divisor = Divisor::Valid;
    } else if (request.divisor == Divisor::Unstated) {
        if (std::any_of(problem.windows.begin(), problem.windows.end(), [](auto &w) { return w.is_clipped(); })) {
            refuse_field(
                "divisor",
                "divisor is missing, but windows reach outside the input, where frameworks disagree: use valid "
                "(ONNX, TensorFlow, Paddle), padded (PyTorch), full (oneDNN) or a number");
        }
        problem.divisor = Divisor::Full;
    } else if (number && !(std::abs(request.divisor_number) >= 1e-30 && std::abs(request.divisor_number) <= 1e30)) {
        refuse_field("divisor", stated(), ", but its magnitude must be from 1e-30 to 1e30");
    } else if (const double n = request.divisor_number;
               number && is_integer(request.dtype) && (n < 1 || n > max_extent || n != std::floor(n))) {
        refuse_field("divisor", stated(), ", but for ", name(request.dtype), " it must be a whole number from 1 to ",
                     max_extent);
    }
}

void check_arithmetic(const Request &request) {
    if (!has_type(request.op, request.dtype)) {
        refuse_field("dtype", "dtype is ", name(request.dtype), ", but op ", name(request.op), " takes only floats");
    }
    if (request.op != Op::Max && request.ties != Ties::First) {
        refuse_field("ties", "ties is ", name(request.ties), ", but only op max has ties");
    }
    if (request.op != Op::Lp && request.p != 2)
        refuse_field("p", "p is ", request.p, ", but only op lp has an exponent");
    if (!(request.p >= 1 && request.p <= 1e30))
        refuse_field("p", "p is ", request.p, ", but it must be from 1 to 1e30");
    if (request.zero_point == 0) return;
    const std::string stated = concat("zero_point is ", request.zero_point, ", but ");
    if (!is_integer(request.dtype)) refuse_field("zero_point", stated, "only i8 and u8 have one");
    const int least = request.dtype == DataType::I8 ? -128 : 0;
    if (request.zero_point < least || request.zero_point > least + 255) {
        refuse_field("zero_point", stated, name(request.dtype), " runs from ", least, " to ", least + 255);
    }
}

void check_indices(const Problem &problem) {
    if (problem.op != Op::Max && problem.op != Op::Unpool) {
        const char *rule = ", but only max and unpool have indices";
        if (problem.indices != Indices::Plane) refuse_field("indices", "indices is ", name(problem.indices), rule);
        if (problem.index_type != IndexType::I64)
            refuse_field("index_type", "index_type is ", name(problem.index_type), rule);
    }
    const int64_t planes = problem.indices == Indices::Plane ? 1 : problem.batch * problem.channels;
    const int64_t last =
        planes * product(problem.windows, problem.op == Op::Max ? &Window::length : &Window::outputs) - 1;
    if (problem.index_type == IndexType::I32 && last > max_extent) {
        refuse_field("index_type", "index_type is i32, but the indices run up to ", last, ": use i64");
    }
}

std::vector<int64_t> shape_of(const Problem &problem, int64_t Window::*extent) {
    std::vector<int64_t> shape{problem.batch, problem.channels};
    for (int axis = problem.rank - 1; axis >= 0; axis--) shape.push_back(problem.windows[axis].*extent);
    return shape;
}

}  // namespace

std::vector<int64_t> Problem::input_shape() const {
    return shape_of(*this, &Window::length);
}

std::vector<int64_t> Problem::output_shape() const {
    return shape_of(*this, &Window::outputs);
}

int64_t Problem::bytes_moved(Pass pass) const {
    return (input_elements() + output_elements()) * element_bytes(dtype) * (reads_xy(op, pass) ? 2 : 1) +
           (uses_saved(op, pass) ? saved_bytes() : 0);
}

std::string_view Problem::lacks(Pass pass) const {
    if (is_integer(dtype) && is_backward(pass)) return "integers have no gradient";
    if (ties != Ties::First && pass == Pass::Backward) {
        return "saved positions name only the first maximum, so other ties need backward_from_xy";
    }
    return {};
}

std::vector<Pass> Problem::kernel_passes() const {
    std::vector<Pass> passes(all_passes.begin(), all_passes.end());
    std::erase_if(passes, [&](Pass pass) { return !has(pass) || kernel_pass(op, pass) != pass; });
    return passes;
}

Problem resolve(const Request &request) {
    if (!request.examples.empty()) return resolve_varying(request);
    check_arithmetic(request);
    const Windows windows = resolve_windows(request);
    Problem problem{.op = request.op,
                    .dtype = request.dtype,
                    .layout = request.layout,
                    .batch = request.shape[0],
                    .channels = request.shape[1],
                    .rank = static_cast<int>(request.shape.size()) - 2,
                    .windows = windows,
                    .ties = request.ties,
                    .p = request.p,
                    .zero_point = request.zero_point,
                    .indices = request.indices,
                    .index_type = request.index_type};
    check_sizes(request, problem);
    check_indices(problem);
    resolve_divisor(request, problem);
    return problem;
}

}  // namespace pooltune::internal

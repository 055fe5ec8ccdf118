#include "problem/problem.h"

#include <cmath>
#include <initializer_list>

#include "problem/text.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

constexpr int64_t max_elements = int64_t{1} << 58;  // Leaves room to add up the bytes of all of a pass's tensors.

template <class... Parts>
[[noreturn]] void refuse(const char *field, const Parts &...message) {
    throw InvalidProblem(field, concat(message...));
}

std::string list(const std::vector<int64_t> &values) {
    return values.size() == 1 ? concat(values[0]) : concat("[", join(values, ", "), "]");
}

bool product_exceeds(std::initializer_list<int64_t> factors, int64_t limit) {
    int64_t result = 1;
    for (const int64_t factor : factors) {
        if (__builtin_mul_overflow(result, std::max<int64_t>(factor, 1), &result)) return true;
    }
    return result > limit;
}

void check_shape(const std::vector<int64_t> &shape) {
    const std::string stated = concat("shape is [", join(shape, ", "), "], but ");
    if (shape.size() < 3 || shape.size() > 2 + max_rank) {
        refuse("shape", stated, "it must be N, C and 1 to 3 spatial lengths");
    }
    if (shape[0] < 0 || shape[1] < 0) refuse("shape", stated, "N and C cannot be negative");
    for (size_t i = 2; i < shape.size(); i++) {
        if (shape[i] < 1 || shape[i] > max_extent) {
            refuse("shape", stated, "a spatial length must be from 1 to ", max_extent);
        }
    }
}

void check_list(const char *field, const std::vector<int64_t> &values, size_t rank, int64_t least) {
    if (values.size() > 1 && values.size() != rank) {
        refuse(field, field, " is ", list(values), ", but it needs one value, or one for each of the shape's ", rank,
               " spatial axes");
    }
    for (const int64_t value : values) {
        if (value < least) refuse(field, field, " is ", list(values), ", but it must be at least ", least);
        if (value > max_extent) refuse(field, field, " is ", list(values), ", but it must be at most ", max_extent);
    }
}

bool all_equal(const std::vector<int64_t> &values, int64_t wanted) {
    return std::all_of(values.begin(), values.end(), [&](int64_t value) { return value == wanted; });
}

void check_fields(const Request &request) {
    check_shape(request.shape);
    const size_t rank = request.shape.size() - 2;
    check_list("kernel", request.kernel, rank, 1);
    check_list("stride", request.stride, rank, 1);
    check_list("dilation", request.dilation, rank, 1);
    check_list("padding", request.pad_begin, rank, 0);
    check_list("padding", request.pad_end, rank, 0);
    const bool has_pads = !all_equal(request.pad_begin, 0) || !all_equal(request.pad_end, 0);
    const bool same = request.padding != Padding::Explicit;
    if (request.global) {
        if (!request.kernel.empty()) refuse("kernel", "kernel is ", list(request.kernel), ", but the window is global");
        if (has_pads || same) refuse("padding", "padding is set, but a global window cannot be padded");
        if (!all_equal(request.dilation, 1)) {
            refuse("dilation", "dilation is ", list(request.dilation), ", but a global window cannot be dilated");
        }
        return;
    }
    if (request.kernel.empty()) refuse("kernel", "kernel is missing: give the window's size, or global");
    if (request.stride.empty()) {
        refuse("stride", "stride is missing, and has no default: ONNX would assume 1 and PyTorch the kernel size");
    }
    if (same && has_pads) refuse("padding", "padding is ", name(request.padding), ", so pads cannot also be given");
    if (same && request.ceil_mode) {
        refuse("ceil_mode", "ceil_mode is true, but padding ", name(request.padding), " already fixes the output size");
    }
}

// The first window that misses the input, or -1. Taps can straddle the input only if they are further apart than it
// is long. Starts then repeat modulo the dilation, and only `length` remainders hit, so few windows need a look.
int64_t first_empty_window(const Window &w) {
    const int64_t suspects = w.dilation > w.length ? std::min(w.outputs, w.length + 1) : 1;
    for (int64_t output = 0; output < suspects; output++) {
        if (w.valid_taps(output).size() == 0) return output;
    }
    return w.valid_taps(w.outputs - 1).size() == 0 ? w.outputs - 1 : -1;
}

// `axis` counts spatial axes as the user writes them, outermost first.
Window resolve_axis(const Request &request, size_t axis) {
    const auto pick = [&](const std::vector<int64_t> &values, int64_t unstated) {
        return values.empty() ? unstated : values[values.size() == 1 ? 0 : axis];
    };
    Window w{.length = request.shape[2 + axis]};
    if (request.global) return {.length = w.length, .kernel = w.length};
    w.kernel = pick(request.kernel, 1);
    w.stride = pick(request.stride, 1);
    w.dilation = pick(request.dilation, 1);
    w.pad_begin = pick(request.pad_begin, 0);
    w.pad_end = pick(request.pad_end, 0);
    if (request.padding != Padding::Explicit) {
        const int64_t total =
            std::max<int64_t>((ceil_div(w.length, w.stride) - 1) * w.stride + w.reach() - w.length, 0);
        w.pad_begin = request.padding == Padding::Same ? total / 2 : total - total / 2;
        w.pad_end = total - w.pad_begin;
    }
    const auto where = [&] {
        return concat(" on spatial axis ", axis, " (length ", w.length, ", kernel ", w.kernel, ", stride ", w.stride,
                      ", dilation ", w.dilation, ", padding ", w.pad_begin, " and ", w.pad_end, ")");
    };
    const int64_t padded = w.length + w.pad_begin + w.pad_end;
    const int64_t slack = padded - w.reach();
    w.outputs = (request.ceil_mode ? ceil_div(slack, w.stride) : floor_div(slack, w.stride)) + 1;
    if (w.outputs < 1) {
        refuse("kernel", "no window fits", where(), ": the kernel spans ", w.reach(), " cells of ", padded);
    }
    if (request.ceil_mode && w.cell(w.outputs - 1, 0) >= w.length) w.outputs--;
    if (w.pad_begin + w.length + std::max(w.pad_end, w.overflow()) > max_extent) {
        refuse("padding", "the padded length exceeds ", max_extent, where());
    }
    if (const int64_t empty = first_empty_window(w); empty >= 0) {
        refuse("padding", "window ", empty, " holds only padding", where(), ", but every window needs a real cell");
    }
    return w;
}

void check_sizes(const Request &request, const Problem &problem) {
    const Windows &w = problem.windows;
    if (product_exceeds({w[0].kernel, w[1].kernel, w[2].kernel}, max_extent)) {
        refuse("kernel", "kernel is ", request.global ? "global" : list(request.kernel),
               ", but a window may have at most ", max_extent, " cells");
    }
    const int64_t inner = problem.layout == Layout::ChannelsLast ? problem.channels : 1;
    const auto longer = [&](int axis) { return std::max(w[axis].length, w[axis].outputs); };
    if (product_exceeds({problem.batch, problem.channels, longer(0), longer(1), longer(2)}, max_elements)) {
        refuse("shape", "shape is ", list(request.shape), ", but a tensor may have at most 2^58 elements");
    }
    if (product_exceeds({inner, problem.rank > 1 ? longer(0) : 1, problem.rank > 2 ? longer(1) : 1}, max_extent)) {
        refuse("shape", "shape is ", list(request.shape), ", but a step along the first spatial axis may span at most ",
               max_extent, " elements");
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
        if (request.divisor != Divisor::Unstated) refuse("divisor", stated(), ", but only op avg has a divisor");
    } else if (request.divisor == Divisor::Unstated) {
        if (std::any_of(problem.windows.begin(), problem.windows.end(), [](auto &w) { return w.is_clipped(); })) {
            refuse("divisor",
                   "divisor is missing, but windows reach outside the input, where frameworks disagree: use valid "
                   "(ONNX, TensorFlow, Paddle), padded (PyTorch), full (oneDNN) or a number");
        }
        problem.divisor = Divisor::Full;
    } else if (number && !(std::abs(request.divisor_number) >= 1e-30 && std::abs(request.divisor_number) <= 1e30)) {
        refuse("divisor", stated(), ", but its magnitude must be from 1e-30 to 1e30");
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
    return (input_elements() + output_elements()) * element_bytes(dtype) + (pass == Pass::Forward ? 0 : saved_bytes());
}

Problem resolve(const Request &request) {
    if (!request.examples.empty()) return resolve_varying(request);
    check_fields(request);
    Problem problem{.op = request.op,
                    .dtype = request.dtype,
                    .layout = request.layout,
                    .batch = request.shape[0],
                    .channels = request.shape[1],
                    .rank = static_cast<int>(request.shape.size()) - 2};
    for (int axis = 0; axis < problem.rank; axis++) {
        problem.windows[problem.rank - 1 - axis] = resolve_axis(request, axis);
    }
    check_sizes(request, problem);
    resolve_divisor(request, problem);
    return problem;
}

}  // namespace pooltune::internal

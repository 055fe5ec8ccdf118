#include "problem/geometry.h"

#include <numeric>

#include "problem/refusal.h"

namespace pooltune::internal {
namespace {

void check_shape(const std::vector<int64_t> &shape) {
    const std::string stated = concat("shape is [", join(shape, ", "), "], but ");
    if (shape.size() < 3 || shape.size() > 2 + max_rank) {
        refuse_field("shape", stated, "it must be N, C and 1 to 3 spatial lengths");
    }
    if (shape[0] < 0 || shape[1] < 0) refuse_field("shape", stated, "N and C cannot be negative");
    for (size_t i = 2; i < shape.size(); i++) {
        if (shape[i] < 1 || shape[i] > max_extent) {
            refuse_field("shape", stated, "a spatial length must be from 1 to ", max_extent);
        }
    }
}

void check_list(const char *field, const std::vector<int64_t> &values, size_t rank, int64_t least) {
    if (values.size() > 1 && values.size() != rank) {
        refuse_field(field, field, " is ", show_list(values),
                     ", but it needs one value, or one for each of the shape's ", rank, " spatial axes");
    }
    for (const int64_t value : values) {
        if (value < least) refuse_field(field, field, " is ", show_list(values), ", but it must be at least ", least);
        if (value > max_extent)
            refuse_field(field, field, " is ", show_list(values), ", but it must be at most ", max_extent);
    }
}

bool all_equal(const std::vector<int64_t> &values, int64_t wanted) {
    return std::all_of(values.begin(), values.end(), [&](int64_t value) { return value == wanted; });
}

bool has_pads(const Request &request) {
    return !all_equal(request.pad_begin, 0) || !all_equal(request.pad_end, 0);
}

// For the windows that the shape alone decides.
void check_plain_window(const Request &request, const char *kind, const char *a_kind) {
    if (!request.kernel.empty())
        refuse_field("kernel", "kernel is ", show_list(request.kernel), ", but the window is ", kind);
    if (has_pads(request) || request.padding != Padding::Explicit) {
        refuse_field("padding", "padding is set, but ", a_kind, " window cannot be padded");
    }
    if (!all_equal(request.dilation, 1)) {
        refuse_field("dilation", "dilation is ", show_list(request.dilation), ", but ", a_kind,
                     " window cannot be dilated");
    }
}

void check_sliding(const Request &request) {
    if (request.kernel.empty()) {
        refuse_field("kernel", "kernel is missing: give the window's size, or ",
                     request.op == Op::Unpool ? "output_size"
                     : request.op == Op::Lp   ? "global"
                                              : "global, or output_size");
    }
    if (request.stride.empty()) {
        refuse_field("stride",
                     "stride is missing, and has no default: ONNX would assume 1 and PyTorch the kernel size");
    }
    if (request.padding == Padding::Explicit) return;
    if (has_pads(request))
        refuse_field("padding", "padding is ", name(request.padding), ", so pads cannot also be given");
    if (request.ceil_mode) {
        refuse_field("ceil_mode", "ceil_mode is true, but padding ", name(request.padding),
                     " already fixes the output size");
    }
}

void check_adaptive(const Request &request) {
    const auto stated = [&] { return concat("output_size is ", show_list(request.output_size), ", but "); };
    if (request.op == Op::Lp) refuse_field("output_size", stated(), "only max and avg can be adaptive");
    if (request.global) refuse_field("output_size", stated(), "the window is global");
    check_plain_window(request, "adaptive, since output_size is set", "an adaptive");
    if (!request.stride.empty()) {
        refuse_field("stride", "stride is ", show_list(request.stride), ", but output_size already places the windows");
    }
    if (request.ceil_mode)
        refuse_field("ceil_mode", "ceil_mode is true, but output_size already fixes the output size");
}

void check_unpool(const Request &request) {
    const char *advice = ", but unpool cannot tell from that how large its output is: give output_size instead";
    if (request.global) refuse_field("kernel", "kernel is global", advice);
    if (request.padding != Padding::Explicit) refuse_field("padding", "padding is ", name(request.padding), advice);
    if (request.ceil_mode) refuse_field("ceil_mode", "ceil_mode is true", advice);
    if (request.output_size.empty()) check_sliding(request);
}

void check_fields(const Request &request) {
    check_shape(request.shape);
    const size_t rank = request.shape.size() - 2;
    check_list("output_size", request.output_size, rank, 1);
    check_list("kernel", request.kernel, rank, 1);
    check_list("stride", request.stride, rank, 1);
    check_list("dilation", request.dilation, rank, 1);
    check_list("padding", request.pad_begin, rank, 0);
    check_list("padding", request.pad_end, rank, 0);
    if (request.op == Op::Unpool) return check_unpool(request);
    if (!request.output_size.empty()) return check_adaptive(request);
    return request.global ? check_plain_window(request, "global", "a global") : check_sliding(request);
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

Window adaptive_axis(int64_t length, int64_t outputs) {
    // A window is longest where it starts furthest into a cell, and starts are multiples of the two numbers' gcd.
    const int64_t longest = longest_adaptive_window(length, outputs);
    if (length < outputs || length % outputs > 1) {
        return {.length = length, .outputs = outputs, .kernel = longest, .adaptive = true};
    }
    return {.length = length, .outputs = outputs, .kernel = longest, .stride = length / outputs};
}

std::string on_axis(const Window &w, size_t axis) {
    return concat(" on spatial axis ", axis, " (length ", w.length, ", kernel ", w.kernel, ", stride ", w.stride,
                  ", dilation ", w.dilation, ", padding ", w.pad_begin, " and ", w.pad_end, ")");
}

// The shortest input that pools to `w.length` outputs.
Window unpooled_axis(const Window &w, size_t axis) {
    const int64_t outputs = (w.length - 1) * w.stride + w.reach() - w.pad_begin - w.pad_end;
    if (outputs < 1 || outputs > max_extent) {
        refuse_field(outputs < 1 ? "padding" : "stride", "the output's length is ", outputs, on_axis(w, axis),
                     ", but it must be from 1 to ", max_extent);
    }
    return {.length = w.length, .outputs = outputs};
}

// `axis` counts spatial axes as the user writes them, outermost first.
Window resolve_axis(const Request &request, size_t axis) {
    const auto pick = [&](const std::vector<int64_t> &values, int64_t unstated) {
        return values.empty() ? unstated : values[values.size() == 1 ? 0 : axis];
    };
    Window w{.length = request.shape[2 + axis]};
    if (request.global) return {.length = w.length, .kernel = w.length};
    if (const int64_t outputs = pick(request.output_size, 0); outputs > 0) {
        return request.op == Op::Unpool ? Window{w.length, outputs} : adaptive_axis(w.length, outputs);
    }
    w.kernel = pick(request.kernel, 1);
    w.stride = pick(request.stride, 1);
    w.dilation = pick(request.dilation, 1);
    w.pad_begin = pick(request.pad_begin, 0);
    w.pad_end = pick(request.pad_end, 0);
    if (request.op == Op::Unpool) return unpooled_axis(w, axis);
    if (request.padding != Padding::Explicit) {
        const int64_t total =
            std::max<int64_t>((ceil_div(w.length, w.stride) - 1) * w.stride + w.reach() - w.length, 0);
        w.pad_begin = request.padding == Padding::Same ? total / 2 : total - total / 2;
        w.pad_end = total - w.pad_begin;
    }
    const int64_t padded = w.length + w.pad_begin + w.pad_end;
    const int64_t slack = padded - w.reach();
    w.outputs = (request.ceil_mode ? ceil_div(slack, w.stride) : floor_div(slack, w.stride)) + 1;
    if (w.outputs < 1) {
        refuse_field("kernel", "no window fits", on_axis(w, axis), ": the kernel spans ", w.reach(), " cells of ",
                     padded);
    }
    if (request.ceil_mode && w.cell(w.outputs - 1, 0) >= w.length) w.outputs--;
    if (w.pad_begin + w.length + std::max(w.pad_end, w.overflow()) > max_extent) {
        refuse_field("padding", "the padded length exceeds ", max_extent, on_axis(w, axis));
    }
    if (const int64_t empty = first_empty_window(w); empty >= 0) {
        refuse_field("padding", "window ", empty, " holds only padding", on_axis(w, axis),
                     ", but every window needs a real cell");
    }
    return w;
}

}  // namespace

int64_t longest_adaptive_window(int64_t length, int64_t outputs) {
    return ceil_div(outputs - std::gcd(length, outputs) + length, outputs);
}

Windows resolve_windows(const Request &request) {
    check_fields(request);
    const size_t rank = request.shape.size() - 2;
    Windows windows{};
    for (size_t axis = 0; axis < rank; axis++) windows[rank - 1 - axis] = resolve_axis(request, axis);
    return windows;
}

}  // namespace pooltune::internal

// pooltune's C++ API: a header-only layer over pooltune.h, which documents the fields and the thread safety.
// Failures throw pooltune::Error.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "pooltune/pooltune.h"

namespace pooltune {

class Error : public std::runtime_error {
public:
    Error(pooltune_status status, const std::string &message) : std::runtime_error(message), status_(status) {}
    pooltune_status status() const { return status_; }

private:
    pooltune_status status_;
};

enum class Op { Max = POOLTUNE_OP_MAX, Avg = POOLTUNE_OP_AVG, Lp = POOLTUNE_OP_LP, Unpool = POOLTUNE_OP_UNPOOL };
enum class DataType {
    F32 = POOLTUNE_DTYPE_F32,
    F16 = POOLTUNE_DTYPE_F16,
    BF16 = POOLTUNE_DTYPE_BF16,
    F64 = POOLTUNE_DTYPE_F64,
    I8 = POOLTUNE_DTYPE_I8,
    U8 = POOLTUNE_DTYPE_U8
};
enum class Layout { ChannelsFirst = POOLTUNE_CHANNELS_FIRST, ChannelsLast = POOLTUNE_CHANNELS_LAST };
enum class Device { Cpu = POOLTUNE_DEVICE_CPU, Cuda = POOLTUNE_DEVICE_CUDA, OpenCl = POOLTUNE_DEVICE_OPENCL };
enum class Window {
    Sliding = POOLTUNE_WINDOW_SLIDING,
    Global = POOLTUNE_WINDOW_GLOBAL,
    Adaptive = POOLTUNE_WINDOW_ADAPTIVE
};
enum class PaddingMode {
    Explicit = POOLTUNE_PADDING_EXPLICIT,
    Same = POOLTUNE_PADDING_SAME,
    SameLower = POOLTUNE_PADDING_SAME_LOWER
};
enum class Divisor {
    Unstated = POOLTUNE_DIVISOR_UNSTATED,
    Valid = POOLTUNE_DIVISOR_VALID,
    Padded = POOLTUNE_DIVISOR_PADDED,
    Full = POOLTUNE_DIVISOR_FULL,
    Number = POOLTUNE_DIVISOR_NUMBER
};
enum class Ties { First = POOLTUNE_TIES_FIRST, All = POOLTUNE_TIES_ALL, Split = POOLTUNE_TIES_SPLIT };
enum class Indices {
    Plane = POOLTUNE_INDICES_PLANE,
    Tensor = POOLTUNE_INDICES_TENSOR,
    TensorColumnMajor = POOLTUNE_INDICES_TENSOR_COLUMN_MAJOR
};
enum class IndexType { I64 = POOLTUNE_INDEX_I64, I32 = POOLTUNE_INDEX_I32 };
enum class Pass {
    Forward = POOLTUNE_PASS_FORWARD,
    ForwardTraining = POOLTUNE_PASS_FORWARD_TRAINING,
    Backward = POOLTUNE_PASS_BACKWARD,
    BackwardFromXY = POOLTUNE_PASS_BACKWARD_FROM_XY
};

// Per-axis lists take one value for each spatial axis, or one for all.
struct Problem {
    Op op = Op::Max;
    std::vector<int64_t> shape{};  // N, C, spatial..., whatever the layout
    Window window = Window::Sliding;
    std::vector<int64_t> kernel{};
    std::vector<int64_t> stride{};
    std::vector<int64_t> padding{};  // On both sides, unless padding_end is given.
    std::vector<int64_t> padding_end{};
    PaddingMode padding_mode = PaddingMode::Explicit;
    std::vector<int64_t> dilation{};
    bool ceil_mode = false;
    Divisor divisor = Divisor::Unstated;
    double divisor_number = 0;
    Layout layout = Layout::ChannelsFirst;
    DataType dtype = DataType::F32;
    Device device = Device::Cpu;
    std::vector<Pass> passes{};  // Empty allows all that it has.
    bool require_tuned = false;
    std::vector<int64_t> expected_output{};
    std::vector<int64_t> output_size{};  // For max and avg, it implies Window::Adaptive.
    double p = 2;
    Ties ties = Ties::First;
    int32_t zero_point = 0;
    Indices indices = Indices::Plane;
    IndexType index_type = IndexType::I64;
};

struct Call {
    const void *x = nullptr;
    void *y = nullptr;
    const void *dy = nullptr;
    void *saved = nullptr;
    void *dx = nullptr;
    void *workspace = nullptr;
    size_t workspace_bytes = 0;
    pooltune_parallel_for *parallel_for = nullptr;
    void *pool = nullptr;
    void *stream = nullptr;  // A CUDA stream or an OpenCL queue.
};

namespace detail {

inline void check(pooltune_status status) {
    if (status != POOLTUNE_OK) throw Error(status, pooltune_last_error());
}

inline void copy_list(const char *field, const std::vector<int64_t> &from, int64_t *to, size_t count) {
    if (from.size() > 1 && from.size() != count) {
        throw Error(POOLTUNE_INVALID_PROBLEM, std::string(field) + " has " + std::to_string(from.size()) +
                                                  " values, but this shape needs " + std::to_string(count));
    }
    for (size_t i = 0; i < count && !from.empty(); i++) to[i] = from[from.size() == 1 ? 0 : i];
}

inline pooltune_problem to_c(const Problem &problem) {
    const size_t axes = problem.shape.size();
    if (axes < 3 || axes > 5) {
        throw Error(POOLTUNE_INVALID_PROBLEM,
                    "shape has " + std::to_string(axes) + " values, but it must be N, C and 1 to 3 spatial lengths");
    }
    pooltune_problem c = POOLTUNE_PROBLEM_INIT;
    c.op = static_cast<int32_t>(problem.op);
    c.dtype = static_cast<int32_t>(problem.dtype);
    c.layout = static_cast<int32_t>(problem.layout);
    c.device = static_cast<int32_t>(problem.device);
    c.rank = static_cast<int32_t>(axes - 2);
    const bool adaptive = !problem.output_size.empty() && problem.op != Op::Unpool && problem.window == Window::Sliding;
    c.window = static_cast<int32_t>(adaptive ? Window::Adaptive : problem.window);
    copy_list("shape", problem.shape, c.shape, axes);
    copy_list("kernel", problem.kernel, c.kernel, axes - 2);
    copy_list("stride", problem.stride, c.stride, axes - 2);
    copy_list("dilation", problem.dilation, c.dilation, axes - 2);
    copy_list("padding", problem.padding, c.pad_begin, axes - 2);
    copy_list("padding_end", problem.padding_end.empty() ? problem.padding : problem.padding_end, c.pad_end, axes - 2);
    copy_list("expected_output", problem.expected_output, c.expected_output, axes);
    copy_list("output_size", problem.output_size, c.output_size, axes - 2);
    if (problem.op == Op::Unpool && !problem.output_size.empty() && c.output_size[0] == 0) {  // In C, 0 is unstated.
        throw Error(POOLTUNE_INVALID_PROBLEM, "output_size is 0, but it must be at least 1");
    }
    c.padding = static_cast<int32_t>(problem.padding_mode);
    c.ceil_mode = problem.ceil_mode ? 1 : 0;
    c.divisor = static_cast<int32_t>(problem.divisor);
    c.divisor_number = problem.divisor_number;
    c.require_tuned = problem.require_tuned ? 1 : 0;
    c.p = problem.p;
    c.ties = static_cast<int32_t>(problem.ties);
    c.zero_point = problem.zero_point;
    c.indices = static_cast<int32_t>(problem.indices);
    c.index_type = static_cast<int32_t>(problem.index_type);
    for (const Pass pass : problem.passes) c.passes |= static_cast<int32_t>(pass);
    return c;
}

}  // namespace detail

// Copies share one immutable plan, which may outlive its context.
class Plan {
public:
    void forward(const Call &call) const { run(pooltune_forward, call); }
    void forward_training(const Call &call) const { run(pooltune_forward_training, call); }
    void backward(const Call &call) const { run(pooltune_backward, call); }
    void backward_from_xy(const Call &call) const { run(pooltune_backward_from_xy, call); }
    void saved_to_indices(const Call &call, void *indices) const { run(pooltune_saved_to_indices, call, indices); }
    void indices_to_saved(const Call &call, const void *indices) const {
        run(pooltune_indices_to_saved, call, indices);
    }

    std::vector<int64_t> output_shape() const {
        std::vector<int64_t> shape(5);
        shape.resize(pooltune_plan_output_shape(get(), shape.data()));
        return shape;
    }
    size_t output_elements() const {
        size_t elements = 1;
        for (const int64_t extent : output_shape()) elements *= static_cast<size_t>(extent);
        return elements;
    }
    size_t saved_bytes() const { return pooltune_plan_saved_bytes(get()); }
    size_t workspace_bytes() const { return pooltune_plan_workspace_bytes(get()); }
    bool is_tuned(Pass pass) const { return pooltune_plan_is_tuned(get(), static_cast<int32_t>(pass)) != 0; }
    std::string explain() const { return pooltune_plan_explain(get()); }
    const pooltune_plan *get() const { return plan_.get(); }

private:
    friend class Context;
    explicit Plan(pooltune_plan *plan) : plan_(plan, pooltune_plan_destroy) {}

    template <class Function, class... More>
    void run(Function function, const Call &call, More... more) const {
        const pooltune_call c{sizeof(pooltune_call),
                              call.x,
                              call.y,
                              call.saved,
                              call.dy,
                              call.dx,
                              call.workspace,
                              call.workspace_bytes,
                              call.parallel_for,
                              call.pool,
                              call.stream};
        detail::check(function(get(), &c, more...));
    }

    std::shared_ptr<pooltune_plan> plan_;
};

struct ContextOptions {
    int threads = 0;
    const char *max_target = nullptr;
};

class Context {
public:
    Context() : Context(ContextOptions{}) {}
    explicit Context(const ContextOptions &options) {
        const pooltune_context_options c{sizeof(pooltune_context_options), options.threads, options.max_target};
        pooltune_context *context = nullptr;
        detail::check(pooltune_context_create(&c, &context));
        context_.reset(context);
    }

    void add(const pooltune_kernels *kernels) const { detail::check(pooltune_context_add(get(), kernels)); }
    void load(const std::string &path) const { detail::check(pooltune_context_load(get(), path.c_str())); }

    Plan plan(const Problem &problem) const {
        const pooltune_problem c = detail::to_c(problem);
        pooltune_plan *plan = nullptr;
        detail::check(pooltune_plan_create(get(), &c, &plan));
        return Plan(plan);
    }

    int threads() const { return static_cast<int>(pooltune_context_threads(get())); }
    pooltune_context *get() const { return context_.get(); }

private:
    std::unique_ptr<pooltune_context, void (*)(pooltune_context *)> context_{nullptr, pooltune_context_destroy};
};

}  // namespace pooltune

#include "bench/onednn.h"

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>

#include "problem/text.h"
#include "problem/view.h"

namespace pooltune::internal {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

// A memory format's tag at each rank.
struct Format {
    const char *name;
    std::array<Tag, max_rank> tags;
};

constexpr Format channels_first{"channels_first", {Tag::ncw, Tag::nchw, Tag::ncdhw}};
constexpr Format channels_last{"channels_last", {Tag::nwc, Tag::nhwc, Tag::ndhwc}};
constexpr Format blocks_of_8{"blocks of 8", {Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c}};
constexpr Format blocks_of_16{"blocks of 16", {Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c}};

const dnnl::engine &cpu() {
    static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    return engine;
}

memory::desc tensor(const std::vector<int64_t> &shape, DataType dtype, const Format &format) {
    using Type = memory::data_type;
    constexpr std::array types{Type::f32, Type::f16, Type::bf16, Type::f64, Type::s8, Type::u8};
    return {shape, types[static_cast<size_t>(dtype)], format.tags[shape.size() - 3]};
}

const Format &plain_format(const Problem &problem) {
    return problem.layout == Layout::ChannelsLast ? channels_last : channels_first;
}

std::optional<dnnl::algorithm> pooling_algorithm(const Problem &problem) {
    const View view = make_view(problem);  // It knows when two divisors come to the same thing.
    if (view.op == Op::Lp || view.op == Op::Unpool || std::ranges::any_of(problem.windows, &Window::adaptive))
        return std::nullopt;
    if (view.op == Op::Max) return dnnl::algorithm::pooling_max;
    if (view.divisor == Divisor::Valid) return dnnl::algorithm::pooling_avg_exclude_padding;
    if (view.zero_point != 0 && std::ranges::any_of(problem.windows, &Window::is_clipped)) return std::nullopt;
    if (view.divisor_number == static_cast<double>(view.taps())) return dnnl::algorithm::pooling_avg_include_padding;
    return std::nullopt;
}

// Primitives that run in order, from a pass's source to its result.
class Chain {
public:
    Chain(const memory::desc &source, const memory::desc &result)
        : source_(source, cpu(), DNNL_MEMORY_NONE), result_(result, cpu(), DNNL_MEMORY_NONE), stream_(cpu()) {}

    // Runs `primitive` from `from` to `to`, with a reorder on either side if that is not the format at hand.
    void build(const dnnl::primitive &primitive, const memory::desc &from, const memory::desc &to, bool backward,
               const memory &positions = {}) {
        const memory input = from == source_.get_desc() ? source_ : memory(from, cpu());
        const memory output = to == result_.get_desc() ? result_ : memory(to, cpu());
        Arguments arguments{{backward ? DNNL_ARG_DIFF_DST : DNNL_ARG_SRC, input},
                            {backward ? DNNL_ARG_DIFF_SRC : DNNL_ARG_DST, output}};
        if (positions) arguments.emplace(DNNL_ARG_WORKSPACE, positions);
        reorder(source_, input);
        steps_.emplace_back(primitive, arguments);
        reorder(output, result_);
    }

    void operator()(const Operands &operands) {
        source_.set_data_handle(operands.source.data());
        result_.set_data_handle(operands.result.data());
        for (const auto &[primitive, arguments] : steps_) primitive.execute(stream_, arguments);
        stream_.wait();
    }

private:
    using Arguments = std::unordered_map<int, memory>;

    void reorder(const memory &from, const memory &to) {
        if (from != to)
            steps_.emplace_back(dnnl::reorder(from, to), Arguments{{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
    }

    memory source_, result_;
    dnnl::stream stream_;
    std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
};

struct Geometry {
    memory::dims stride, kernel, dilation, pad_begin, pad_end;

    explicit Geometry(const Problem &problem) {
        for (int axis = problem.rank - 1; axis >= 0; axis--) {
            const Window &w = problem.windows[axis];
            stride.push_back(w.stride);
            kernel.push_back(w.kernel);
            dilation.push_back(w.dilation - 1);
            pad_begin.push_back(w.pad_begin);
            pad_end.push_back(w.overflow());  // oneDNN has no ceil mode.
        }
    }
};

void run_on_timing_input(Chain &forward, const Problem &problem) {
    const OperandBytes bytes = operand_bytes(problem, Pass::Forward);
    const GuardedBuffer x(bytes.source);
    const GuardedBuffer y(bytes.result);
    fill_timing_input(x.all().first(bytes.source), problem);
    forward({.source = x.all(), .result = y.all(), .saved = {}});
}

PeerRoute pooling_route(const Problem &problem, Pass pass, dnnl::algorithm algorithm, const Format &format) {
    const Geometry g(problem);
    const memory::desc x = tensor(problem.input_shape(), problem.dtype, format);
    const memory::desc y = tensor(problem.output_shape(), problem.dtype, format);
    const memory::desc plain_x = tensor(problem.input_shape(), problem.dtype, plain_format(problem));
    const memory::desc plain_y = tensor(problem.output_shape(), problem.dtype, plain_format(problem));
    const std::string via = &format == &plain_format(problem) ? "" : concat(" via ", format.name);

    const auto kind = pass == Pass::Forward ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training;
    const dnnl::pooling_forward::primitive_desc forward_desc(cpu(), kind, algorithm, x, y, g.stride, g.kernel,
                                                             g.dilation, g.pad_begin, g.pad_end);
    const bool saves = problem.op == Op::Max && pass != Pass::Forward;
    const memory positions = saves ? memory(forward_desc.workspace_desc(), cpu()) : memory();
    Chain forward(plain_x, plain_y);
    forward.build(dnnl::pooling_forward(forward_desc), x, y, false, positions);
    if (!is_backward(pass)) return {forward_desc.impl_info_str() + via, forward};

    if (saves) run_on_timing_input(forward, problem);
    const dnnl::pooling_backward::primitive_desc backward_desc(cpu(), algorithm, x, y, g.stride, g.kernel, g.dilation,
                                                               g.pad_begin, g.pad_end, forward_desc);
    Chain backward(plain_y, plain_x);
    backward.build(dnnl::pooling_backward(backward_desc), y, x, true, positions);
    if (pass == Pass::Backward) return {backward_desc.impl_info_str() + via, backward};
    // It has to find its positions again. That writes the same y.
    return {concat(backward_desc.impl_info_str(), " after forward", via), [=](const Operands &operands) mutable {
                forward({.source = operands.x, .result = operands.y, .saved = {}});
                backward(operands);
            }};
}

PeerRoute reduction_route(const Problem &problem) {
    const memory::desc x = tensor(problem.input_shape(), problem.dtype, plain_format(problem));
    const memory::desc y = tensor(problem.output_shape(), problem.dtype, plain_format(problem));
    const auto algorithm = problem.op == Op::Max  ? dnnl::algorithm::reduction_max
                           : problem.op == Op::Lp ? dnnl::algorithm::reduction_norm_lp_sum
                                                  : dnnl::algorithm::reduction_mean;
    const dnnl::reduction::primitive_desc desc(cpu(), algorithm, x, y, static_cast<float>(problem.p), 0);
    Chain chain(x, y);
    chain.build(dnnl::reduction(desc), x, y, false);
    return {concat(desc.impl_info_str(), " reduction"), chain};
}

// OpenMP's workers spin for milliseconds after a call, on cores that the next contender needs. This ends them; the
// next call starts new ones, which then spin between calls as they do by default.
void rest_onednn() {
    const int threads = omp_get_max_threads();
    omp_pause_resource_all(omp_pause_soft);
    omp_set_num_threads(threads);
}

std::vector<PeerRoute> onednn_routes(const Job &job, TimingTensors &tensors) {
    const Problem problem = resolve(job.request);
    const Pass pass = job.pass;
    if (job.converts() || (pass == Pass::BackwardFromXY && problem.ties != Ties::First)) return {};
    const std::optional<dnnl::algorithm> algorithm = pooling_algorithm(problem);
    std::vector<PeerRoute> routes;
    const auto attempt = [&](auto make_route) {
        try {
            PeerRoute route = make_route();
            const TimedCall call{.run = [&tensors, run = route.run] { run(tensors.next()); }, .rest = rest_onednn};
            route.time_batch = [call] { return time_one_batch(call); };
            routes.push_back(std::move(route));
        } catch (const dnnl::error &error) {
            if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) throw;
        }
    };
    if ((algorithm || problem.op == Op::Lp) && pass == Pass::Forward &&
        std::ranges::all_of(problem.windows, &Window::is_whole)) {
        attempt([&] { return reduction_route(problem); });
    }
    if (!algorithm) return routes;
    attempt([&] { return pooling_route(problem, pass, *algorithm, plain_format(problem)); });
    const auto avx512 = static_cast<unsigned>(dnnl::cpu_isa::avx512_core);  // These values are bit masks.
    const bool wide = (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & avx512) == avx512;
    attempt([&] { return pooling_route(problem, pass, *algorithm, wide ? blocks_of_16 : blocks_of_8); });
    if (problem.layout == Layout::ChannelsFirst) {
        attempt([&] { return pooling_route(problem, pass, *algorithm, channels_last); });
    }
    return routes;
}

}  // namespace

std::optional<Peer> start_onednn(int threads, Target target) {
    omp_set_num_threads(threads);
    if (target < host_target()) {  // SSE4.1 is as low as oneDNN goes.
        dnnl::set_max_cpu_isa(target == Target::X86_64_V3 ? dnnl::cpu_isa::avx2 : dnnl::cpu_isa::sse41);
    }
    const dnnl::version_t &version = *dnnl::version();
    return Peer{"onednn", concat(version.major, ".", version.minor, ".", version.patch), onednn_routes};
}

}  // namespace pooltune::internal

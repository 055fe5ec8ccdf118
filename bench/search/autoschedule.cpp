// pooltune-autoschedule CONFIG INDEX AUTOSCHEDULER loops|unrolled FILE.o: the direct algorithm for one of a config's
// kernels, as one of Halide's autoschedulers schedules it for one thread of this CPU. With FILE.o alone, the runtime.
//
// It knows every extent and stride as a constant, and may assume that there is no NaN.
#include <Halide.h>

#include "bench/search/direct.h"
#include "generators/tool_main.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::ImageParam;
using Halide::RDom;
using Halide::Tuple;
using Point = std::array<Expr, max_rank>;

int narrow(int64_t value) {
    return static_cast<int>(value);
}

class Direct {
public:
    Direct(const KernelSpec &spec, Spelling spelling)
        : view_(spec.view), pass_(spec.pass), unrolled_(spelling == Spelling::Unrolled) {
        for (const Axis &axis : direct_axes(view_, false)) {
            slots_.push_back(axis.slot);
            vars_.emplace_back();
        }
        at_.fill(0);
        for (size_t i = 0; i < slots_.size(); i++) at_[slots_[i]] = vars_[i];
        const int rank = static_cast<int>(slots_.size());
        source_ = ImageParam(Halide::Float(32), rank, "source");
        saved_ = ImageParam(Halide::UInt(8 * position_bytes(view_.taps())), rank, "saved");
    }

    void compile(const std::string &autoscheduler, const std::string &file) {
        const bool backward = is_backward(pass_);
        Func result("result");
        result(vars_) = !backward ? pool() : view_.op == Op::Max && !unrolled_ ? scatter() : gather();
        std::vector<Halide::Argument> arguments{source_};
        fix(source_, backward);
        if (backward && view_.op == Op::Max) {
            arguments.emplace_back(saved_);
            fix(saved_, true);
        }
        // Only the first output takes bounds, which the positions share.
        fix(result.output_buffers().front(), !backward);
        fix_strides(result.output_buffers().back(), !backward);
        for (size_t i = 0; const Axis &axis : direct_axes(view_, !backward))
            result.set_estimate(vars_[i++], 0, axis.extent);

        Halide::load_plugin(concat(POOLTUNE_HALIDE_PLUGINS "/libautoschedule_", autoscheduler, ".so"));
        std::string plugin = autoscheduler;
        plugin[0] = static_cast<char>(std::toupper(plugin[0]));
        const Halide::Target target = Halide::get_host_target().with_feature(Halide::Target::NoRuntime);
        Halide::Pipeline pipeline(result);
        pipeline.apply_autoscheduler(target, {plugin, {{"parallelism", "1"}}});
        pipeline.compile_to_object(file, arguments, direct_function, target);
    }

private:
    void fix(Halide::OutputImageParam buffer, bool pooled) const {
        for (int i = 0; const Axis &axis : direct_axes(view_, pooled)) {
            buffer.dim(i++).set_bounds(0, axis.extent).set_estimate(0, axis.extent);
        }
        fix_strides(buffer, pooled);
    }

    void fix_strides(Halide::OutputImageParam buffer, bool pooled) const {
        for (int i = 0; const Axis &axis : direct_axes(view_, pooled)) buffer.dim(i++).set_stride(axis.stride);
    }

    std::vector<Expr> index(const Point &point) const {
        std::vector<Expr> all;
        all.reserve(slots_.size());
        for (const int slot : slots_) all.push_back(slot == 0 || slot > max_rank ? at_[slot] : point[slot - 1]);
        return all;
    }

    Point here() const { return {at_[1], at_[2], at_[3]}; }

    Point cell(const Point &output, const Point &tap) const {
        Point point;
        for (int a = 0; a < max_rank; a++) {
            const Window &w = view_.windows[a];
            point[a] = output[a] * narrow(w.stride) - narrow(w.pad_begin) + tap[a] * narrow(w.dilation);
        }
        return point;
    }

    Expr position(const Point &tap) const {
        const Windows &w = view_.windows;
        return Halide::cast(saved_.type(), (tap[2] * narrow(w[1].kernel) + tap[1]) * narrow(w[0].kernel) + tap[0]);
    }

    Expr divisor(const Point &output) const {
        if (view_.divisor == Divisor::Number) return static_cast<float>(view_.divisor_number);
        Expr count = 1;
        for (int a = 0; a < max_rank; a++) {
            const Range counted = view_.counted_cells(a);
            const Expr first = cell(output, {0, 0, 0})[a];
            count *=
                min(first + narrow(view_.windows[a].kernel), narrow(counted.end)) - max(first, narrow(counted.begin));
        }
        return Halide::cast<float>(count);
    }

    // `inside`, with `outside` beyond it along the axes for which `needs` holds.
    Func padded(const Func &inside, const Expr &outside, bool pooled, bool (*needs)(const Window &)) const {
        Halide::Region region(slots_.size());
        for (size_t i = 0; const Axis &axis : direct_axes(view_, pooled)) {
            const bool spatial = axis.slot > 0 && axis.slot <= max_rank;
            if (spatial && needs(view_.windows[axis.slot - 1])) region[i] = {0, axis.extent};
            i++;
        }
        const bool any = std::ranges::any_of(view_.windows, needs);
        return any ? Halide::BoundaryConditions::constant_exterior(inside, outside, region) : inside;
    }

    // Halide's loops over a box, less those of one step.
    static Point loops(const std::array<int, max_rank> &extents) {
        Halide::Region region;
        for (const int extent : extents) {
            if (extent > 1) region.emplace_back(0, extent);
        }
        Point point{0, 0, 0};
        if (region.empty()) return point;
        const RDom domain(region);
        for (int a = 0, next = 0; a < max_rank; a++) {
            if (extents[a] > 1) point[a] = domain[next++];
        }
        return point;
    }

    Tuple fold(Tuple total, const std::function<Tuple(const Tuple &, const Point &)> &step) const {
        const std::array<int, max_rank> n = direct_terms(view_, pass_);
        if (unrolled_) {
            for (int i = 0; i < n[0] * n[1] * n[2]; i++)
                total = step(total, {i % n[0], i / n[0] % n[1], i / n[0] / n[1]});
            return total;
        }
        Func folded("folded");
        folded(vars_) = total;
        folded(vars_) = step(values(folded), loops(n));
        return values(folded);
    }

    Tuple values(const Func &func) const { return func.outputs() == 1 ? Tuple(Expr(func(vars_))) : Tuple(func(vars_)); }

    Tuple pool() const {
        const Expr nothing = view_.op == Op::Max ? Halide::Float(32).min() : Expr(0.0F);
        const Func x = padded(source_, nothing, false, [](const Window &w) { return w.is_clipped(); });
        const auto read = [&](const Point &tap) { return Expr(x(index(cell(here(), tap)))); };
        if (pass_ == Pass::ForwardTraining) {
            return fold({nothing, position({0, 0, 0})}, [&](const Tuple &best, const Point &tap) {
                const Expr value = read(tap);
                return Tuple(max(value, best[0]), select(value > best[0], position(tap), best[1]));
            });
        }
        const Tuple total = fold(Tuple(nothing), [&](const Tuple &so_far, const Point &tap) {
            return Tuple(view_.op == Op::Max ? max(so_far[0], read(tap)) : so_far[0] + read(tap));
        });
        return view_.op == Op::Max ? total : Tuple(total[0] / divisor(here()));
    }

    // Each cell adds up the windows that hold it.
    Tuple gather() const {
        const auto overruns = [](const Window &w) {
            return !w.is_whole() && (w.kernel != w.stride || w.length != w.outputs * w.stride || w.is_clipped());
        };
        Func share("share");
        share(vars_) = view_.op == Op::Max ? source_(vars_) : source_(vars_) / divisor(here());
        const Func dy = padded(share, 0.0F, true, overruns);
        const Func winner = padded(saved_, position({0, 0, 0}), true, overruns);
        return fold(Tuple(Expr(0.0F)), [&](const Tuple &sum, const Point &back) {
            Point output;
            Point tap;
            Expr holds = Halide::Internal::const_true();
            for (int a = 0; a < max_rank; a++) {
                const Window &w = view_.windows[a];
                const Expr offset = at_[a + 1] + narrow(w.pad_begin);
                output[a] = w.is_whole() ? 0 : offset / narrow(w.stride) - back[a];
                tap[a] = w.is_whole() ? offset : offset % narrow(w.stride) + back[a] * narrow(w.stride);
                if (!w.is_whole()) holds = holds && tap[a] < narrow(w.kernel);
            }
            if (view_.op == Op::Max) holds = holds && winner(index(output)) == position(tap);
            return Tuple(sum[0] + select(holds, dy(index(output)), 0.0F));
        });
    }

    // Each window adds its gradient where its position points.
    Tuple scatter() const {
        const Windows &w = view_.windows;
        const Point output = loops({narrow(w[0].outputs), narrow(w[1].outputs), narrow(w[2].outputs)});
        const Expr won = Halide::cast<int>(saved_(index(output)));
        const int width = narrow(w[0].kernel);
        const int height = narrow(w[1].kernel);
        Point target = cell(output, {won % width, won / width % height, won / width / height});
        for (int a = 0; a < max_rank; a++) target[a] = clamp(target[a], 0, narrow(w[a].length) - 1);
        Func dx("dx");
        dx(vars_) = 0.0F;
        dx(index(target)) += source_(index(output));
        return values(dx);
    }

    View view_;
    Pass pass_;
    bool unrolled_;
    std::vector<int> slots_;
    std::vector<Halide::Var> vars_;
    std::array<Expr, max_rank + 2> at_;  // By slot.
    ImageParam source_, saved_;
};

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    using namespace pooltune::internal;
    return run_tool([&] {
        if (argc == 2) return Halide::compile_standalone_runtime(argv[1], Halide::get_host_target());
        if (argc != 6) throw std::invalid_argument("this tool is run by pooltune-search-bench");
        const KernelSpec spec = kernel_tasks(read_config(argv[1])).at(std::stoul(argv[2])).spec;
        Direct(spec, from_name<Spelling>(argv[4]).value()).compile(argv[3], argv[5]);
    });
}

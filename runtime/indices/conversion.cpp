// Converts between saved positions and indices on the CPU. The windows' places are tabulated for one run of outputs,
// and every other run is that table, shifted.
#include <atomic>

#include "runtime/context.h"
#include "runtime/cpu_runner.h"
#include "runtime/executor.h"
#include "runtime/failure.h"
#include "runtime/indices/conversion_loops.h"

namespace pooltune::internal {
namespace {

constexpr int64_t max_run = 1024;
constexpr int64_t max_adaptive_run = 1 << 16;  // A shifted table cannot serve the rest of an adaptive axis.

// Along y's inner, width, height, depth and outer.
constexpr int dimensions = max_rank + 2;
using Coordinates = std::array<int64_t, dimensions>;
using Place = Placement<std::type_identity_t>;

class Runs {
public:
    Runs(const Problem &problem, Conversion conversion, Target target)
        : windows_(problem.windows),
          convert_(choose_convert(problem, conversion, target)),
          source_bytes_(problem.saved_element_bytes()),
          result_bytes_(index_bytes(problem.index_type)) {
        if (conversion == Conversion::ToSaved) std::swap(source_bytes_, result_bytes_);
        const int64_t inner = problem.layout == Layout::ChannelsLast ? problem.channels : 1;
        extents_ = {inner, windows_[0].outputs, windows_[1].outputs, windows_[2].outputs,
                    problem.batch * problem.channels / inner};
        number(problem);
        tabulate();
    }

    int64_t count() const {
        int64_t runs = 1;
        for (int d = 0; d < dimensions; d++) runs *= ceil_div(extents_[d], spans_[d]);
        return runs;
    }

    // Stops at the first element whose index is outside its window, and returns it. Otherwise returns INT64_MAX.
    int64_t convert(const Tensors &tensors, Range runs) const {
        Coordinates at{};
        int64_t element = 0;
        for (int64_t d = 0, rest = runs.begin, step = 1; d < dimensions; step *= extents_[d++]) {
            at[d] = rest % ceil_div(extents_[d], spans_[d]) * spans_[d];
            rest /= ceil_div(extents_[d], spans_[d]);
            element += at[d] * step;
        }
        for (int64_t i = 0; i < runs.size(); i++, advance(at, spans_)) {
            int64_t size = 1;
            for (int d = 0; d < dimensions; d++) size *= std::min(spans_[d], extents_[d] - at[d]);
            const ConversionRun run{&numbering_, &table_, place(at), tensors.source + element * source_bytes_,
                                    tensors.result + element * result_bytes_};
            if (!convert_(&run, 0, size)) {
                for (int64_t j = 0; j < size; j++) {
                    if (!convert_(&run, j, j + 1)) return element + j;
                }
            }
            element += size;
        }
        return INT64_MAX;
    }

private:
    void number(const Problem &problem) {
        const int64_t width = windows_[0].kernel, height = windows_[1].kernel;
        if (problem.indices == Indices::TensorColumnMajor) std::reverse(order_.begin(), order_.begin() + problem.rank);
        std::array<uint64_t, max_rank> tap_steps{};
        for (int i = 0; i < max_rank; i++) {
            const Window &w = windows_[order_[i]];
            numbering_.axes[i] = {w.length, w.dilation,
                                  std::array<int64_t, max_rank>{1, width, width * height}[order_[i]]};
            tap_steps[order_[i]] = static_cast<uint64_t>(numbering_.cells) * w.dilation;
            numbering_.cells *= w.length;
        }
        numbering_.offsets = {windows_, tap_steps};
        plane_step_ = plane_step(problem.indices, numbering_.cells);
    }

    // A run spans whole dimensions while they fit, and then part of one.
    void tabulate() {
        spans_.fill(1);
        int64_t size = 1;
        for (int d = 0; d < dimensions; d++) {
            const bool adaptive = d >= 1 && d <= max_rank && windows_[d - 1].adaptive;
            if (adaptive && size * extents_[d] > (size < 64 ? max_adaptive_run : max_run)) break;
            spans_[d] = adaptive ? extents_[d] : std::clamp<int64_t>(max_run / size, 1, extents_[d]);
            size *= spans_[d];
            if (spans_[d] < extents_[d]) break;
        }
        const Place first = place({});
        Coordinates at{};
        for (int64_t i = 0; i < size; i++, advance(at, {1, 1, 1, 1, 1})) {
            const Place next = place(at);
            table_.origin.push_back(next.origin - first.origin);
            table_.plane.push_back(next.plane);
            for (int axis = 0; axis < max_rank; axis++) {
                table_.start[axis].push_back(next.start[axis] - first.start[axis]);
                table_.taps[axis].push_back(next.taps[axis] - first.taps[axis]);
            }
        }
    }

    void advance(Coordinates &at, const Coordinates &steps) const {
        for (int d = 0; d < dimensions && (at[d] += steps[d]) >= extents_[d]; d++) at[d] = 0;
    }

    Place place(const Coordinates &at) const {
        Place place;
        place.origin = place.plane = (at.back() * extents_[0] + at[0]) * plane_step_;
        uint64_t step = 1;
        for (int i = 0; i < max_rank; i++) {
            const Window &w = windows_[order_[i]];
            const int64_t start = w.cell(at[1 + order_[i]], 0);
            place.origin += start * step;
            place.start[i] = static_cast<uint32_t>(start);
            place.taps[i] = static_cast<uint32_t>(w.taps(at[1 + order_[i]]));
            step *= w.length;
        }
        return place;
    }

    Windows windows_;
    Convert convert_;
    int64_t source_bytes_, result_bytes_, plane_step_ = 0;
    std::array<int, max_rank> order_{0, 1, 2};  // The window of each of the numbering's axes.
    Coordinates extents_{}, spans_{};
    Numbering numbering_;
    Placement<Column> table_;
};

// One call.
class Conversions final : public Kernel {
public:
    explicit Conversions(const Runs &runs) : runs_(runs) {}

    int64_t units() const override { return runs_.count(); }
    std::string describe() const override { return "runs of y"; }
    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        const int64_t wrong = runs_.convert(tensors, units);
        int64_t known = first_wrong;
        while (wrong < known && !first_wrong.compare_exchange_weak(known, wrong)) {
        }
    }

    mutable std::atomic<int64_t> first_wrong = INT64_MAX;

private:
    const Runs &runs_;
};

class ConversionExecutor final : public Executor {
public:
    ConversionExecutor(Context &context, const Problem &problem, Conversion conversion)
        : runs_(problem, conversion, context.target),
          index_type_(problem.index_type),
          runner_(context, runs_.count(), 0,
                  static_cast<double>(problem.saved_bytes() + problem.output_elements() * index_bytes(index_type_))) {}

    std::string describe() const override { return runner_.describe(Conversions(runs_)); }

    void run(const CallTensors &tensors, const pooltune_call &call) const override {
        const Conversions conversions(runs_);
        runner_.run(conversions, tensors, call);
        if (const int64_t wrong = conversions.first_wrong; wrong != INT64_MAX) {
            throw Failure(POOLTUNE_BAD_INDEX, "element ", wrong, " of the indices is ",
                          read_index(tensors[0].start, index_type_, wrong), ", but that is not a cell of its window");
        }
    }

private:
    Runs runs_;
    IndexType index_type_;
    CpuRunner runner_;
};

}  // namespace

std::unique_ptr<Executor> make_cpu_executor(Context &context, const ConversionToRun &job) {
    return std::make_unique<ConversionExecutor>(context, job.problem, job.conversion);
}

}  // namespace pooltune::internal

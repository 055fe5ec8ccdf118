// Compile time follows the length of the unrolled code.
#include "schedules/compile_time.h"

#include "schedules/gpu/tiles.h"
#include "schedules/tiling.h"

namespace pooltune::internal {
namespace {

constexpr double least_seconds = 0.12;
constexpr double operations_per_second = 900;

int64_t gpu_operations(const KernelSpec &spec, const Schedule &s) {
    if (spec.view.is_global()) return int64_t{s.unroll} * s.vector_width;
    int64_t operations = 0;
    for (const gpu::Step &step : gpu::Tiles(spec, s).steps) operations += gpu::work(spec, step).code;
    return operations;
}

// On vectors of the schedule's width.
int64_t cpu_operations(const KernelSpec &spec, const Schedule &s) {
    const Tiling tiling(spec, s);
    const auto vectors = [&](const Box &box) { return unrolled_vectors(tiling, s, box); };
    if (s.algorithm == Algorithm::Reduce) return int64_t{4} * std::max(s.group, 2) * (1 + s.unroll);
    if (s.algorithm != Algorithm::Separable && s.algorithm != Algorithm::Staged) return 0;
    if (doubles_in_scratch(spec, s)) return 0;
    if (sends_by_tap(spec) && is_adaptive(spec.view)) return adaptive_tests(spec.view);
    int64_t each_result = 1, staged = 0;
    for (int axis = 0; axis < pooled_rank(spec.view); axis++) {
        const UnrolledAxis along(spec, tiling, axis);
        each_result = sends_by_tap(spec) ? each_result * along.taps : each_result + along.taps - 1;
        staged += along.taps * (axis < tiling.packed ? vectors(tiling.source) : along.line);
    }
    if (s.algorithm == Algorithm::Staged) return staged;
    const auto in_tile = [&](const Box &box) { return vectors(box) * tiling.runs(box); };
    return (in_tile(tiling.source) + in_tile(tiling.result) * each_result) * (s.borders == Borders::Peeled ? 2 : 1);
}

}  // namespace

double estimated_compile_seconds(const KernelSpec &spec, const Schedule &s) {
    if (s.algorithm == Algorithm::General) return 0;
    const int64_t operations = is_gpu(spec.target)
                                   ? gpu_operations(spec, s)
                                   : cpu_operations(spec, s) * std::max(s.vector_width / machine_lanes(spec), 1) *
                                         (launch(spec, s).has_twin ? 2 : 1);
    return least_seconds +
           static_cast<double>(operations) * (spec.pass == Pass::ForwardTraining ? 2 : 1) / operations_per_second;
}

}  // namespace pooltune::internal

// The launches of general GPU kernels.
#pragma once

#include <functional>

#include "generators/general/gpu_list.h"
#include "generators/general/gpu_parameters.h"
#include "runtime/gpu/launches.h"

namespace pooltune::internal {

// Each may move four channels at a time if `wide`, which needs aligned tensors on CUDA.
GpuKernel general_pooling(const PassToRun &job, Target target, bool wide);
GpuKernel general_unpooling(const PassToRun &job, Target target, bool wide);
GpuKernel general_conversion(const ConversionToRun &job, Target target, bool wide);

namespace general {

// About as many as the largest GPUs hold at once.
constexpr int64_t gpu_busy_threads = 1 << 18;
// The least that a GPU fetches from memory.
constexpr int64_t gpu_sector_bytes = 32;

GpuDivisor<int64_t> gpu_divisor(int64_t value);

// Describes a view to the kernels, and cuts their work into launches that 32-bit indices span.
class GpuLayer {
public:
    enum class Side { Inputs, Outputs };

    // In elements: where a launch's first plane starts on each side, and where its first task lies.
    struct Start {
        int64_t input, output, task;
    };
    using Bind = std::function<ByRole<Binding>(const Start &)>;

    // A launch has at most `most` tasks. `wide` is as above.
    GpuLayer(const View &view, Target target, int64_t most, bool wide);

    // Adds launches with a task for each element of `side` in those items.
    void add(GpuKernel &kernel, const GpuVariant &variant, Side side, Range items, const Bind &bind) const;

    // Those that follow from the view are set.
    GpuConstants<int64_t> constants;
    GpuParameters<int64_t> parameters;

private:
    // Its axes are the channels, the spatial ones and the items.
    using Box = std::array<Range, max_rank + 2>;

    void launch(GpuKernel &kernel, const GpuVariant &variant, const Box &box, const ByRole<Binding> &tensors) const;
    std::string share_planes(GpuParameters<int64_t> &p, const Box &box) const;
    std::string form_teams(GpuParameters<int64_t> &p, const Box &box) const;

    View view_;
    Target target_;
    int64_t most_;
    bool wide_;
};

}  // namespace general
}  // namespace pooltune::internal

// What the general GPU forms are given: tensors, parameters, and the geometry that those describe.
#pragma once

#include "generators/general/gpu_list.h"
#include "generators/general/gpu_parameters.h"
#include "generators/gpu/arithmetic.h"
#include "generators/gpu/choices.h"
#include "generators/gpu/indexing.h"

namespace pooltune::internal::general {

using GpuPoint = std::array<Halide::Expr, max_rank>;

// It has a dimension for each axis, so a window may span more than 32-bit indices do.
struct GpuTensor {
    Halide::ImageParam buffer;
    const GpuSide<Halide::Expr> *side;

    // `origin` is the index of a plane's first cell.
    Halide::Expr operator()(const Halide::Expr &origin, const GpuPoint &cell) const;
};

// Where a task's result lies. The item and the channel are counted from the launch's first.
struct GpuPlace {
    GpuPoint cell;
    Halide::Expr item, channel;
    Halide::Expr result;  // Its index.
};

class GpuIo {
public:
    explicit GpuIo(const GpuVariant &variant);

    // Each declares how a tensor lies in memory, and returns the type in which the pipeline sees it.
    Halide::Type values(int role);
    Halide::Type bits(int role);  // Values that are only moved.
    Halide::Type positions(int role);
    Halide::Type indices(int role);
    Halide::Type tags(int role);

    // These take one of the above.
    using Kind = Halide::Type (GpuIo::*)(int);
    GpuTensor input(int role, Kind kind, const GpuSide<Halide::Expr> &side);
    Halide::ImageParam flat_input(int role, Kind kind);
    // A form then defines and schedules an update of `result`.
    void declare_result(const std::vector<Halide::Type> &types);

    Halide::Expr is(GpuGeometry geometry) const { return constants.geometry == static_cast<int>(geometry); }
    Halide::Expr is(DataType dtype) const { return (constants.dtype & (1 << static_cast<int>(dtype))) != 0; }
    static gpu::Divider divider(const GpuDivisor<Halide::Expr> &divisor, const Halide::Expr &is_one = {});

    // `keep` may put each number in a register. `is_global` is a condition on constants.
    GpuPlace locate(const Halide::Expr &task, const Halide::Expr &channel_step, const Halide::Expr &is_global,
                    const std::function<Halide::Expr(const Halide::Expr &)> &keep) const;

    // Window::cell(), Window::taps() and Window::valid_taps().
    Halide::Expr cell(int axis, const Halide::Expr &output, const Halide::Expr &tap) const;
    Halide::Expr taps(int axis, const Halide::Expr &output) const;
    gpu::Span valid_taps(int axis, const Halide::Expr &output) const;
    // Between a tap along each axis and a saved position. The outermost tap takes whatever is left over.
    Halide::Expr position(const GpuPoint &tap) const;
    GpuPoint tap(const Halide::Expr &position, const Halide::Expr &is_global) const;
    // For Arithmetic::finish().
    Halide::Expr divisor(const GpuPoint &output) const;

    // Backward takes steps along an axis. At each, an output may read the cell.
    struct Reader {
        Halide::Expr output;  // Always one that exists.
        Halide::Expr tap, reads;
    };
    gpu::Span reader_steps(int axis, const Halide::Expr &cell) const;
    Reader reader(int axis, const Halide::Expr &cell, const Halide::Expr &step) const;

    GpuVariant variant;
    GpuConstants<Halide::Expr> constants;
    GpuParameters<Halide::Expr> p;
    gpu::Arithmetic arithmetic{};
    Halide::Func result{"result"};
    gpu::Choices choices;
    std::vector<std::string> scalars;  // The names of the constants and then of the parameters.

private:
    gpu::Span taps_on(int axis, const Halide::Expr &output, const Halide::Expr &begin, const Halide::Expr &end) const;
    Halide::Expr number() const;
};

// The forms.
void pool_windows(GpuIo &io);
void pool_in_teams(GpuIo &io);
void unpool(GpuIo &io);  // Each of its steps.
void convert_indices(GpuIo &io);

}  // namespace pooltune::internal::general

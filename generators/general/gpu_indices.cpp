// The general GPU kernels that read or write a caller's indices.
#include "generators/general/gpu_planes.h"
#include "problem/kernel_abi.h"

namespace pooltune::internal::general {
namespace {

using Halide::cast;
using Halide::Expr;

class Indexing {
public:
    explicit Indexing(GpuIo &io) : io_(io), p_(io.p), planes_(io) {}

    // To unpooling, x and y have one axis each. A tag is 0, or one more than the cell of x that claimed it.
    void clear() {
        io_.declare_result({io_.tags(POOLTUNE_GPU_RESULT)});
        planes_.store(p_.outputs, Halide::Tuple(Expr(0U)));
    }

    void claim() {
        io_.declare_result({Halide::UInt(32)});
        const Destination target = load_target();
        planes_.raise(target.element, own_tag(), target.exists);
    }

    void unpool_forward() {
        io_.declare_result({io_.bits(POOLTUNE_GPU_RESULT)});
        const Expr tag = cast<int>(load_own(POOLTUNE_GPU_WORKSPACE, &GpuIo::tags, p_.outputs));
        const Expr x = load(POOLTUNE_GPU_SOURCE, &GpuIo::bits, planes_.origin(p_.inputs) + max(tag - 1, 0) * p_.inner);
        planes_.store(p_.outputs, Halide::Tuple(select(tag > 0, x, 0)));
    }

    void unpool_backward() {
        io_.declare_result({io_.bits(POOLTUNE_GPU_RESULT)});
        const Destination target = load_target();
        const Expr stands = target.exists && load(POOLTUNE_GPU_WORKSPACE, &GpuIo::tags, target.element) == own_tag();
        planes_.store(p_.inputs,
                      Halide::Tuple(select(stands, load(POOLTUNE_GPU_SOURCE, &GpuIo::bits, target.element), 0)));
    }

    // Each gives all ones for what is no cell of its window.
    void to_indices() {
        io_.declare_result({io_.indices(POOLTUNE_GPU_RESULT)});
        const Expr position = load_own(POOLTUNE_GPU_SOURCE, &GpuIo::positions, p_.outputs);
        GpuPoint tap = io_.tap(max(position, 0), cast<bool>(0)), cell;
        Expr is_real = position >= 0;
        for (int axis = 0; axis < max_rank; axis++) {
            const RealTaps window = window_along(axis);
            tap[axis] = keep_each(tap[axis]);
            const Expr is_valid = gpu::below(tap[axis] - window.first_tap, window.taps);
            cell[axis] =
                window.first_cell + select(is_valid, tap[axis] - window.first_tap, 0) * p_.axes[axis].dilation.value;
            is_real = is_real && is_valid;
        }
        const Expr index = first_index() + cast<int64_t>(select(io_.constants.column_major != 0,
                                                                number_of(cell, {0, 1, 2}), row_major(cell)));
        planes_.store(p_.outputs, Halide::Tuple(select(is_real, index, -1)));
    }

    void to_saved() {
        io_.declare_result({io_.positions(POOLTUNE_GPU_RESULT)});
        const Index index = load_index(POOLTUNE_GPU_SOURCE, p_.outputs);
        const GpuPoint cell = cell_of(index.number);
        GpuPoint tap;
        Expr is_real = index.exists;
        for (int axis = 0; axis < max_rank; axis++) {
            const RealTaps window = window_along(axis);
            const gpu::Divider dilation = GpuIo::divider(p_.axes[axis].dilation, !io_.is(GpuGeometry::Dilated));
            const Expr distance = keep_each(cell[axis] - window.first_cell);
            const Expr steps = keep_each(min(dilation.quotient(max(distance, 0)), window.taps - 1));
            tap[axis] = window.first_tap + steps;
            is_real = is_real && steps * dilation.value == distance;
        }
        // With exactly 256 or 65,536 taps, all ones is the last tap, and no position is to spare.
        const Expr taps = p_.axes[0].kernel.value * p_.axes[1].kernel.value * p_.axes[2].kernel.value;
        planes_.store(p_.outputs, Halide::Tuple(select(is_real, io_.position(tap), -1)),
                      is_real || (taps != 1 << 8 && taps != 1 << 16));
    }

private:
    // The real taps of the thread's window along one axis.
    struct RealTaps {
        Expr first_tap, taps, first_cell;
    };

    // One that does not exist has the number 0.
    struct Index {
        Expr number, exists;  // Within its plane.
    };

    struct Destination {
        Expr element, exists;  // In y.
    };

    Expr keep_each(const Expr &number) const { return planes_.keep_each(planes_.thread(), number); }
    Expr own_tag() const { return cast<uint32_t>(planes_.cell()[0] + 1); }
    Expr length(int axis) const { return p_.axes[axis].indexed.value; }
    Expr first_index() const { return planes_.plane_number() * p_.index_step; }
    // Numbers within a plane have 64 bits. The driver drops the upper halves where a constant says that they are 0.
    Expr shortened(const Expr &number) const {
        return select(io_.constants.long_planes != 0, number, cast<uint64_t>(cast<uint32_t>(number)));
    }

    Expr number_of(const GpuPoint &cell, const std::array<int, max_rank> &slowest_first) const {
        Expr number = cast<uint64_t>(0);
        for (const int axis : slowest_first)
            number = shortened(number * cast<uint32_t>(length(axis)) + cast<uint32_t>(cell[axis]));
        return number;
    }
    Expr row_major(const GpuPoint &cell) const { return number_of(cell, {2, 1, 0}); }

    RealTaps window_along(int axis) const {
        const Expr output = planes_.cell()[axis];
        const gpu::Span span = io_.valid_taps(axis, output);
        const Expr first = planes_.keep(planes_.thread(), span.first);
        return {first, planes_.keep(planes_.thread(), span.count),
                planes_.keep(planes_.thread(), io_.cell(axis, output, first))};
    }

    Expr load_own(int role, GpuIo::Kind kind, const GpuSide<Expr> &side) {
        return planes_.load(planes_.thread(), io_.input(role, kind, side), planes_.cell());
    }

    Expr load(int role, GpuIo::Kind kind, const Expr &element) {
        return keep_each(io_.flat_input(role, kind)(gpu::element(element, 1, 0)));
    }

    Index load_index(int role, const GpuSide<Expr> &side) {
        const Expr number =
            keep_each(cast<uint64_t>(load_own(role, &GpuIo::indices, side)) - cast<uint64_t>(first_index()));
        const Expr exists = number < cast<uint64_t>(length(0)) * cast<uint64_t>(length(1)) * cast<uint64_t>(length(2));
        return {keep_each(shortened(select(exists, number, 0))), exists};
    }

    // `number` over the length of `axis`. Only a conversion's planes can be long.
    Expr quotient(const Expr &number, int axis) const {
        Expr quick = cast<uint64_t>(cast<uint32_t>(GpuIo::divider(p_.axes[axis].indexed).quotient(cast<int>(number))));
        if (io_.variant.op == Op::Unpool) return quick;
        return select(io_.constants.long_planes != 0, number / cast<uint64_t>(length(axis)), quick);
    }

    GpuPoint cell_of(const Expr &number) const {
        const Expr by_columns = io_.constants.column_major != 0;
        const auto rest = [](const Expr &whole, const Expr &times, const Expr &length) {
            return cast<int>(cast<uint32_t>(whole) - cast<uint32_t>(times) * cast<uint32_t>(length));
        };
        const Expr line = keep_each(select(by_columns, quotient(number, 2), quotient(number, 0)));
        const Expr slowest = keep_each(cast<int>(quotient(line, 1)));
        const Expr fastest = rest(number, line, select(by_columns, length(2), length(0)));
        return {select(by_columns, slowest, fastest), rest(line, slowest, length(1)),
                select(by_columns, fastest, slowest)};
    }

    Destination load_target() {
        const Index index = load_index(POOLTUNE_GPU_SAVED, p_.inputs);
        const Expr cell = select(io_.constants.column_major != 0, row_major(cell_of(index.number)), index.number);
        return {keep_each(planes_.origin(p_.outputs) + cast<int>(cell) * p_.inner), index.exists};
    }

    GpuIo &io_;
    const GpuParameters<Expr> &p_;
    GpuPlanes planes_;
};

}  // namespace

void unpool(GpuIo &io) {
    Indexing indexing(io);
    if (io.variant.form == GpuForm::Clear) return indexing.clear();
    if (io.variant.form == GpuForm::Claim) return indexing.claim();
    is_backward(io.variant.pass) ? indexing.unpool_backward() : indexing.unpool_forward();
}

void convert_indices(GpuIo &io) {
    Indexing indexing(io);
    io.variant.form == GpuForm::ToIndices ? indexing.to_indices() : indexing.to_saved();
}

}  // namespace pooltune::internal::general

// A call first tries unpool_tiles.h, which gives up at the first index that does not suit it. Bands take any indices.
//
// A thread owns a band of y, and handles the elements of x whose indices point into it, in x's order. So the last of
// any duplicates wins. Indices from pooling stay near their own row, so a band first looks only at the rows of x near
// its own. If that has not found every element of x a band, the pass runs again with each band looking at all rows.
#include "runtime/indices/unpool.h"

#include <atomic>
#include <cstring>

#include "runtime/context.h"
#include "runtime/cpu_runner.h"
#include "runtime/failure.h"
#include "runtime/indices/unpool_loops.h"
#include "runtime/indices/unpool_tiles.h"

namespace pooltune::internal {
namespace {

constexpr int64_t enough_units = 64;
constexpr int64_t least_halo_cells = 8;
constexpr int64_t zeroing_bytes = 4096;  // At least this much of y at a time, just before it is stored to.

// All that follows from the view. A *row* is a step along the outermost axis that is not 1 long.
struct Tiling {
    Tiling(const View &view, Pass pass, Target target);

    int64_t outer, inner, width, index_width;
    int64_t inputs, outputs;  // The cells of a plane.
    int64_t plane_step;
    bool backward;
    Window rows;
    int64_t halo;      // In rows of x.
    int64_t capacity;  // Of a band, in elements.
    int64_t group;     // How many items one run holds.
    int64_t run_cells;
    int64_t parts;  // Units in an item.
    RunLayout runs;
    Locate locate;
    Move move;
};

Tiling::Tiling(const View &view, Pass pass, Target target)
    : outer(view.outer),
      inner(view.inner),
      width(element_bytes(view.dtype)),
      index_width(index_bytes(view.index_type)),
      inputs(view.item_inputs() / inner),
      outputs(view.item_outputs() / inner),
      plane_step(internal::plane_step(view.indices, outputs)),
      backward(is_backward(pass)),
      rows(view.windows[view.windows[2] != Window{}   ? 2
                        : view.windows[1] != Window{} ? 1
                                                      : 0]),
      halo(ceil_div(least_halo_cells, inputs / rows.length)),
      capacity(backward ? max_marks : int64_t{1} << 30),
      group(std::max<int64_t>(std::min(max_run / view.item_inputs(), capacity / view.item_outputs()), 1)),
      run_cells(group > 1 ? group * inputs : std::clamp<int64_t>(max_run / inner, 1, inputs)),
      parts(group > 1 ? 1
                      : std::clamp<int64_t>(std::min(rows.length / (4 * halo), rows.outputs), 1,
                                            ceil_div(enough_units, outer))),
      locate(choose_locate(view, target)),
      move(choose_move(view.dtype, pass)) {
    runs.inner = static_cast<uint32_t>(inner);
    runs.width = view.windows[0].outputs;
    runs.height = Divider(view.windows[1].outputs);
    runs.depth = Divider(view.windows[2].outputs);
    for (int64_t cell = 0, i = 0; cell < run_cells; cell++) {
        const int64_t item = group > 1 ? cell / inputs : 0;
        for (int64_t c = 0; c < std::min<int64_t>(inner, max_run); c++, i++) {
            runs.first_index[i] = (item * inner + c) * plane_step;
            runs.first_offset[i] = static_cast<uint32_t>(item * view.item_outputs() + c);
        }
    }
}

// Of several items, it is all. Of several cells, it is all channels.
struct Band {
    Range items, cells, channels;
};

// One attempt at one call, by bands.
class BandAttempt final : public Kernel {
public:
    BandAttempt(const Tiling &tiling, bool everywhere)
        : tiling_(tiling),
          halo_(everywhere ? tiling.rows.length : tiling.halo),
          parts_(everywhere ? 1 : tiling.parts) {}

    int64_t units() const override { return ceil_div(tiling_.outer, tiling_.group) * parts_; }
    size_t scratch_bytes() const override {
        return tiling_.backward ? std::min<int64_t>(tiling_.group * tiling_.outputs * tiling_.inner, mark_bytes) : 0;
    }
    std::string describe() const override { return "bands of y"; }
    bool found_all() const { return found_ == tiling_.outer * tiling_.inputs * tiling_.inner; }

    void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept override {
        const Tiling &t = tiling_;
        const int64_t row_cells = t.outputs / t.rows.outputs;
        const int64_t most_cells = std::max<int64_t>(t.capacity / t.inner, 1);
        const auto boundary = [&](int64_t part) {
            return std::clamp<int64_t>(part, 0, parts_) * t.rows.outputs / parts_ * row_cells;
        };
        int64_t found = 0;
        for (int64_t group = units.begin / parts_; group * parts_ < units.end; group++) {
            const Range items{group * t.group, std::min((group + 1) * t.group, t.outer)};
            const int64_t end = boundary(units.end - group * parts_);
            for (int64_t cell = boundary(units.begin - group * parts_); cell < end; cell += most_cells) {
                for (int64_t c = 0; c < t.inner; c += t.capacity) {
                    const Band band{
                        items, {cell, std::min(cell + most_cells, end)}, {c, std::min(c + t.capacity, t.inner)}};
                    found += run_band(tensors, band, reinterpret_cast<uint8_t *>(scratch));
                }
            }
        }
        found_ += found;
    }

private:
    // The cells of x to look at, counted from the band's first item.
    Range near(const Band &band) const {
        const Tiling &t = tiling_;
        if (band.cells.size() == t.outputs) return {0, band.items.size() * t.inputs};
        const int64_t row_cells = t.outputs / t.rows.outputs;
        const int64_t first = band.cells.begin / row_cells * t.rows.length / t.rows.outputs - halo_;
        const int64_t end = ceil_div(ceil_div(band.cells.end, row_cells) * t.rows.length, t.rows.outputs) + halo_;
        return {std::max<int64_t>(first, 0) * (t.inputs / t.rows.length),
                std::min(end, t.rows.length) * (t.inputs / t.rows.length)};
    }

    // Returns how many elements of x point into the band.
    int64_t run_band(const Tensors &tensors, const Band &band, uint8_t *marks) const {
        const Tiling &t = tiling_;
        const int64_t size = band.items.size() * band.cells.size() * band.channels.size();
        const int64_t start =
            ((band.items.begin * t.outputs + band.cells.begin) * t.inner + band.channels.begin) * t.width;
        int64_t zeroed = 0;
        const auto zero_to = [&](int64_t bytes) {
            std::memset(tensors.result + start + zeroed, 0, bytes - zeroed);
            zeroed = bytes;
        };
        if (t.backward) std::memset(marks, 0, std::min<int64_t>(size, mark_bytes));

        const Range cells = near(band);
        const int64_t steps = ceil_div(cells.size(), t.run_cells);
        int64_t found = 0;
        std::array<uint32_t, max_run> offsets;
        for (int64_t step = 0; step < steps; step++) {
            const int64_t cell = cells.begin + (t.backward ? steps - 1 - step : step) * t.run_cells;
            for (int64_t c = band.channels.begin; c < band.channels.end; c += max_run) {
                const int64_t element = (band.items.begin * t.inputs + cell) * t.inner + c;
                const Run run{.indices = tensors.saved + element * t.index_width,
                              .count = static_cast<int>(std::min(t.run_cells, cells.end - cell) *
                                                        std::min<int64_t>(band.channels.end - c, max_run)),
                              .first_index = static_cast<uint64_t>((band.items.begin * t.inner + c) * t.plane_step),
                              .first_offset = static_cast<uint32_t>(c - band.channels.begin),
                              .cells = band.cells};
                const Located located = t.locate(&t.runs, &run, offsets.data());
                if (located.count == 0) continue;
                found += located.count;
                if (const int64_t needed = located.end * t.width; !t.backward && needed > zeroed) {
                    zero_to(std::min(round_up(needed, zeroing_bytes), size * t.width));
                }
                t.move(offsets.data(), run.count, tensors.source + (t.backward ? start : element * t.width),
                       tensors.result + (t.backward ? element * t.width : start), marks);
            }
        }
        if (!t.backward) zero_to(size * t.width);
        return found;
    }

    const Tiling &tiling_;
    int64_t halo_, parts_;
    mutable std::atomic<int64_t> found_ = 0;
};

class TileAttempt final : public Kernel {
public:
    explicit TileAttempt(const UnpoolTiles &tiles) : tiles_(tiles) {}

    int64_t units() const override { return tiles_.units(); }
    std::string describe() const override { return "tiles of y, or bands if an index leaves its tile"; }
    bool found_all() const { return !failed_; }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        for (int64_t unit = units.begin; unit < units.end && !failed_; unit++) {
            if (!tiles_.run(tensors, unit)) failed_ = true;
        }
    }

private:
    const UnpoolTiles &tiles_;
    mutable std::atomic<bool> failed_ = false;
};

class UnpoolExecutor final : public Executor {
public:
    UnpoolExecutor(Context &context, const PassToRun &job)
        : tiling_(job.view, job.pass, context.target),
          tiles_(UnpoolTiles::make(job.view, job.pass, context.target)),
          index_type_(job.view.index_type),
          runner_(context, std::max(BandAttempt(tiling_, false).units(), tiles_ ? tiles_->units() : 1),
                  BandAttempt(tiling_, false).scratch_bytes(), static_cast<double>(job.problem.bytes_moved(job.pass))) {
    }

    size_t workspace_bytes() const override { return runner_.workspace_bytes(); }
    std::string describe() const override {
        return tiles_ ? runner_.describe(TileAttempt(*tiles_)) : runner_.describe(BandAttempt(tiling_, false));
    }

    void run(const CallTensors &tensors, const pooltune_call &call) const override {
        const auto succeeds = [&](const auto &attempt) {
            runner_.run(attempt, tensors, call);
            return attempt.found_all();
        };
        if (tiles_ && succeeds(TileAttempt(*tiles_))) return;
        if (!succeeds(BandAttempt(tiling_, false)) && !succeeds(BandAttempt(tiling_, true))) refuse(call.saved);
    }

private:
    [[noreturn]] void refuse(const void *indices) const {
        const Tiling &t = tiling_;
        for (int64_t i = 0; i < t.outer * t.inputs * t.inner; i++) {
            const int64_t first = (i / (t.inputs * t.inner) * t.inner + i % t.inner) * t.plane_step;
            const int64_t index = read_index(indices, index_type_, i);
            if (index >= first && index < first + t.outputs) continue;
            throw Failure(POOLTUNE_BAD_INDEX, "element ", i, " of the indices is ", index,
                          ", but its plane of y runs from ", first, " to ", first + t.outputs - 1);
        }
        throw Failure(POOLTUNE_BAD_INDEX, "the indices changed during the call");
    }

    Tiling tiling_;
    std::optional<UnpoolTiles> tiles_;
    IndexType index_type_;
    CpuRunner runner_;
};

}  // namespace

std::unique_ptr<Executor> make_unpool_executor(Context &context, const PassToRun &job) {
    return std::make_unique<UnpoolExecutor>(context, job);
}

}  // namespace pooltune::internal

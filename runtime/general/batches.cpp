// Runs a recipe on a few items at a time, so that its temporary tensors stay in cache.
//
// Where they fit in scratch, a batch is one unit of work. Otherwise they lie in the workspace, and all threads share
// each step of a batch.
#include <optional>

#include "problem/text.h"
#include "runtime/general/recipe.h"

namespace pooltune::internal {
namespace general {
namespace {

constexpr int64_t private_bytes = 128 << 10;
constexpr int64_t common_bytes = 4 << 20;
constexpr int64_t wanted_units = 8;
constexpr int64_t least_unit_elements = 8192;
constexpr int64_t items_as_lanes = 16;

struct Batch {
    Recipe recipe;
    int64_t units = 0, scratch_bytes = 0;  // Of all steps, and of the one that needs most.

    Batch(View view, Pass pass, Target target, int64_t items) : recipe((view.outer = items, view), pass, target) {
        for (const Recipe::Step &step : recipe.steps()) {
            units += step.kernel->units();
            scratch_bytes = std::max(scratch_bytes, static_cast<int64_t>(step.kernel->scratch_bytes()));
        }
    }
};

class Batches final : public Kernel {
public:
    Batches(const View &view, Pass pass, Target target, int64_t items, bool is_shared)
        : items_(items), full_batches_(view.outer / items), is_shared_(is_shared), full_(view, pass, target, items) {
        if (view.outer % items > 0) last_.emplace(view, pass, target, view.outer % items);
        const int64_t bytes = element_bytes(view.dtype);
        const int64_t xy_bytes = reads_xy(view.op, pass) ? bytes : 0;
        item_bytes_ = {view.item_sources(pass) * bytes, view.item_results(pass) * bytes,
                       uses_saved(view.op, pass) ? view.item_outputs() * position_bytes(view.taps()) : 0,
                       view.item_inputs() * xy_bytes, view.item_outputs() * xy_bytes};
        for (const Batch *batch : {&full_, last_ ? &*last_ : &full_}) {
            temporary_bytes_ = std::max(temporary_bytes_, batch->recipe.temporary_bytes());
            step_bytes_ = std::max(step_bytes_, batch->scratch_bytes);
        }
    }

    int64_t units() const override { return full_batches_ * units_of(full_) + (last_ ? units_of(*last_) : 0); }
    size_t scratch_bytes() const override { return step_bytes_ + (is_shared_ ? 0 : temporary_bytes_); }
    size_t shared_bytes() const override { return is_shared_ ? temporary_bytes_ : 0; }

    int64_t phase_end(int64_t unit) const override { return is_shared_ ? locate(unit).units.end : units(); }

    void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept override {
        for (int64_t unit = units.begin; unit < units.end;) {
            if (is_shared_) {
                const auto [index, step, own] = locate(unit);
                const int64_t end = std::min(units.end, own.end);
                step->kernel->run(batch(index).recipe.wire(*step, moved(tensors, index), tensors.shared),
                                  {unit - own.begin, end - own.begin}, scratch);
                unit = end;
                continue;
            }
            const Recipe &recipe = batch(unit).recipe;
            const Tensors part = moved(tensors, unit++);
            for (const Recipe::Step &step : recipe.steps()) {
                step.kernel->run(recipe.wire(step, part, scratch), {0, step.kernel->units()},
                                 scratch + temporary_bytes_);
            }
        }
    }

    std::string describe() const override {
        std::vector<std::string> steps;
        steps.reserve(full_.recipe.steps().size());
        for (const Recipe::Step &step : full_.recipe.steps()) steps.push_back(step.kernel->describe());
        return concat("batches of ", items_, is_shared_ ? " in the workspace: " : " in scratch: ", join(steps, "; "));
    }

private:
    struct Phase {
        int64_t batch;
        const Recipe::Step *step;
        Range units;
    };

    const Batch &batch(int64_t index) const { return index < full_batches_ ? full_ : *last_; }
    int64_t units_of(const Batch &batch) const { return is_shared_ ? batch.units : 1; }

    Phase locate(int64_t unit) const {
        const int64_t index = std::min(unit / full_.units, full_batches_);
        const Recipe::Step *step = batch(index).recipe.steps().data();
        int64_t begin = index * full_.units;
        for (; unit >= begin + step->kernel->units(); step++) begin += step->kernel->units();
        return {index, step, {begin, begin + step->kernel->units()}};
    }

    Tensors moved(const Tensors &tensors, int64_t index) const {
        const auto bytes = [&](Recipe::Slot slot) { return index * items_ * item_bytes_[slot]; };
        return {tensors.source + bytes(0), tensors.result + bytes(1), tensors.saved + bytes(2), tensors.x + bytes(3),
                tensors.y + bytes(4)};
    }

    int64_t items_, full_batches_;
    bool is_shared_;
    Batch full_;
    std::optional<Batch> last_;
    std::array<int64_t, Recipe::tensor_slots> item_bytes_{};
    int64_t temporary_bytes_ = 0, step_bytes_ = 0;
};

// `item_bytes` are those of one item's temporary tensors.
std::unique_ptr<Kernel> make_batches(const View &view, Pass pass, Target target, int64_t item_bytes) {
    const int64_t item = std::max(view.item_inputs(), view.item_outputs());
    const int64_t for_threads = std::max(ceil_div(view.outer, wanted_units), least_unit_elements / item);
    const bool has_units = view.outer >= few_items || item <= least_unit_elements;
    // With ties `split`, two steps read x, and the second should find it in cache. Sliding windows gain more from
    // having many items as lanes.
    const bool keeps_x = view.ties == Ties::Split && view.is_global();
    const int64_t kept_bytes = item_bytes + (keeps_x ? view.item_inputs() * element_bytes(view.dtype) : 0);
    int64_t items = std::clamp<int64_t>(std::min(private_bytes / kept_bytes, for_threads), 1, view.outer);
    for (; items > 0 && has_units && item_bytes <= int64_t{max_scratch_bytes}; items /= 2) {
        if (items > items_as_lanes && items < view.outer) items -= items % items_as_lanes;
        auto kernel = std::make_unique<Batches>(view, pass, target, items, false);
        if (kernel->scratch_bytes() <= max_scratch_bytes) return kernel;
    }
    return std::make_unique<Batches>(view, pass, target, std::clamp<int64_t>(common_bytes / kept_bytes, 1, view.outer),
                                     true);
}

}  // namespace
}  // namespace general

std::unique_ptr<Kernel> make_general_kernel(const View &view, Pass pass, Target target) {
    general::Recipe whole(view, pass, target);
    if (whole.steps().size() == 1) return std::move(whole.steps().front().kernel);
    return general::make_batches(view, pass, target, ceil_div(whole.temporary_bytes(), view.outer));
}

}  // namespace pooltune::internal

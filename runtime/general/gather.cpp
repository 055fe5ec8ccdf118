// Pools by gathering. What varies is where a vector's lanes come from, which may differ between regions of an item.
#include "runtime/general/forms.h"
#include "runtime/general/region.h"
#include "runtime/nan_watch.h"

namespace pooltune::internal::general {
namespace {

constexpr int64_t min_banded_elements = 2048;
// On a tiny tensor, working out the calls would take longer than making them.
constexpr int64_t max_recorded_results = 512;
constexpr int64_t max_recorded_taps = 27;

class Gather final : public Kernel {
public:
    Gather(const Work &work, Chain chain)
        : work_(work), operands_(work), axes_(whole_axes(work)), chain_(std::make_shared<Chain>(std::move(chain))) {
        const View &view = work.view;
        if (view.inner < min_lanes) rows_first_ = std::make_shared<Chain>(rows_first_chain(work));
        const Box all = box_of(operands_.results());
        if (view.outer < min_lanes || std::max(view.item_inputs(), view.item_outputs()) > max_extent) {
            add_banded(all);
        } else {
            add_cheaper(all, all, {});
        }
        // With no scratch, there is one stage, it runs in place and it has no tables.
        if (is_complete_ && units_ == 1 && scratch_bytes_ == 0 && chain_->size() == 1 &&
            view.taps() <= max_recorded_taps && volume(operands_.results()) <= max_recorded_results) {
            const Stage &stage = chain_->front();
            calls_ = stage.record(operands_.source({}).cropped(stage.sources(all)), all, operands_.result({}));
        }
    }

    // Whether it found a way to compute every region.
    bool is_complete() const { return is_complete_; }

    int64_t units() const override { return units_; }
    size_t scratch_bytes() const override { return scratch_bytes_; }

    void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept override {
        const NanWatch watch;
        const Block source = operands_.source(tensors);
        const Block result = operands_.result(tensors);
        if (!calls_.empty() && units.size() > 0) {
            for (const Stage::Call &call : calls_) call.run(source, result);
            return;
        }
        for (const Region &region : regions_) {
            const Range own = intersect(units, {0, region.units()});
            for (int64_t unit = own.begin; unit < own.end; unit++) region.run(source, result, unit, scratch);
            units = {units.begin - region.units(), units.end - region.units()};
        }
    }

    std::string describe() const override { return regions_.front().describe(); }

private:
    void add(std::optional<Region> region) {
        is_complete_ = is_complete_ && region;
        if (!region) return;
        units_ += region->units();
        scratch_bytes_ = std::max(scratch_bytes_, region->scratch_bytes());
        regions_.push_back(std::move(*region));
    }

    std::optional<Region> in_place(const Box &box) const {
        if (auto region = Region::in_place(operands_, box, chain_)) return region;
        const auto single = std::make_shared<Chain>(single_stage(work_));
        return single->empty() ? std::nullopt : Region::in_place(operands_, box, single);
    }

    // Adds the cheaper way to compute `box`, and returns whether that is to transpose `first`.
    bool add_cheaper(const Box &box, const Box &first, Bands bands) {
        auto plain = in_place(box);
        if (rows_first_ && !rows_first_->empty()) {
            auto other = Region::in_place(operands_, box, rows_first_);
            if (other && (!plain || other->cycles_per_result() < plain->cycles_per_result())) plain = std::move(other);
        }
        auto transposed = work_.view.inner < min_lanes ? Region::transposed(work_, first, chain_, bands) : std::nullopt;
        const bool transposing = transposed && (!plain || transposed->cycles_per_result() < plain->cycles_per_result());
        add(std::move(transposing ? transposed : plain));
        return transposing;
    }

    // Cuts the longest interior into bands, and then does the same for what is left on either side.
    void add_banded(const Box &box) {
        if (volume(extents_of(box)) == 0) return;
        const auto periods = [&](int a) {
            return intersect(axes_[a].deep_interior(), box[a + 1]).size() / axes_[a].period();
        };
        int longest = max_rank - 1;
        for (int a = max_rank - 2; a >= 0; a--) {
            if (periods(a) > 2 * periods(longest)) longest = a;  // Outer axes have longer runs.
        }
        const Axis &axis = axes_[longest];
        const int d = longest + 1;
        const int64_t count = work_.view.inner == 1 && periods(longest) >= 1024 ? 32 : 16;
        const int64_t band = periods(longest) / count;
        const Bands bands{count, band * axis.shift() * operands_.source({}).stride[d],
                          band * axis.period() * operands_.result({}).stride[d]};
        Box first = box;
        first[d].begin = std::max(axis.deep_interior().begin, box[d].begin);
        first[d].end = first[d].begin + band * axis.period();
        if (band == 0 || volume(extents_of(box)) < min_banded_elements ||
            std::max(bands.source_pitch, bands.result_pitch) > max_extent) {
            return add(in_place(box));
        }
        if (!add_cheaper(box, first, bands)) return;
        Box rest = box;
        rest[d] = {box[d].begin, first[d].begin};
        add_banded(rest);
        rest[d] = {first[d].begin + count * first[d].size(), box[d].end};
        add_banded(rest);
    }

    Work work_;
    Operands operands_;
    Stage::Axes axes_;
    std::shared_ptr<const Chain> chain_, rows_first_;
    std::vector<Region> regions_;
    std::vector<Stage::Call> calls_;  // If there are any, they stand for the regions.
    int64_t units_ = 0;
    size_t scratch_bytes_ = 0;
    bool is_complete_ = true;
};

}  // namespace

std::unique_ptr<Kernel> make_gather(const Work &work) {
    Chain chain = cheapest_chain(work);
    if (chain.empty()) return nullptr;
    auto gather = std::make_unique<Gather>(work, std::move(chain));
    return gather->is_complete() ? std::move(gather) : nullptr;
}

}  // namespace pooltune::internal::general

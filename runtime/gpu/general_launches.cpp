// Chooses a general GPU kernel for a layer, and works out its parameters.
#include <bit>

#include "generators/general/gpu_list.h"
#include "problem/text.h"
#include "runtime/general/compiled.h"
#include "runtime/gpu/launches.h"

namespace pooltune::internal {
namespace {

using namespace general;
using Parameters = GpuParameters<int64_t>;

// A launch computes a box of the result, whose axes are these with the spatial ones between.
constexpr int channel_axis = 0, item_axis = max_rank + 1;
using Box = std::array<Range, item_axis + 1>;

constexpr int64_t sector_elements = 8;     // The least that a GPU fetches from memory.
constexpr int64_t warp_threads = 32;       // Whose accesses it combines.
constexpr int64_t busy_threads = 1 << 18;  // About as many as the largest GPUs hold at once.

int ceil_log2(int64_t number) {
    return static_cast<int>(std::bit_width(static_cast<uint64_t>(number - 1)));
}

// Exact for numbers below 2^31: multiplier * value exceeds 2^(31 + shift) by less than 2^shift.
GpuDivisor<int64_t> divisor(int64_t value) {
    const int shift = ceil_log2(value);
    return {value, ceil_div(int64_t{1} << (31 + shift), value), shift};
}

GpuAxis<int64_t> describe_axis(const View &view, int axis) {
    const Window &w = view.windows[axis];
    const bool by_taps = w.dilation > w.stride;
    return {.count = divisor(1),
            .length = w.length,
            .kernel = w.kernel,
            .stride = w.stride,
            .pad = w.pad_begin,
            .dilation = divisor(w.dilation),
            .counted_begin = view.counted_cells(axis).begin,
            .counted_end = view.counted_cells(axis).end,
            .coarse = divisor(std::max(w.stride, w.dilation)),
            .fine = divisor(std::min(w.stride, w.dilation)),
            .coarse_count = by_taps ? w.kernel : w.outputs,
            .fine_reach = by_taps ? (w.outputs - 1) * w.stride : w.reach() - 1,
            .coarse_is_tap = by_taps ? 1 : 0};
}

class GeneralLaunches {
public:
    GeneralLaunches(const View &view, Pass pass, Target target, int64_t most)
        : view_(view), pass_(pass), target_(target), most_(most) {
        const bool backward = pass == Pass::Backward;
        int64_t pitch = view.inner;
        whole_[channel_axis] = {0, view.inner};
        whole_[item_axis] = {0, view.outer};
        for (int axis = 0; axis < max_rank; axis++) {
            const Window &w = view.windows[axis];
            whole_[axis + 1] = {0, backward ? w.length : w.outputs};
            layer_.axes[axis] = describe_axis(view, axis);
            layer_.axes[axis].pitch = w == Window{} ? 0 : pitch;  // A missing axis's may not fit.
            if (w.dilation > 1) layer_.dilated = 1;
            pitch *= backward ? w.outputs : w.length;
        }
        layer_.inner = view.inner;
        if (view.divisor == Divisor::Number)
            layer_.share = std::bit_cast<int32_t>(static_cast<float>(1 / view.divisor_number));
        variant_ = choose_variant();
    }

    GpuKernel make() && {
        cut(whole_, item_axis);
        return std::move(kernel_);
    }

private:
    GpuVariant choose_variant() const {
        const int bytes = view_.op == Op::Max && pass_ != Pass::Forward ? position_bytes(view_.taps()) : 0;
        // A team counts cells up to the end of its last round.
        const bool suits_teams = view_.is_global() && view_.taps() > gpu_reduce_unroll &&
                                 view_.taps() <= max_extent - int64_t{gpu_block_threads} * gpu_reduce_unroll;
        if (pass_ != Pass::Backward && suits_teams) return {GpuForm::Reduce, view_.op, pass_, bytes};
        if (pass_ != Pass::Backward)
            return {GpuForm::Window, view_.op, pass_, bytes, view_.op == Op::Avg && view_.taps() > gpu_plain_terms};
        int64_t terms = 1;
        for (const auto &a : layer_.axes) terms *= std::min(a.coarse_count, a.fine_reach / a.coarse.value + 1);
        return {GpuForm::Window, view_.op, pass_, bytes, bytes > 1 || terms > gpu_plain_terms};
    }

    // The results in one step along `axis`.
    int64_t step(int axis) const { return axis == channel_axis ? 1 : step(axis - 1) * whole_[axis - 1].size(); }

    // Into boxes that each hold a run of at most `most_` results. Several items go together only if their sources
    // also fit.
    void cut(Box box, int axis) {
        const int64_t span = axis == item_axis ? std::max(view_.item_inputs(), view_.item_outputs()) : step(axis);
        const int64_t piece = std::max<int64_t>(most_ / span, 1);
        for (int64_t begin = 0; begin < whole_[axis].end; begin += piece) {
            box[axis] = {begin, std::min(begin + piece, whole_[axis].end)};
            step(axis) > most_ ? cut(box, axis - 1) : launch(box);
        }
    }

    void launch(const Box &box) {
        Parameters p = layer_;
        variant_.form == GpuForm::Reduce ? form_teams(p, box) : share_planes(p, box);
        std::vector<int64_t> scalars;
        p.each([&](const std::string &, int64_t value) { scalars.push_back(value); });

        const int64_t source = box[item_axis].begin * view_.item_sources(pass_) + box[channel_axis].begin;
        int64_t result = 0;
        for (int axis = 0; axis <= item_axis; axis++) result += box[axis].begin * step(axis);
        const auto *table = entry_points(target_);
        const auto function = table[std::ranges::find(gpu_variants, variant_) - gpu_variants.begin()];
        add_launch(kernel_, view_, target_, reinterpret_cast<pooltune_gpu_function *>(function),
                   pass_ == Pass::Backward ? offsets_of(pass_, result, source) : offsets_of(pass_, source, result),
                   scalars);
    }

    // A thread's planes are items, unless channels leave fewer of them idle and still fill whole sectors.
    void share_planes(Parameters &p, const Box &box) {
        const int64_t items = box[item_axis].size(), channels = box[channel_axis].size();
        const bool by_channels = channels >= gpu_planes * sector_elements &&
                                 round_up(channels, gpu_planes) * items < round_up(items, gpu_planes) * channels;
        p.planes_are_channels = by_channels ? 1 : 0;
        p.planes = by_channels ? channels : items;
        p.spacing = ceil_div(p.planes, gpu_planes);
        p.item_sources = items > 1 ? view_.item_sources(pass_) : 0;
        p.source_spacing = p.spacing * (by_channels ? 1 : p.item_sources);
        p.result_spacing = p.spacing * (by_channels ? 1 : items > 1 ? step(item_axis) : 0);
        p.channels = divisor(by_channels ? p.spacing : channels);
        p.tasks = p.spacing * (by_channels ? items : channels);
        for (int axis = 0; axis < max_rank; axis++) {
            p.axes[axis].first = box[axis + 1].begin;
            p.axes[axis].count = divisor(box[axis + 1].size());
            p.tasks *= box[axis + 1].size();
        }
        if (kernel_.launches.empty())
            kernel_.description = concat(gpu_planes, by_channels ? " channels" : " items", " per thread");
    }

    // Joining a team's partials is serial, so a team is only as large as filling the GPU and whole sectors takes.
    void form_teams(Parameters &p, const Box &box) {
        const int64_t channels = box[channel_axis].size();
        p.channels = divisor(channels);
        p.tasks = channels * box[item_axis].size();
        const int block_bits = ceil_log2(gpu_block_threads);
        const int channel_bits = ceil_log2(std::min(channels, warp_threads) + 1) - 1;
        const int sector_bits = ceil_log2(sector_elements);
        const int wanted = std::max(ceil_log2(ceil_div(busy_threads, p.tasks)), sector_bits - channel_bits);
        const int size_bits = std::min({wanted, ceil_log2(ceil_div(view_.taps(), gpu_reduce_unroll)),
                                        block_bits - std::min(channel_bits, sector_bits)});
        p.team_size_bits = size_bits;
        p.team_spacing_bits = std::min(channel_bits, block_bits - size_bits);
        if (kernel_.launches.empty()) kernel_.description = concat("teams of ", 1 << size_bits);
    }

    const View &view_;
    Pass pass_;
    Target target_;
    int64_t most_;
    Box whole_;
    Parameters layer_;  // What all launches share.
    GpuVariant variant_{};
    GpuKernel kernel_;
};

}  // namespace

GpuKernel general_gpu_kernel(const View &view, Pass pass, Target target, int64_t most_elements) {
    return GeneralLaunches(view, pass, target, most_elements).make();
}

}  // namespace pooltune::internal

// Runs a kernel that was built for one signature. A unit is one part of one group of items.
#include <tuple>

#include "problem/text.h"
#include "runtime/kernel.h"
#include "runtime/nan_watch.h"

namespace pooltune::internal {
namespace {

class TunedKernel final : public Kernel {
public:
    TunedKernel(const View &view, Pass pass, const pooltune_kernel &built)
        : built_(built),
          outer_(view.outer),
          source_bytes_(view.item_sources(pass) * element_bytes(view.dtype)),
          result_bytes_(view.item_results(pass) * element_bytes(view.dtype)),
          saved_bytes_(uses_saved(view.op, pass) ? view.item_outputs() * position_bytes(view.taps()) : 0),
          reads_xy_(reads_xy(view.op, pass)),
          groups_per_call_(max_extent / (std::max(view.item_inputs(), view.item_outputs()) * built.group)) {
        auto *size = sizes_.begin();
        for (const Window &w : view.windows) {
            for (const int64_t value : {w.length, w.outputs, w.pad_begin, w.pad_end})
                *size++ = static_cast<int32_t>(value);
        }
    }

    int64_t units() const override { return ceil_div(outer_, built_.group) * built_.parts; }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
        if (built_.without_nan == nullptr) return run(built_.function, tensors, units);
        run_watching_for_nan(
            units, [&](Range some, bool exact) { run(exact ? built_.function : built_.without_nan, tensors, some); });
    }

    std::string describe() const override { return built_.schedule; }

private:
    void run(pooltune_kernel_function *function, const Tensors &tensors, Range units) const {
        const int64_t parts = built_.parts;
        while (units.size() > 0) {
            const int64_t group = units.begin / parts;
            const int64_t part = units.begin % parts;
            const int64_t groups = part == 0 ? std::clamp<int64_t>(units.size() / parts, 1, groups_per_call_) : 1;
            const int64_t part_end = std::min(parts, part + units.size());
            call(function, tensors, {group * built_.group, std::min((group + groups) * built_.group, outer_)},
                 {part, part_end});
            units.begin += groups * (part_end - part);
        }
    }

    void call(pooltune_kernel_function *function, const Tensors &tensors, Range items, Range parts) const {
        static constexpr pooltune_dimension flat{0, max_extent, 1, 0};
        const auto buffer = [&](const std::byte *tensor, int64_t item_bytes) {
            return pooltune_buffer{0, nullptr, tensor + items.begin * item_bytes, 0, 0, 1, &flat, nullptr};
        };
        const pooltune_buffer source = buffer(tensors.source, source_bytes_);
        const pooltune_buffer result = buffer(tensors.result, result_bytes_);
        const pooltune_buffer saved = buffer(tensors.saved, saved_bytes_);
        const pooltune_buffer x = buffer(tensors.x, reads_xy_ ? result_bytes_ : 0);
        const pooltune_buffer y = buffer(tensors.y, reads_xy_ ? source_bytes_ : 0);
        // Kernels are built with no checks, allocations or callbacks, so there is no status to look at.
        const auto invoke = [&](auto *code, auto... sizes) {
            code(&source, &saved, &x, &y, static_cast<int32_t>(items.size()), static_cast<int32_t>(parts.begin),
                 static_cast<int32_t>(parts.end), sizes..., &result, &saved);
        };
        if (built_.sizes == nullptr) return invoke(function);
        auto *varying = reinterpret_cast<pooltune_varying_function *>(reinterpret_cast<void (*)()>(function));
        std::apply([&](auto... sizes) { invoke(varying, sizes...); }, sizes_);
    }

    pooltune_kernel built_;
    int64_t outer_;
    int64_t source_bytes_, result_bytes_, saved_bytes_;  // Of one item.
    bool reads_xy_;
    int64_t groups_per_call_;                            // Keeps the kernel's 32-bit indices in range.
    std::array<int32_t, 4 * size_t{max_rank}> sizes_{};  // For a pooltune_varying_function.
};

}  // namespace

std::unique_ptr<Kernel> make_tuned_kernel(const View &view, Pass pass, const pooltune_kernel &built) {
    return std::make_unique<TunedKernel>(view, pass, built);
}

}  // namespace pooltune::internal

// Picks the general form for some work. The choice depends on the view alone, never on the threads.
#include "runtime/general/forms.h"
#include "runtime/general/stage.h"

namespace pooltune::internal::general {
namespace {

// Whether overlapping windows lie in planes so narrow that lanes along rows, or transposing, cost more than scattering.
bool has_short_rows(const View &view) {
    const Window &w = view.windows[0];
    return view.inner == 1 && view.taps() > 8 && w.kernel > w.stride && w.length * w.stride <= 32;
}

// A gather looks at every tap of every window, a vector at a time. A scatter visits each window once, but alone.
bool should_scatter(const View &view) {
    if (has_short_rows(view)) return true;
    if (view.taps() > (view.inner == 1 ? 12 : view.inner >= min_lanes ? 16 : 32)) return true;
    if (view.inner >= min_lanes) return false;
    // Transposing costs more than it saves unless there are about as many windows as cells.
    return view.item_outputs() * 2 < view.item_inputs();
}

std::unique_ptr<Kernel> choose_route(const Work &work) {
    if (is_adaptive(work.view)) return make_scatter(work);
    const bool scatters = should_scatter(work.view);
    if (auto kernel = scatters ? make_scatter(work) : make_gather(work)) return kernel;
    return scatters ? nullptr : make_scatter(work);
}

std::unique_ptr<Kernel> choose_global(const Work &work) {
    if (work.routine == Routine::Route) return nullptr;
    if (work.is_backward()) return make_broadcast(work);
    const View &view = work.view;
    const int64_t length = view.taps();
    const bool is_exact = work.routine == Routine::Max || work.routine == Routine::Count;
    if (view.inner == 1 && length >= row_lanes && (is_exact || length <= row_lanes * max_plain_terms)) {
        return make_row_reduction(work);
    }
    if (work.routine == Routine::Sum && is_integer(view.dtype) && integer_sum_bytes(length) == 2) return nullptr;
    // A narrow tree ends by joining a row's cells one at a time, which only a long item makes up for.
    const bool long_enough = length >= (view.inner >= 2 * min_lanes ? 32 : view.outer < min_lanes ? 128 : 1024);
    return long_enough ? make_tree_reduction(work) : nullptr;
}

std::unique_ptr<Kernel> choose_by_rows(const Work &work) {
    if (work.routine == Routine::Route && has_short_rows(work.view)) return nullptr;
    if (auto kernel = make_sweep(work)) return kernel;
    return make_repeat(work);
}

}  // namespace

std::unique_ptr<Kernel> choose_form(const Work &work) {
    if (auto kernel = work.view.is_global() ? choose_global(work) : choose_by_rows(work)) return kernel;
    return work.routine == Routine::Route ? choose_route(work) : make_gather(work);
}

}  // namespace pooltune::internal::general

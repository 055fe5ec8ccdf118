// Picks the general form for a pass. The choice depends on the view alone, never on the threads.
#include "runtime/general/forms.h"
#include "runtime/general/stage.h"

namespace pooltune::internal {
namespace general {
namespace {

// A gather looks at every tap of every window, a vector at a time. A scatter visits each window once, but alone.
bool should_scatter(const View &view) {
    if (view.taps() > (view.inner == 1 ? 12 : view.inner >= min_lanes ? 16 : 32)) return true;
    if (view.inner >= min_lanes) return false;
    // Transposing costs more than it saves unless there are about as many windows as cells.
    return view.item_outputs() * 2 < view.item_inputs();
}

std::unique_ptr<Kernel> make_global_forward(const View &view, Pass pass, Target target) {
    const int64_t length = view.taps();
    if (view.inner == 1 && length >= row_lanes && length <= row_lanes * max_plain_terms) {
        return make_row_reduction(view, pass, target);
    }
    // A narrow tree ends by joining a row's cells one at a time, which only a long item makes up for.
    const bool long_enough = length >= (view.inner >= 2 * min_lanes ? 32 : view.outer < min_lanes ? 128 : 1024);
    return long_enough ? make_tree_reduction(view, pass, target) : make_gather(view, pass, target);
}

}  // namespace
}  // namespace general

std::unique_ptr<Kernel> make_general_kernel(const View &view, Pass pass, Target target) {
    using namespace general;
    if (!view.is_global()) {
        if (auto sweep = make_sweep(view, pass, target)) return sweep;
    }
    if (pass != Pass::Backward) {
        return view.is_global() ? make_global_forward(view, pass, target) : make_gather(view, pass, target);
    }
    if (view.op == Op::Max && should_scatter(view)) return make_scatter(view);
    if (view.op == Op::Avg && view.is_global() && (view.inner == 1 || view.item_inputs() >= 1024))
        return make_broadcast(view, target);
    return make_gather(view, pass, target);
}

}  // namespace pooltune::internal

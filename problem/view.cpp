#include "problem/view.h"

#include "problem/text.h"

namespace pooltune::internal {
namespace {

void reduce_divisor(View &view) {
    if (view.op != Op::Avg || view.divisor == Divisor::Number) return;
    if (std::ranges::count(view.windows, Varies::Whole, &Window::varies) > 0) {
        view.divisor = Divisor::Full;
        return;
    }
    bool all_taps_count = !view.varies() && !is_adaptive(view);
    for (int axis = 0; axis < max_rank; axis++) {
        const Window &w = view.windows[axis];
        const Range counted = view.counted_cells(axis);
        all_taps_count = all_taps_count && counted.begin == -w.pad_begin && counted.end >= w.length + w.overflow();
    }
    if (all_taps_count || view.divisor == Divisor::Full) {
        view.divisor = Divisor::Number;
        view.divisor_number = static_cast<double>(view.taps());
    }
}

Window reset_unused_fields(Window w, Divisor divisor) {
    if (w.kernel == 1) w.dilation = 1;
    if (!w.is_fixed()) return w;
    if (w.outputs == 1) w.stride = 1;
    w.pad_end = divisor == Divisor::Padded ? std::min(w.pad_end, w.overflow()) : w.overflow();
    return w;
}

std::string spell(const Window &w) {
    if (w.varies == Varies::Whole) return "any:global";
    if (w.adaptive) return concat(w.length, ">", w.outputs, ":adaptive");
    std::string text = concat(w.is_fixed() ? concat(w.length, ">", w.outputs) : "any", ":k", w.kernel, "s", w.stride);
    if (w.dilation > 1) text += concat("d", w.dilation);
    if (w.varies == Varies::LengthAndPad) return text + "p?";
    if (!w.is_fixed()) return w.pad_begin > 0 ? concat(text, "p", w.pad_begin) : text;
    return w.pad_begin > 0 || w.pad_end > 0 ? concat(text, "p", w.pad_begin, "+", w.pad_end) : text;
}

}  // namespace

Range View::counted_cells(int axis) const {
    const Window &w = windows[axis];
    return divisor == Divisor::Padded ? Range{-w.pad_begin, w.length + w.pad_end} : Range{0, w.length};
}

View make_view(const Problem &problem) {
    const bool last = problem.layout == Layout::ChannelsLast;
    View view{.op = problem.op,
              .dtype = problem.dtype,
              .outer = problem.batch * (last ? 1 : problem.channels),
              .inner = last ? problem.channels : 1,
              .windows = problem.windows,
              .divisor = problem.divisor,
              .divisor_number = problem.divisor_number,
              .ties = problem.ties,
              .p = problem.p,
              .zero_point = problem.op == Op::Avg ? problem.zero_point : 0};
    if (problem.op == Op::Unpool) {
        view.indices = problem.indices;
        view.index_type = problem.index_type;
        return view;
    }
    reduce_divisor(view);

    int end = max_rank;
    while (end > 0 && problem.windows[end - 1].is_identity()) view.outer *= problem.windows[--end].length;
    int rank = 0;
    view.windows = {};
    for (int axis = 0; axis < end; axis++) {
        const Window w = reset_unused_fields(problem.windows[axis], view.divisor);
        if (w == Window{}) continue;
        if (rank == 0 && w.is_identity()) {
            view.inner *= w.length;
        } else if (rank > 0 && w.is_whole() && view.windows[rank - 1].is_whole()) {
            view.windows[rank - 1].length *= w.length;
            view.windows[rank - 1].kernel *= w.length;
        } else {
            view.windows[rank++] = w;
        }
    }
    return view;
}

View make_view(const Problem &problem, Pass pass) {
    View view = make_view(problem);
    if (pass != Pass::BackwardFromXY) view.ties = Ties::First;
    return view;
}

std::string signature(const View &view) {
    std::string text = concat(name(view.op), " ", name(view.dtype));
    for (int axis = max_rank - 1; axis >= 0; axis--) {
        const Window &w = view.windows[axis];
        if (w != Window{}) text += concat(" ", view.op == Op::Unpool ? concat(w.length, ">", w.outputs) : spell(w));
    }
    text += concat(" inner=", view.inner);
    if (view.op == Op::Avg) {
        text += view.divisor == Divisor::Number ? concat(" divisor=", view.divisor_number)
                                                : concat(" divisor=", name(view.divisor));
    }
    if (view.op == Op::Lp) text += concat(" p=", view.p);
    if (view.op == Op::Unpool) text += concat(" indices=", name(view.indices), ":", name(view.index_type));
    if (view.zero_point != 0) text += concat(" zero_point=", view.zero_point);
    if (view.ties != Ties::First) text += concat(" ties=", name(view.ties));
    return text;
}

}  // namespace pooltune::internal

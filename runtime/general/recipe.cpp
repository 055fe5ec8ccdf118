#include "runtime/general/recipe.h"

#include "problem/text.h"
#include "runtime/general/block.h"
#include "runtime/general/forms.h"

namespace pooltune::internal::general {
namespace {

// Leaves room to add scratch to it.
constexpr int64_t max_temporary_bytes = int64_t{1} << 62;

constexpr int64_t max_converted_cells = 64 << 10;
constexpr int64_t max_parts = 16, least_part_elements = 16 << 10, least_part_cells = 32;

Routine routine_for(Op op, Pass pass) {
    if (op == Op::Avg) return is_backward(pass) ? Routine::Share : Routine::Sum;
    if (op == Op::Lp) return is_backward(pass) ? Routine::Slope : Routine::Norm;
    return std::array{Routine::Max, Routine::Argmax, Routine::Route, Routine::Match}[static_cast<int>(pass)];
}

int64_t inputs(const Work &work) {
    return work.view.outer * work.view.item_inputs();
}

int64_t outputs(const Work &work) {
    return work.view.outer * work.view.item_outputs();
}

// Converting planes that fit in scratch costs less than transposing them.
bool is_swept_in_f32(Work work) {
    const int64_t cells = work.view.item_inputs() + work.view.item_outputs();
    if (work.value_bytes() != 2 || work.view.inner > 1 || cells > max_converted_cells) return false;
    if (work.view.is_global() || make_repeat(work)) return false;
    work.view.dtype = DataType::F32;
    return make_sweep(work) != nullptr;
}

// How many equal parts to cut each item of global pooling into, if there are too few items to share among threads.
int64_t parts_for_threads(const Work &work) {
    const View &view = work.view;
    const bool joins_results =
        work.routine == Routine::Max || (work.routine == Routine::Sum && work.value_bytes() >= 4);
    if (!view.is_global() || !joins_results || view.outer >= few_items) return 1;
    int64_t parts = std::min({max_parts, view.item_inputs() / least_part_elements, view.taps() / least_part_cells});
    while (parts > 1 && view.taps() % parts != 0) parts--;
    return parts >= few_items ? parts : 1;
}

[[noreturn]] void refuse(const Work &work) {
    throw std::logic_error(concat("there is no general kernel for ", name(work.routine), " of ", signature(work.view)));
}

}  // namespace

Recipe::Recipe(const View &view, Pass pass, Target target) {
    const Work work{view, routine_for(view.op, pass), target};
    if (work.routine == Routine::Match && view.ties != Ties::All) {
        add_from_xy(work);
    } else if (const int64_t parts = parts_for_threads(work); parts > 1) {
        add_in_parts(work, parts);
    } else {
        add(work, {});
    }
}

Tensors Recipe::wire(const Step &step, const Tensors &tensors, std::byte *temporaries) const {
    const std::array<const std::byte *, tensor_slots> given{tensors.source, tensors.result, tensors.saved, tensors.x,
                                                            tensors.y};
    // No step writes to a tensor that the pass only reads.
    const auto at = [&](Slot slot) {
        return slot < tensor_slots ? const_cast<std::byte *>(given[slot]) : temporaries + offsets_[slot - tensor_slots];
    };
    const Wiring &w = step.wiring;
    return {at(w.source), at(w.result), at(w.saved), at(w.x), at(w.y)};
}

Recipe::Slot Recipe::temporary(int64_t elements, int bytes) {
    if (elements > (max_temporary_bytes - temporary_bytes_) / bytes) throw std::bad_alloc();
    offsets_.push_back(temporary_bytes_);
    temporary_bytes_ += round_up(elements * bytes, scratch_alignment);
    return tensor_slots + static_cast<Slot>(offsets_.size()) - 1;
}

void Recipe::add(const Work &work, const Wiring &wiring) {
    if (is_swept_in_f32(work)) return add_in_type(work, DataType::F32, wiring);
    if (auto kernel = choose_form(work)) return steps_.push_back({std::move(kernel), wiring});
    if (work.value_bytes() < 4) return add_in_type(work, DataType::F32, wiring);
    if (work.routine == Routine::Norm) return add_norm_as_sum(work, wiring);
    if (work.view.dtype == DataType::F64) refuse(work);
    add_in_type(work, DataType::F64, wiring);
}

// With ties `first`, x alone gives the positions. With `split`, each dy is first divided among its window's winners.
void Recipe::add_from_xy(const Work &work) {
    const auto as = [&](Routine routine) { return Work{work.view, routine, work.target}; };
    const Wiring given;
    if (work.view.ties == Ties::First) {
        const Slot positions = temporary(outputs(work), as(Routine::Argmax).position_bytes());
        add(as(Routine::Argmax), {given.x, temporary(outputs(work), work.value_bytes()), positions});
        return add(as(Routine::Route), {.saved = positions});
    }
    Work wide = work;
    wide.view.dtype = work.partial_type();
    const DataType type = wide.view.dtype;
    const Slot dy = converted(work, type, outputs(work), given.source);
    const Slot x = converted(work, type, inputs(work), given.x);
    const Slot y = converted(work, type, outputs(work), given.y);
    const Slot counts = temporary(outputs(work), wide.value_bytes());
    const Slot shares = temporary(outputs(work), wide.value_bytes());
    const Slot dx = type == work.view.dtype ? given.result : temporary(inputs(work), wide.value_bytes());
    add({wide.view, Routine::Count, work.target}, {.source = x, .result = counts, .y = y});
    add_map(wide, Routine::Divide, type, outputs(work), {.source = dy, .result = shares, .y = counts});
    add(wide, {.source = shares, .result = dx, .x = x, .y = y});
    if (dx != given.result) add_map(wide, Routine::Convert, work.view.dtype, inputs(work), {dx, given.result});
}

// Threads that took some channels each would read only pieces of each cell, which prefetchers follow badly.
void Recipe::add_in_parts(const Work &work, int64_t parts) {
    const auto over = [&](int64_t items, int64_t cells) {
        Work some = work;
        some.view.outer = items;
        some.view.windows[0].length = some.view.windows[0].kernel = cells;
        return some;
    };
    Work first = over(work.view.outer * parts, work.view.taps() / parts);
    if (work.routine == Routine::Sum) first.view.divisor_number = 1;
    const Slot partials = temporary(outputs(first), work.value_bytes());
    add(first, {.result = partials});
    add(over(work.view.outer, parts), {.source = partials});
}

void Recipe::add_in_type(const Work &work, DataType type, const Wiring &wiring) {
    if (is_integer(work.view.dtype) && !is_max(work.routine)) refuse(work);
    Work wide = work;
    wide.view.dtype = type;
    const int64_t results = work.is_backward() ? inputs(work) : outputs(work);
    Wiring inner = wiring;
    inner.source = converted(work, type, work.is_backward() ? outputs(work) : inputs(work), wiring.source);
    if (reads_own(work.routine)) {
        inner.x = converted(work, type, inputs(work), wiring.x);
        inner.y = converted(work, type, outputs(work), wiring.y);
    }
    inner.result = temporary(results, wide.value_bytes());
    add(wide, inner);
    add_map(wide, Routine::Convert, work.view.dtype, results, {inner.result, wiring.result});
}

void Recipe::add_norm_as_sum(const Work &work, const Wiring &wiring) {
    const DataType type = work.view.dtype;
    Work sum{work.view, Routine::Sum, work.target};
    sum.view.op = Op::Avg;
    sum.view.divisor = Divisor::Number;
    sum.view.divisor_number = 1;
    const Slot sums = work.view.p == 1 ? wiring.result : temporary(outputs(work), work.value_bytes());
    if (auto kernel = choose_form({work.view, Routine::PowerSum, work.target})) {
        steps_.push_back({std::move(kernel), {wiring.source, sums}});
    } else {
        const Slot terms = temporary(inputs(work), work.value_bytes());
        add_map(work, Routine::Power, type, inputs(work), {wiring.source, terms});
        add(sum, {terms, sums});
    }
    if (sums != wiring.result) add_map(work, Routine::Root, type, outputs(work), {sums, wiring.result});
}

void Recipe::add_map(Work work, Routine routine, DataType to, int64_t elements, const Wiring &wiring) {
    work.routine = routine;
    auto kernel = make_map(work, to, elements);
    if (!kernel) refuse(work);
    steps_.push_back({std::move(kernel), wiring});
}

Recipe::Slot Recipe::converted(const Work &work, DataType to, int64_t elements, Slot slot) {
    if (to == work.view.dtype) return slot;
    const Slot result = temporary(elements, element_bytes(to));
    add_map(work, Routine::Convert, to, elements, {slot, result});
    return result;
}

}  // namespace pooltune::internal::general

#include "autotune/known_winners.h"

#include <cmath>

namespace pooltune::internal {
namespace {

std::string kind_of(const KernelSpec &spec) {
    const View &view = spec.view;
    std::string kind = concat(name(view.op), " ", name(view.dtype), " ", name(spec.pass), " ", name(spec.target),
                              view.inner == 1 ? " planes" : " channels");
    if (view.is_global()) return kind;
    for (const Window &window : view.windows)
        kind += concat(" ", window.kernel, "/", window.stride, "/", window.dilation);
    return kind;
}

// In factors of e. The batch counts for less, since no kernel bakes it in.
double size_distance(const View &a, const View &b) {
    const auto apart = [](int64_t x, int64_t y) {
        return std::abs(std::log(std::max<double>(x, 1) / std::max<double>(y, 1)));
    };
    double distance = apart(a.inner, b.inner) + apart(a.outer, b.outer) / 4;
    for (int axis = 0; axis < max_rank; axis++) distance += apart(a.windows[axis].length, b.windows[axis].length);
    return distance;
}

}  // namespace

std::string entry_key(const KernelTask &task) {
    return task.identity() + task.label();
}

KnownWinners::KnownWinners(const std::vector<ChosenKernel> &kernels) {
    for (const auto &[task, schedule] : kernels) add(task, schedule);
}

void KnownWinners::add(const KernelTask &task, const Schedule &schedule) {
    by_key_.emplace(entry_key(task), schedule);
    by_key_.emplace(task.identity(), schedule);
    // Other examples could make the schedule illegal, which another batch size cannot.
    if (!task.spec.view.varies()) by_key_.emplace(task.identity_at_any_batch(), schedule);
    if (schedule.algorithm != Algorithm::General) by_kind_[kind_of(task.spec)].emplace_back(task.spec.view, schedule);
}

std::optional<Schedule> KnownWinners::find(const KernelTask &task) const {
    for (const std::string &key : {entry_key(task), task.identity(), task.identity_at_any_batch()}) {
        if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second;
    }
    return std::nullopt;
}

std::vector<Schedule> KnownWinners::similar(const KernelTask &task) const {
    const auto kin = by_kind_.find(kind_of(task.spec));
    if (kin == by_kind_.end()) return {};
    std::multimap<double, Schedule> by_distance;
    for (const auto &[view, schedule] : kin->second) by_distance.emplace(size_distance(view, task.spec.view), schedule);
    std::vector<Schedule> nearest;
    nearest.reserve(by_distance.size());
    for (const auto &[distance, schedule] : by_distance) nearest.push_back(schedule);
    return nearest;
}

}  // namespace pooltune::internal

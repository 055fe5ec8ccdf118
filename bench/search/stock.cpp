#include "bench/search/stock.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <fstream>
#include <random>
#include <utility>

#include "autotune/linker.h"
#include "autotune/object_store.h"
#include "autotune/progress.h"
#include "autotune/table.h"
#include "measure/public_api.h"

namespace pooltune::internal {
namespace {

double children_seconds() {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    const auto seconds = [](timeval t) {
        return static_cast<double>(t.tv_sec) + 1e-6 * static_cast<double>(t.tv_usec);
    };
    return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

fs::path library_path(const fs::path &folder, const KernelTask &task) {
    return folder / (readable_stem(task) + ".so");
}

// The batch size is not baked in, so kernels that differ only in that share their objects and this file.
fs::path compile_times_path(const fs::path &folder, const KernelTask &task) {
    return folder / fmt::format("{:016x}.compiles", std::hash<std::string>()(task.identity_at_any_batch()));
}

std::vector<Schedule> chosen_schedules(const KernelTask &task, const StockLimits &limits) {
    std::vector<Schedule> all = task.space().all();
    if (all.size() <= std::max(limits.whole, limits.sample)) return all;
    if (limits.sample == 0) return {};
    std::erase(all, Schedule{});
    std::shuffle(all.begin() + static_cast<ptrdiff_t>(limits.sample / 2), all.end(), std::mt19937_64(1));
    all.resize(limits.sample);
    all.emplace_back();
    return all;
}

}  // namespace

void compile_stock(const std::vector<KernelTask> &tasks, const fs::path &folder, const StockLimits &limits) {
    const OutputFolder output(folder);
    const ObjectStore objects(output, patient_timeout);
    const Linker linker(output, Toolchains("").of(own_architecture));

    std::map<std::string, const KernelTask *> first_alike;
    std::multimap<size_t, std::pair<const KernelTask *, std::vector<Schedule>>> by_size;
    for (const KernelTask &task : tasks) {
        first_alike.emplace(task.identity_at_any_batch(), &task);
        if (Stock::exists(folder, task)) continue;
        const std::vector<Schedule> schedules = chosen_schedules(task, limits);
        if (!schedules.empty()) by_size.insert({schedules.size(), {&task, schedules}});
    }
    Progress progress("compiling", by_size.size());
    for (const auto &[size, work] : by_size) {
        const KernelTask &task = *work.first;
        const KernelTask &alike = *first_alike.at(task.identity_at_any_batch());
        std::vector<ChosenKernel> kernels;
        kernels.reserve(size);
        for (const Schedule &schedule : work.second) kernels.push_back({alike, schedule});
        double before = children_seconds();
        objects.compile(objects.missing(kernels), {}, [&](const ChosenKernel &kernel, const ChildFailed *failure) {
            const std::string schedule = to_string(kernel.schedule);
            if (failure != nullptr) progress.note(concat(task.label(), " with ", schedule, ": ", failure->what()));
            const double now = children_seconds();
            append_to_file(compile_times_path(folder, task),
                           concat(now - std::exchange(before, now), " ", schedule, "\n"));
        });
        std::erase_if(kernels, [&](const ChosenKernel &kernel) { return !objects.missing({kernel}).empty(); });
        replace_file(library_path(folder, task), read_file(linker.library(kernels, "stock.so")));
        progress.advance(concat(task.label(), ": ", format_count(kernels.size(), "schedule")));
    }
}

std::shared_ptr<void> open_library(const fs::path &file) {
    void *handle = dlopen(fs::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) throw std::runtime_error(dlerror());
    return {handle, dlclose};
}

bool Stock::exists(const fs::path &folder, const KernelTask &task) {
    return fs::exists(library_path(folder, task));
}

Stock::Stock(const fs::path &folder, const KernelTask &task)
    : target_(task.spec.target), library_(open_library(library_path(folder, task))) {
    const pooltune_kernels &all =
        *reinterpret_cast<const pooltune_kernels *(*)()>(dlsym(library_.get(), POOLTUNE_KERNELS_ENTRY))();
    rows_.reserve(all.count);
    for (int i = 0; i < all.count; i++) rows_.push_back({all.abi, 1, all.kernels + i});

    std::ifstream times(compile_times_path(folder, task));
    double seconds = 0;
    for (std::string schedule; times >> seconds >> std::ws && std::getline(times, schedule);) {
        compile_seconds_[schedule] = seconds;
    }
}

double Stock::compile_seconds(size_t index) const {
    const auto found = compile_seconds_.find(schedule(index));
    return found == compile_seconds_.end() ? 0 : found->second;
}

pooltune::Context Stock::context(size_t index, int threads) const {
    pooltune::Context context = make_context(threads, target_);
    context.add(&rows_[index]);
    return context;
}

}  // namespace pooltune::internal

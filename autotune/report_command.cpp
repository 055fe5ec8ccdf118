// pooltune report: one HTML page of a folder's winners and of the searches that found them.
#include <fmt/core.h>

#include "autotune/conditions.h"
#include "autotune/output_folder.h"
#include "autotune/process_lab.h"
#include "autotune/progress.h"
#include "autotune/report_page.h"
#include "autotune/table.h"
#include "autotune/tuned_file.h"
#include "autotune/yaml_file.h"

namespace pooltune::internal {
namespace {

constexpr const char *report_name = "report.html";

// The latest search that chose the kernel's schedule, or else the latest of any.
KernelHistory history(const ChosenKernel &kernel, const TrialLog &log, const Conditions &here) {
    const KernelTask &task = kernel.task;
    KernelHistory found{task, {kernel.schedule}};
    bool chosen = false;
    for (const TrialKey &key : log.keys_of_kernel(here.key(task, ""))) {
        const std::optional<Winner> winner = log.winner(key, task.spec);
        if (winner && winner->schedule == kernel.schedule) {
            found.winner = *winner;
            chosen = true;
        } else if (chosen) {
            continue;
        }
        found.key = key;
    }
    if (found.key) found.trials = log.trials(*found.key, task.spec);
    return found;
}

// A search times the floor only if it needs it, so the rest are timed now, if this is the same kind of device.
void time_floors(std::vector<KernelHistory> &kernels, const Conditions &here, const CommandOptions &options) {
    std::map<std::string, std::vector<KernelHistory *>> twins;
    for (KernelHistory &kernel : kernels) {
        if (kernel.winner.seconds <= 0 || kernel.winner.floor_seconds > 0) continue;
        const TargetDevice &device = here.device(kernel.task.spec.target);
        if (!device.lacking.empty() || device.name != kernel.key->device) continue;
        twins[concat(kernel.task.identity(), " ", kernel.key->threads, " ", kernel.key->cache)].push_back(&kernel);
    }
    Progress progress("timing floors", twins.size());
    for (const auto &[identity, same] : twins) {
        const KernelHistory &first = *same.front();
        WorkerSetup setup = here.setup(first.task);
        setup.threads = first.key->threads;
        setup.cache = from_name<Cache>(first.key->cache).value_or(setup.cache);
        double seconds = 0;
        try {
            WorkerClient worker(setup, options.timeout);
            seconds = time_floor(worker);
        } catch (const std::runtime_error &error) {
            progress.note(concat("warning: cannot time the floor of ", first.task.label(), ": ", error.what()));
        }
        for (KernelHistory *kernel : same) kernel->winner.floor_seconds = seconds;
        progress.advance(concat(first.task.label(), ": ", format_time(seconds)));
    }
}

}  // namespace

int report_command(const CommandOptions &options) {
    const fs::path root = options.input;
    if (!fs::is_regular_file(root / tuned_name)) {
        throw BadInput(concat("there is no file ", printable((root / tuned_name).string()),
                              ": name a folder that `tune` or `merge` wrote"));
    }
    const OutputFolder lock(root);
    const fs::path page = root / report_name;
    if (fs::exists(page) && !read_file(page).starts_with(report_mark)) {
        throw BadInput(printable(page.string()) + " was not written by pooltune: move it away");
    }
    const TrialLog log(root / log_name);
    const Conditions here(Config{}, options);
    std::vector<KernelHistory> kernels;
    for (const ChosenKernel &kernel : read_tuned(load_yaml(root / tuned_name))) {
        kernels.push_back(history(kernel, log, here));
    }
    time_floors(kernels, here, options);
    replace_file(page, report_page(kernels));
    fmt::print("Wrote {}, with {}\n", printable(page.string()), format_count(kernels.size(), "kernel"));
    return 0;
}

}  // namespace pooltune::internal

#include "autotune/object_store.h"

#include <fmt/core.h>

#include <set>

#include "autotune/build_info.h"
#include "generators/job.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {

// A workload's name may be anything, so one that is not a plain file name is made one and kept apart by its hash.
std::string readable_stem(const KernelTask &task) {
    const std::string &stated = task.workload.name;
    std::string stem = stated.substr(0, 100);
    for (size_t i = 0; i < stem.size(); i++) {
        const bool inner_mark = i > 0 && (stem[i] == '-' || stem[i] == '.');
        if (!inner_mark && std::isalnum(static_cast<unsigned char>(stem[i])) == 0) stem[i] = '_';
    }
    if (stem != stated) stem += fmt::format("-{:016x}", std::hash<std::string>()(stated));
    const Request &request = task.workload.request;
    return concat(stem, ".", name(request.dtype), ".", name(request.layout), ".", name(task.spec.pass), ".",
                  name(task.spec.target));
}

std::string kernel_symbol(const ChosenKernel &kernel) {
    if (kernel.schedule.algorithm == Algorithm::General) return "";
    const std::string inputs =
        concat(generator_version, " ", halide_version, " ", kernel.task.identity(), " ", to_string(kernel.schedule));
    return fmt::format("pooltune_kernel_{:016x}", std::hash<std::string>()(inputs));
}

std::string object_name(const ChosenKernel &kernel, Architecture architecture) {
    return concat(kernel_symbol(kernel), is_gpu(kernel.task.spec.target) ? concat(".", architecture.name()) : "", ".o");
}

std::vector<ChosenKernel> ObjectStore::missing(const std::vector<ChosenKernel> &kernels) const {
    std::vector<ChosenKernel> wanted;
    std::set<std::string> seen{""};
    for (const ChosenKernel &kernel : kernels) {
        if (!seen.insert(kernel_symbol(kernel)).second) continue;
        if (!fs::exists(folder_.objects() / object_name(kernel, architecture_))) wanted.push_back(kernel);
    }
    return wanted;
}

void ObjectStore::compile(const std::vector<ChosenKernel> &kernels, const std::vector<std::string> &emit,
                          const Finished &finished) const {
    const auto output = [](size_t index) { return concat("compiled", index); };
    std::vector<Invocation> invocations;
    for (const ChosenKernel &kernel : kernels) {
        const auto &[workload, spec] = kernel.task;
        const CompileJob job{workload.request,
                             spec.pass,
                             spec.target,
                             settings(kernel.schedule),
                             kernel_symbol(kernel),
                             output(invocations.size()),
                             emit,
                             architecture_.baseline};
        invocations.push_back({{tool_path("pooltune-compile"), nlohmann::json(job).dump()}, folder_.scratch()});
    }
    run_children(invocations, available_threads(), timeout_, [&](size_t index, const ChildFailed *failure) {
        const auto collect = [&](const std::string &extension, const fs::path &stem) {
            const fs::path made = folder_.scratch() / (output(index) + extension);
            fs::create_directories(stem.parent_path());
            replace_file(stem.string() + extension, read_file(made));
            fs::remove(made);
        };
        if (failure == nullptr) {
            collect(".o", (folder_.objects() / object_name(kernels[index], architecture_)).replace_extension());
            for (const std::string &kind : emit) {
                const KernelTask &task = kernels[index].task;
                const std::string extension(emitted_extension(kind, task.spec.target));
                if (!extension.empty()) collect(extension, folder_.root() / "emit" / readable_stem(task));
            }
        } else {
            folder_.require_space();  // Or a full disk would be logged as the fault of each candidate in turn.
        }
        finished(kernels[index], failure);
    });
}

void ObjectStore::keep_only(const std::vector<ChosenKernel> &kernels) const {
    std::set<std::string> kept;
    for (const ChosenKernel &kernel : kernels) {
        for (const Architecture &architecture : architectures) kept.insert(object_name(kernel, architecture));
    }
    for (const fs::directory_entry &entry : fs::directory_iterator(folder_.objects())) {
        if (!kept.contains(entry.path().filename())) fs::remove(entry.path());
    }
}

}  // namespace pooltune::internal

#include "autotune/packer.h"

#include <set>

#include "autotune/forecast.h"
#include "autotune/linker.h"
#include "autotune/object_store.h"
#include "autotune/progress.h"

namespace pooltune::internal {
namespace {

constexpr int default_candidates = 16;

// Each tool, and its name in a pack.
constexpr std::array<std::pair<const char *, const char *>, 2> packed_tools{
    {{"pooltune-worker", "pooltune-worker"}, {"pooltune-measure", "measure"}}};

// An old winner comes on top of the count, so that it is never replaced without being timed.
std::vector<Schedule> candidates_of(const Pack &pack, size_t index, const CommandOptions &options) {
    const Space space = pack.tasks[index].space();
    std::vector<Schedule> chosen =
        shortlist(space, options.exhaustive ? space.all().size() : options.candidates.value_or(default_candidates));
    const std::optional<Schedule> old = pack.old_winner(index);
    if (old && old->algorithm != Algorithm::General && std::ranges::count(chosen, *old) == 0 &&
        std::ranges::count(space.all(), *old) > 0) {
        chosen.push_back(*old);
    }
    return chosen;
}

// Only a folder with a manifest is ours to overwrite, so an empty one is written before anything else.
void claim(const fs::path &root, const Config &config) {
    if (fs::exists(root / manifest_name)) {
        read_pack(root);
        return;
    }
    for (const char *file : {packed_tools[0].second, packed_tools[1].second, candidates_name}) {
        if (fs::exists(fs::symlink_status(root / file))) {
            throw BadInput(printable((root / file).string()) + " is not part of a pack: choose another folder");
        }
    }
    replace_file(root / manifest_name, manifest_text(current_pack(config, {})));
}

bool is_built_for(Architecture architecture, const fs::path &file) {
    const auto header = read_elf_header(file);
    return header && header->e_machine == architecture.elf_machine;
}

// Each is linked as soon as it is compiled, so that an interrupted run loses little.
void build_candidates(const std::vector<ChosenKernel> &kernels, const OutputFolder &folder, const Linker &linker,
                      const CommandOptions &options) {
    std::vector<ChosenKernel> missing;
    std::set<fs::path> seen;
    for (const ChosenKernel &kernel : kernels) {
        const fs::path file = candidate_file(kernel);
        if (!seen.insert(file).second) continue;
        // A GPU's candidate has the same name for every architecture.
        if (!is_built_for(linker.architecture(), folder.root() / file)) missing.push_back(kernel);
    }
    Progress progress("compiling", missing.size());
    const ObjectStore objects(folder, options.timeout.value_or(default_compile_timeout), linker.architecture());
    objects.compile(missing, {}, [&](const ChosenKernel &kernel, const ChildFailed *failure) {
        const std::string what = concat(kernel.task.label(), " with ", to_string(kernel.schedule));
        if (failure != nullptr) {
            progress.note(concat("warning: skipped ", what, ": ", failure->what()));
        } else {
            replace_file(folder.root() / candidate_file(kernel), read_file(linker.library({kernel}, "candidate.so")));
        }
        progress.advance(what);
    });
    objects.keep_only({});
    for (const fs::directory_entry &entry : fs::directory_iterator(folder.root() / candidates_name)) {
        const fs::path file = entry.path().lexically_relative(folder.root());
        if (file.stem().string().starts_with("pooltune_kernel_") && !seen.contains(file)) fs::remove(entry.path());
    }
}

// This pooltune's own, or those under --tools.
fs::path packed_tool(const char *tool, Architecture architecture, const CommandOptions &options) {
    const std::string advice =
        concat("give --tools the build folder or installation of a pooltune for ", architecture.name());
    if (options.tools.empty() && architecture != own_architecture) {
        throw BadInput(concat("a pack needs programs that run on its target: ", advice));
    }
    fs::path path =
        options.tools.empty() ? fs::path(tool_path(tool)) : fs::path(options.tools) / "libexec/pooltune" / tool;
    if (options.tools.empty() || is_built_for(architecture, path)) return path;
    throw BadInput(concat(printable(path.string()), " is not a program for ", architecture.name(), ": ", advice));
}

void copy_tools(const OutputFolder &folder, Architecture architecture, const CommandOptions &options) {
    for (const auto &[tool, packed] : packed_tools) {
        fs::copy_file(packed_tool(tool, architecture, options), folder.scratch() / packed);
        fs::rename(folder.scratch() / packed, folder.root() / packed);
    }
}

Toolchain toolchain_for(const std::vector<KernelTask> &tasks, const CommandOptions &options) {
    std::vector<Target> targets(tasks.size());
    std::ranges::transform(tasks, targets.begin(), [](const KernelTask &task) { return task.spec.target; });
    Toolchain tools = Toolchains(options.cc).for_targets(targets);
    for (const Target target : targets) {
        if (tools.architecture.takes(target)) continue;
        throw BadInput(concat("a pack is for one architecture, but the config has ", name(target), " beside ",
                              tools.architecture.name(), ": measure each from a config of its own"));
    }
    return tools;
}

}  // namespace

size_t write_pack(Pack &pack, const OutputFolder &folder, const CommandOptions &options) {
    const std::vector<KernelTask> &tasks = pack.tasks;
    claim(folder.root(), pack.config);
    const Linker linker(folder, toolchain_for(tasks, options));
    linker.check(false);
    copy_tools(folder, linker.architecture(), options);

    std::vector<std::vector<Schedule>> wanted;
    std::vector<ChosenKernel> kernels;
    for (size_t i = 0; i < tasks.size(); i++) {
        wanted.push_back(candidates_of(pack, i, options));
        for (const Schedule &schedule : wanted.back()) kernels.push_back({tasks[i], schedule});
    }
    fs::create_directories(folder.root() / candidates_name);
    build_candidates(kernels, folder, linker, options);

    size_t failed = 0;
    for (size_t i = 0; i < tasks.size(); i++) {
        std::vector<Settings> &listed = pack.candidates.emplace_back();
        for (const Schedule &schedule : wanted[i]) {
            if (fs::exists(folder.root() / candidate_file({tasks[i], schedule}))) listed.push_back(settings(schedule));
        }
        if (listed.empty() && !wanted[i].empty()) failed++;
    }
    replace_file(folder.root() / manifest_name, manifest_text(pack));
    return failed;
}

}  // namespace pooltune::internal

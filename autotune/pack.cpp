#include "autotune/pack.h"

#include "autotune/build_info.h"
#include "autotune/object_store.h"
#include "problem/json.h"

namespace pooltune::internal {
namespace {

// Calls visit(name, field) for each, so that writing and reading share one list.
void each_setting(auto &pack, auto &&visit) {
    visit("generator", pack.generator);
    visit("halide", pack.halide);
    visit("threads", pack.config.threads);
    visit("budget", pack.config.budget_seconds);
    visit("cold_cache", pack.config.cold_cache);
    visit("cold_gpu_cache", pack.config.cold_gpu_cache);
}

KernelTask read_task(const nlohmann::json &entry, const std::string &where) {
    Workload workload;
    workload.where = where;
    entry.at("workload").get_to(workload.name);
    entry.at("request").get_to(workload.request);
    entry.at("search").get_to(workload.search);
    workload.problem = resolve(workload.request);
    if (make_view(workload.problem).is_empty()) throw std::invalid_argument("an empty tensor has no kernels");
    return {workload, kernel_pass(workload.request.op, entry.at("pass").get<Pass>()), entry.at("target").get<Target>()};
}

}  // namespace

bool Pack::is_current() const {
    return generator == generator_version && halide == halide_version;
}

std::optional<Schedule> Pack::old_winner(size_t task) const {
    if (old_winners.empty() || old_winners[task].empty()) return std::nullopt;
    return from_settings(tasks[task].spec, old_winners[task]);
}

Pack current_pack(const Config &config, const std::vector<KernelTask> &tasks) {
    return {config, generator_version, halide_version, tasks};
}

std::string manifest_text(const Pack &pack) {
    nlohmann::json manifest{{"format", pack_format}, {"kernels", nlohmann::json::array()}};
    each_setting(pack, [&](const char *field, const auto &value) { manifest[field] = value; });
    for (size_t i = 0; i < pack.tasks.size(); i++) {
        const auto &[workload, spec] = pack.tasks[i];
        nlohmann::json &entry = manifest["kernels"].emplace_back();
        entry["workload"] = workload.name;
        entry["request"] = workload.request;
        entry["search"] = workload.search;
        entry["pass"] = spec.pass;
        entry["target"] = spec.target;
        entry["candidates"] = pack.candidates.empty() ? std::vector<Settings>{} : pack.candidates[i];
        if (!pack.old_winners.empty()) entry["old_winner"] = pack.old_winners[i];
    }
    return manifest.dump() + "\n";
}

Pack read_manifest(const fs::path &path) {
    const std::string where = printable(path.string());
    try {
        const nlohmann::json manifest = nlohmann::json::parse(read_file(path));
        if (const int64_t format = manifest.at("format"); format != pack_format) {
            throw std::invalid_argument(concat("format is ", format, ", but this pooltune reads ", pack_format));
        }
        Pack pack;
        each_setting(pack, [&](const char *field, auto &value) { manifest.at(field).get_to(value); });
        for (const nlohmann::json &entry : manifest.at("kernels")) {
            pack.tasks.push_back(read_task(entry, where));
            entry.at("candidates").get_to(pack.candidates.emplace_back());
            pack.old_winners.push_back(entry.value("old_winner", Settings{}));
        }
        return pack;
    } catch (const std::system_error &error) {
        throw BadInput(concat(error.what(), ". `pooltune pack` writes that file, and `pooltune tune --shard` a ",
                              shard_name, "."));
    } catch (const std::exception &error) {
        throw BadInput(concat(where, ": ", printable(error.what())));
    }
}

Pack read_pack(const fs::path &folder) {
    return read_manifest(folder / manifest_name);
}

fs::path candidate_file(const ChosenKernel &kernel) {
    return fs::path(candidates_name) / (kernel_symbol(kernel) + ".so");
}

}  // namespace pooltune::internal

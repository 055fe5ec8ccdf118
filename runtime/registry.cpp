#include "runtime/registry.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cmath>
#include <filesystem>

#include "problem/architecture.h"
#include "runtime/failure.h"

namespace pooltune::internal {
namespace {

// One lock for all registries, so that fork can hold it and a child never inherits it locked.
std::mutex registry_mutex;

// The loader says of another architecture's library that there is no such file. It maps a truncated one, and dies on
// its missing pages. Linkers put the section table last.
void refuse_if_unfit(const std::filesystem::path &path) {
    const auto header = read_elf_header(path);
    if (!header) return;
    if (header->e_machine != own_architecture.elf_machine) {
        throw Failure(POOLTUNE_BAD_KERNELS, "cannot load ", path.string(), ": it was not built for ",
                      own_architecture.name());
    }
    if (std::filesystem::file_size(path) < header->e_shoff + uintmax_t{header->e_shnum} * header->e_shentsize) {
        throw Failure(POOLTUNE_BAD_KERNELS, "cannot load ", path.string(), ": the file is truncated");
    }
}

bool is_too_large(const pooltune_kernel &kernel, const View &view) {
    return kernel.function != nullptr && std::max(view.item_inputs(), view.item_outputs()) > max_index / kernel.group;
}

bool fits(const pooltune_kernel &kernel, const View &view, Pass pass) {
    if (kernel.sizes == nullptr) return true;
    for (int axis = 0; axis < max_rank; axis++) {
        if (view.steps(axis, pass) < kernel.sizes->least_steps[axis]) return false;
    }
    return !is_too_large(kernel, view);
}

}  // namespace

Registry::Registry() {
    const auto unlock = [] { registry_mutex.unlock(); };
    [[maybe_unused]] static const int registered = pthread_atfork([] { registry_mutex.lock(); }, unlock, unlock);
}

void Registry::add(const pooltune_kernels &kernels) {
    if (kernels.abi != POOLTUNE_KERNEL_ABI) {
        throw Failure(POOLTUNE_BAD_KERNELS, "the kernels were built for ABI ", kernels.abi,
                      " but this runtime has ABI ", POOLTUNE_KERNEL_ABI,
                      ": build them again with `pooltune build tuned.yaml`");
    }
    const std::lock_guard lock(registry_mutex);
    for (int i = 0; i < kernels.count; i++) {
        const pooltune_kernel &kernel = kernels.kernels[i];
        const auto pass = from_name<Pass>(kernel.pass);
        const auto target = from_name<Target>(kernel.target);
        if (pass && target) by_signature_[kernel.signature].push_back({&kernel, *pass, *target});
        if (kernel.sizes == nullptr) continue;
        Variation variation{};
        std::ranges::transform(kernel.sizes->varies, variation.begin(),
                               [](int32_t code) { return static_cast<Varies>(code); });
        if (std::ranges::count(variations_, variation) == 0) variations_.push_back(variation);
    }
    std::ranges::sort(variations_, {},
                      [](const Variation &v) { return std::pair(-std::ranges::count(v, Varies::No), v); });
}

std::vector<Key> Registry::keys(const Problem &problem) const {
    std::vector<Key> all{Key(make_view(problem))};
    const std::lock_guard lock(registry_mutex);
    for (const Variation &variation : variations_) {
        for (const View &view : varying_views(problem, variation)) {
            if (Key key(view); by_signature_.contains(key.signature)) all.push_back(std::move(key));
        }
    }
    return all;
}

void Registry::load(const std::string &path) {
    if (path.empty()) throw Failure(POOLTUNE_BAD_KERNELS, "cannot load kernels: the path is empty");
    const std::filesystem::path file = std::filesystem::absolute(path);  // dlopen would search for a bare name.
    refuse_if_unfit(file);
    void *handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) throw Failure(POOLTUNE_BAD_KERNELS, "cannot load ", dlerror());
    const std::shared_ptr<void> library(handle, dlclose);
    const auto entry = reinterpret_cast<const pooltune_kernels *(*)()>(dlsym(handle, POOLTUNE_KERNELS_ENTRY));
    if (entry == nullptr) throw Failure(POOLTUNE_BAD_KERNELS, "cannot load ", path, ": it holds no pooltune kernels");
    {
        const std::lock_guard lock(registry_mutex);
        libraries_.push_back(library);
    }
    add(*entry());
}

const pooltune_kernel *Registry::find(const Key &key, Pass pass, Target limit) const {
    const std::lock_guard lock(registry_mutex);
    const auto found = by_signature_.find(key.signature);
    if (found == by_signature_.end()) return nullptr;
    const auto merit = [&](const Entry &entry) {
        const double ratio = static_cast<double>(entry.kernel->outer + 1) / static_cast<double>(key.view.outer + 1);
        return std::pair(entry.target, std::min(ratio, 1 / ratio));
    };
    const Entry *best = nullptr;
    for (const Entry &entry : found->second) {
        if (entry.pass != pass || !runs(limit, entry.target) || !fits(*entry.kernel, key.view, pass)) continue;
        if (best == nullptr || merit(entry) >= merit(*best)) best = &entry;
    }
    return best == nullptr ? nullptr : best->kernel;
}

std::string Registry::explain_miss(const std::vector<Key> &keys, Pass pass, Target limit) const {
    const std::lock_guard lock(registry_mutex);
    if (by_signature_.empty()) return "the context has no tuned kernels";
    const Key &key = keys.back();  // Only the first may be unknown.
    const std::string &signature = key.signature;
    const auto found = by_signature_.find(signature);
    if (found == by_signature_.end()) {
        const auto agreement = [&](const std::string &other) {
            const auto ends = std::mismatch(signature.begin(), signature.end(), other.begin(), other.end());
            return std::pair(ends.first - signature.begin(), std::string_view(other));
        };
        const auto nearest = std::max_element(by_signature_.begin(), by_signature_.end(), [&](auto &a, auto &b) {
            return agreement(a.first) < agreement(b.first);
        });
        return concat("no kernel was tuned for this geometry and layout; the nearest is '",
                      nearest->second.front().kernel->workload, "', ", nearest->first);
    }
    for (const Entry &entry : found->second) {
        if (entry.pass != pass || !runs(limit, entry.target)) continue;
        if (!fits(*entry.kernel, key.view, pass)) {
            return concat("this size is ",
                          is_too_large(*entry.kernel, key.view) ? "too large for the indices" : "below one tile",
                          " of '", entry.kernel->workload, "' (", entry.kernel->schedule, ")");
        }
        return concat("'", entry.kernel->workload, "' was added after this plan was made");
    }
    for (const Entry &entry : found->second) {
        if (entry.pass != pass) continue;
        if (is_gpu(limit) || is_gpu(entry.target)) {
            return concat("'", entry.kernel->workload, "' was built for ", name(entry.target), ", not ", name(limit));
        }
        return concat("'", entry.kernel->workload, "' needs ", name(entry.target), " but this context runs ",
                      name(limit));
    }
    return concat("'", found->second.front().kernel->workload, "' was not tuned for ", name(pass));
}

}  // namespace pooltune::internal

#include "bench/search/recording.h"

#include <fmt/core.h>

#include <fstream>

#include "autotune/object_store.h"

namespace pooltune::internal {
namespace {

// A line with the kernel's own figures, then one for each schedule.
fs::path recording_path(const fs::path &folder, const KernelTask &task) {
    return folder / (readable_stem(task) + ".txt");
}

}  // namespace

const std::pair<const std::string, Recording::Entry> &Recording::best() const {
    return *std::ranges::min_element(entries, {}, [](const auto &entry) { return entry.second.seconds; });
}

std::optional<Recording> read_recording(const fs::path &folder, const KernelTask &task) {
    const fs::path path = recording_path(folder, task);
    if (!fs::exists(path)) return std::nullopt;
    std::ifstream file(path);
    Recording r;
    file >> r.space_size >> r.floor_seconds >> r.link_seconds >> r.reference_seconds >> r.verify_seconds >> r.spread;
    Recording::Entry entry;
    for (std::string schedule; std::getline(file >> entry.seconds >> entry.compile_seconds >> std::ws, schedule);) {
        r.entries[schedule] = entry;
    }
    if (!file.eof() || r.entries.empty()) throw std::runtime_error(path.string() + " is not a recording");
    return r;
}

void write_recording(const fs::path &folder, const KernelTask &task, const Recording &r) {
    std::string text = fmt::format("{} {:.4g} {:.3g} {:.3g} {:.3g} {:.3g}\n", r.space_size, r.floor_seconds,
                                   r.link_seconds, r.reference_seconds, r.verify_seconds, r.spread);
    for (const auto &[schedule, entry] : r.entries) {
        text += fmt::format("{:.4g} {:.2f} {}\n", entry.seconds, entry.compile_seconds, schedule);
    }
    replace_file(recording_path(folder, task), text);
}

}  // namespace pooltune::internal

// What each of one kernel's schedules costs to try, and how fast it is.
#pragma once

#include <optional>

#include "autotune/files.h"
#include "autotune/kernel_task.h"

namespace pooltune::internal {

struct Recording {
    struct Entry {
        double seconds = 0, compile_seconds = 0;
    };

    size_t space_size = 0;  // More than `entries` has if that is a sample.
    double floor_seconds = 0, link_seconds = 0;
    double reference_seconds = 0, verify_seconds = 0;  // Once for the kernel, and once for each schedule.
    double spread = 0;                                 // As in Reading, and the usual one.
    std::map<std::string, Entry> entries;              // By to_string(schedule).

    bool is_timed() const { return floor_seconds > 0; }
    bool is_whole() const { return entries.size() == space_size; }
    const std::pair<const std::string, Entry> &best() const;
};

// Empty if `folder` has none for this kernel.
std::optional<Recording> read_recording(const fs::path &folder, const KernelTask &task);
void write_recording(const fs::path &folder, const KernelTask &task, const Recording &recording);

}  // namespace pooltune::internal

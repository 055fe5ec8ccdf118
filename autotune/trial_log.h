// trials.jsonl: every trial and winner, appended as each is known. docs/results.md describes the format.
#pragma once

#include <functional>

#include "autotune/files.h"
#include "autotune/trial.h"
#include "measure/stand_in.h"
#include "schedules/space.h"

namespace pooltune::internal {

constexpr int trial_log_format = 1;
constexpr const char *log_name = "trials.jsonl";

// Everything that a timing depends on besides the schedule. Records count only under an equal key.
struct TrialKey {
    std::string problem;  // The signature.
    int64_t outer = 0;
    std::string pass, target;
    Pins search;
    std::string device;
    int threads = 0;
    std::string cache, generator, halide;

    bool operator==(const TrialKey &) const = default;
};

class TrialLog {
public:
    // Reads the file if it exists, passing over damaged lines. Throws BadInput if it has lines of a newer format.
    explicit TrialLog(fs::path path);

    // Oldest first.
    std::vector<Trial> trials(const TrialKey &key, const KernelSpec &spec) const;
    // The latest.
    std::optional<Winner> winner(const TrialKey &key, const KernelSpec &spec) const;
    // How `key` differs from that of the latest search of its problem and pass, such as "threads".
    std::vector<std::string> changes(const TrialKey &key) const;

    // The keys with the problem, outer, pass and target of `key`, without the stand-in's. The last is that of the
    // latest winner, if any has one.
    std::vector<TrialKey> keys_of_kernel(const TrialKey &key) const;
    // Those of them that differ from `key` at most in device and threads.
    std::vector<TrialKey> keys_on_any_machine(const TrialKey &key) const;

    // Appends the records of `others` that this file lacks, without the stand-in's. Returns how many that is.
    size_t absorb(const std::vector<const TrialLog *> &others);
    // A line of another log, unless it is damaged or the stand-in's.
    void append_record(const std::string &line);
    void append(const TrialKey &key, const std::string &workload, const Trial &trial);
    void append(const TrialKey &key, const std::string &workload, const Winner &winner);
    // From now on `listener` gets what is appended, without the last newline.
    void listen(std::function<void(const std::string &)> listener) { listener_ = std::move(listener); }

private:
    // A schedule stays text until a KernelSpec gives it a meaning.
    template <class Record>
    struct Stored {
        TrialKey key;
        Settings settings;
        Record record;
    };

    // The key of the record that it stored, if any.
    std::optional<TrialKey> read_line(const std::string &line, int number);
    bool takes(const std::string &line, int number);
    void append_line(const std::string &line);

    fs::path path_;
    std::function<void(const std::string &)> listener_;
    bool torn_ = false;                                         // The file does not end with a newline.
    std::map<std::string, std::vector<Stored<Trial>>> trials_;  // By problem, outer and pass.
    std::map<std::string, std::vector<Stored<Winner>>> winners_;
};

}  // namespace pooltune::internal

// trials.jsonl: every trial and winner, appended as each is known. docs/results.md describes the format.
#pragma once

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
    // How `key` differs from that of the latest winner for its problem and pass, such as "threads". Empty if none does.
    std::vector<std::string> changes(const TrialKey &key) const;

    // The keys that differ from `key` at most in device and threads, without the stand-in's. The last is that of the
    // latest winner, if any has one.
    std::vector<TrialKey> keys_on_any_machine(const TrialKey &key) const;

    // Appends the records of `other` that this file lacks, without the stand-in's. Returns how many that is.
    size_t absorb(const TrialLog &other);
    // These do not change what the functions above return, which is what earlier runs found.
    void append(const TrialKey &key, const std::string &workload, const Trial &trial);
    void append(const TrialKey &key, const std::string &workload, const Winner &winner);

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
    void append_line(const std::string &line);

    fs::path path_;
    bool torn_ = false;                                         // The file does not end with a newline.
    std::map<std::string, std::vector<Stored<Trial>>> trials_;  // By problem, outer and pass.
    std::map<std::string, std::vector<Stored<Winner>>> winners_;
};

}  // namespace pooltune::internal

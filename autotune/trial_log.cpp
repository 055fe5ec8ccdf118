#include "autotune/trial_log.h"

#include <fstream>
#include <set>

#include "autotune/message.h"
#include "problem/json.h"

namespace pooltune::internal {
namespace {

using Line = nlohmann::ordered_json;

// Calls visit(name, field) for each field, so that writing, reading and comparing share one list.
void each_key_field(auto &&visit) {
    visit("problem", &TrialKey::problem);
    visit("outer", &TrialKey::outer);
    visit("pass", &TrialKey::pass);
    visit("target", &TrialKey::target);
    visit("search", &TrialKey::search);
    visit("device", &TrialKey::device);
    visit("threads", &TrialKey::threads);
    visit("cache", &TrialKey::cache);
    visit("generator", &TrialKey::generator);
    visit("halide", &TrialKey::halide);
}

void each_field(const Trial &, auto &&visit) {
    visit("outcome", &Trial::outcome);
    visit("detail", &Trial::detail);
    visit("seconds", &Trial::seconds);
    visit("score", &Trial::score);
    visit("cost", &Trial::cost);
}

void each_field(const Winner &, auto &&visit) {
    visit("seconds", &Winner::seconds);
    visit("default_seconds", &Winner::default_seconds);
    visit("general_seconds", &Winner::general_seconds);
    visit("budget", &Winner::budget);
    visit("floor_seconds", &Winner::floor_seconds);
}

std::string index_of(const TrialKey &key) {
    return concat(key.problem, " ", key.outer, " ", key.pass);
}

template <class Record>
std::string to_line(const char *kind, const TrialKey &key, const std::string &workload, const Record &record) {
    Line line{{"format", trial_log_format}, {"record", kind}, {"workload", workload}};
    each_key_field([&](const char *field, auto member) { line[field] = key.*member; });
    for (const auto &[knob, value] : settings(record.schedule)) line["schedule"][knob] = value;
    each_field(record, [&](const char *field, auto member) { line[field] = record.*member; });
    return line.dump(-1, ' ', false, Line::error_handler_t::replace);
}

template <class Stored>
TrialKey store(const Line &line, std::map<std::string, std::vector<Stored>> &records) {
    Stored stored;
    each_key_field([&](const char *field, auto member) { line.at(field).get_to(stored.key.*member); });
    for (const auto &setting : line.at("schedule").items()) {
        stored.settings.emplace_back(setting.key(), setting.value().template get<std::string>());
    }
    each_field(stored.record, [&](const char *field, auto member) {
        if (field == std::string_view("floor_seconds") && !line.contains(field)) return;
        const auto &value = line.at(field).get_to(stored.record.*member);
        if constexpr (std::is_same_v<decltype(value), const double &>) {
            if (value < 0) throw std::invalid_argument("a time cannot be negative");
        }
    });
    return records[index_of(stored.key)].emplace_back(stored).key;
}

template <class Record, class Records>
std::vector<Record> select(const Records &records, const TrialKey &key, const KernelSpec &spec) {
    std::vector<Record> selected;
    const auto found = records.find(index_of(key));
    if (found == records.end()) return selected;
    for (const auto &stored : found->second) {
        if (stored.key != key) continue;
        try {
            Record record = stored.record;
            record.schedule = from_settings(spec, stored.settings);
            selected.push_back(record);
        } catch (const InvalidKnob &) {
            continue;  // The line was damaged, so its trial is run again.
        }
    }
    return selected;
}

// Calls visit(line, number), and returns whether the last line lacks its newline.
bool each_line(const fs::path &path, auto &&visit) {
    if (!fs::exists(path)) return false;
    std::ifstream file(path);
    bool torn = false;
    int number = 0;
    for (std::string line; std::getline(file, line);) {
        visit(line, ++number);
        torn = file.eof();
    }
    if (!file.eof()) throw BadInput("cannot read " + printable(path.string()));
    return torn;
}

}  // namespace

TrialLog::TrialLog(fs::path path) : path_(std::move(path)) {
    torn_ = each_line(path_, [&](const std::string &line, int number) { read_line(line, number); });
}

std::optional<TrialKey> TrialLog::read_line(const std::string &text, int number) {
    constexpr int deepest = 8;
    int64_t format = 0;
    try {
        const Line line = Line::parse(text, [](int depth, Line::parse_event_t, Line &) {
            if (depth > deepest) throw std::invalid_argument("nested too deeply");
            return true;
        });
        // Converting a huge fraction to an integer is undefined.
        for (const char *field : {"format", "outer", "threads"}) {
            if (line.contains(field) && !line.at(field).is_number_integer()) return std::nullopt;
        }
        line.at("format").get_to(format);
        if (format == trial_log_format && line.at("record") == "trial") return store(line, trials_);
        if (format == trial_log_format && line.at("record") == "winner") return store(line, winners_);
    } catch (const Line::exception &) {
        return std::nullopt;  // Torn by a crash or a full disk.
    } catch (const std::invalid_argument &) {
        return std::nullopt;
    }
    if (format > trial_log_format) {
        throw BadInput(concat(printable(path_.string()), ":", number, ": format is ", format,
                              ", but this pooltune reads ", trial_log_format,
                              " at most: use a newer pooltune, or another output folder"));
    }
    return std::nullopt;
}

std::vector<Trial> TrialLog::trials(const TrialKey &key, const KernelSpec &spec) const {
    return select<Trial>(trials_, key, spec);
}

std::optional<Winner> TrialLog::winner(const TrialKey &key, const KernelSpec &spec) const {
    const std::vector<Winner> all = select<Winner>(winners_, key, spec);
    return all.empty() ? std::nullopt : std::optional(all.back());
}

std::vector<std::string> TrialLog::changes(const TrialKey &key) const {
    std::vector<std::string> changed;
    const std::vector<TrialKey> keys = keys_of_kernel(key);
    // A search that was cut short changed nothing, whatever came before it.
    if (std::ranges::count(keys, key) > 0) return changed;
    const auto any_target = winners_.find(index_of(key));
    if (keys.empty() && any_target == winners_.end()) return changed;
    const TrialKey &latest = keys.empty() ? any_target->second.back().key : keys.back();
    each_key_field([&](const char *field, auto member) {
        if (latest.*member != key.*member) changed.emplace_back(field);
    });
    return changed;
}

std::vector<TrialKey> TrialLog::keys_of_kernel(const TrialKey &key) const {
    std::vector<TrialKey> keys;
    const auto collect = [&](const auto &records) {
        const auto found = records.find(index_of(key));
        if (found == records.end()) return;
        for (const auto &stored : found->second) {
            if (stored.key.target != key.target || is_stand_in(stored.key.device)) continue;
            std::erase(keys, stored.key);
            keys.push_back(stored.key);
        }
    };
    collect(trials_);
    collect(winners_);
    return keys;
}

std::vector<TrialKey> TrialLog::keys_on_any_machine(const TrialKey &key) const {
    std::vector<TrialKey> keys = keys_of_kernel(key);
    std::erase_if(keys, [&](TrialKey there) {
        there.device = key.device;
        there.threads = key.threads;
        return there != key;
    });
    return keys;
}

// Whether a line of another log belongs in this one.
bool TrialLog::takes(const std::string &line, int number) {
    const std::optional<TrialKey> key = read_line(line, number);
    return key && !is_stand_in(key->device);
}

size_t TrialLog::absorb(const std::vector<const TrialLog *> &others) {
    std::set<std::string> known;
    each_line(path_, [&](const std::string &line, int) { known.insert(line); });
    std::vector<std::string> fresh;
    for (const TrialLog *other : others) {
        each_line(other->path_, [&](const std::string &line, int number) {
            if (known.insert(line).second && takes(line, number)) fresh.push_back(line);
        });
    }
    if (!fresh.empty()) append_line(join(fresh, "\n"));
    return fresh.size();
}

void TrialLog::append_record(const std::string &line) {
    if (takes(line, 0)) append_line(line);
}

void TrialLog::append_line(const std::string &line) {
    append_to_file(path_, concat(torn_ ? "\n" : "", line, "\n"));
    torn_ = false;
    if (listener_) listener_(line);
}

void TrialLog::append(const TrialKey &key, const std::string &workload, const Trial &trial) {
    append_line(to_line("trial", key, workload, trial));
    trials_[index_of(key)].push_back({key, settings(trial.schedule), trial});
}

void TrialLog::append(const TrialKey &key, const std::string &workload, const Winner &winner) {
    append_line(to_line("winner", key, workload, winner));
    winners_[index_of(key)].push_back({key, settings(winner.schedule), winner});
}

}  // namespace pooltune::internal

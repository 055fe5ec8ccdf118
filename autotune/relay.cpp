#include "autotune/relay.h"

#include "problem/json.h"

namespace pooltune::internal {
namespace {

// Calls visit(name, field) for each, so that writing and reading share one list.
void each_relayed_field(auto &relayed, auto &&visit) {
    visit("index", relayed.index);
    visit("conditions", relayed.conditions);
    visit("origin", relayed.verdict.origin);
    visit("wrong", relayed.verdict.wrong);
    visit("seconds", relayed.verdict.winner.seconds);
    visit("general_seconds", relayed.verdict.winner.general_seconds);
}

}  // namespace

std::string relay_text(const RelayedVerdict &relayed) {
    nlohmann::json json{{"schedule", settings(relayed.verdict.winner.schedule)}};
    each_relayed_field(relayed, [&](const char *field, const auto &value) { json[field] = value; });
    return json.dump();
}

RelayedVerdict read_relayed(std::string_view text, const std::vector<KernelTask> &tasks) {
    try {
        const nlohmann::json json = nlohmann::json::parse(text);
        RelayedVerdict relayed;
        each_relayed_field(relayed, [&](const char *field, auto &value) { json.at(field).get_to(value); });
        relayed.verdict.winner.schedule =
            from_settings(tasks.at(relayed.index).spec, json.at("schedule").get<Settings>());
        return relayed;
    } catch (const std::exception &) {
        throw std::runtime_error("the runner damaged a line on its way: " + excerpt(text));
    }
}

}  // namespace pooltune::internal

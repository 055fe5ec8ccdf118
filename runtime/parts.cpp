#include "runtime/parts.h"

#include <algorithm>

#include "runtime/configured.h"
#include "runtime/failure.h"
#include "runtime/general/compiled.h"

#define POOLTUNE_DECLARE_TABLE(name, identifier) extern "C" void (*const pooltune_general_##identifier[])();
POOLTUNE_FOR_GENERAL_TARGETS(POOLTUNE_DECLARE_TABLE)

namespace pooltune::internal {
namespace {

struct Table {
    Target target;
    const general::EntryPoint *entries;
};

// Tiers come in rising order.
#define POOLTUNE_LIST_TABLE(name, identifier) {*from_name<Target>(name), pooltune_general_##identifier},
constexpr std::array<Table, configured::general_targets> tables{{POOLTUNE_FOR_GENERAL_TARGETS(POOLTUNE_LIST_TABLE)}};

const Table *best_table(Target target) {
    const Table *best = nullptr;
    for (const Table &table : tables) {
        if (runs(target, table.target)) best = &table;
    }
    return best;
}

std::string why_no_table(Target target) {
    if (!configured::general_kernels) return "this runtime was built with POOLTUNE_GENERAL_KERNELS=OFF";
    if (best_table(target) != nullptr) return "";
    return concat("this runtime's POOLTUNE_TIERS has no general kernels that run on ", name(target));
}

void refuse_unless_empty(const std::string &reason) {
    if (!reason.empty()) throw Failure(POOLTUNE_NOT_TUNED, "this needs a general kernel, but ", reason);
}

}  // namespace

void require_device(Target target) {
    const std::string_view device = is_gpu(target) ? name(target) : "cpu";
    if (std::ranges::count(configured::devices, device) > 0) return;
    throw Failure(POOLTUNE_NO_DEVICE, "this runtime was built without ", device, ": its POOLTUNE_DEVICES is ",
                  join(configured::devices, ", "));
}

std::string why_no_general(Target target, DataType type) {
    std::string reason = why_no_table(target);
    if (!reason.empty() || std::ranges::count(configured::types, name(type)) > 0) return reason;
    return concat("this runtime's POOLTUNE_TYPES has no general kernels for ", name(type));
}

Target general_target(Target target, DataType type) {
    refuse_unless_empty(why_no_general(target, type));
    return best_table(target)->target;
}

const general::EntryPoint *general::entry_points(Target target) {
    const Table *table = best_table(target);
    if (table != nullptr && table->target == target) return table->entries;
    refuse_unless_empty(why_no_table(target));
    throw std::logic_error("general kernels were asked for without general_target()");
}

}  // namespace pooltune::internal

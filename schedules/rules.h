// Which schedules a kernel can be generated from.
#pragma once

#include <optional>

#include "schedules/schedule.h"

namespace pooltune::internal {

// The rules allow half of this, before runs are rounded up to whole vectors.
constexpr int64_t max_frame_bytes = 128 << 10;

// The rule that `schedule` breaks for this kernel, if any. Besides keeping the generators right, the rules bound a
// kernel's compile time and stack.
std::optional<std::string_view> broken_rule(const KernelSpec &spec, const Schedule &schedule);

// The same for the rules that no other knob can satisfy.
std::optional<std::string_view> broken_family_rule(const KernelSpec &spec, Algorithm algorithm, Lanes lanes);

}  // namespace pooltune::internal

// Stand-ins for tuned kernels. Instead of pooling, each fills y with its own number, which shows that it ran.
#pragma once

#include <algorithm>

#include "problem/kernel_abi.h"
#include "problem/target.h"

namespace pooltune::internal {

// Shape [N, C, 4] in channels-first, with kernel 2 and stride 2.
constexpr const char *marker_signature = "max f32 4>2:k2s2 inner=1";

// An item has two outputs, and each is one part.
template <int marker>
int fill_with_marker(const pooltune_buffer * /*source*/, const pooltune_buffer * /*saved*/,
                     const pooltune_buffer * /*x*/, const pooltune_buffer * /*y*/, int32_t items, int32_t part_begin,
                     int32_t part_end, const pooltune_buffer *result, const pooltune_buffer * /*saved_out*/) {
    auto *y = static_cast<float *>(const_cast<void *>(result->host));
    for (int32_t item = 0; item < items; item++, y += 2) std::fill(y + part_begin, y + part_end, float{marker});
    return 0;
}

template <int marker>
constexpr pooltune_kernel marker_kernel(int64_t outer = 1, const char *target = name(all_targets.front()).data()) {
    return {"marker", marker_signature,         "forward", target, "by hand", outer, 3,
            2,        fill_with_marker<marker>, nullptr,   nullptr};
}

}  // namespace pooltune::internal

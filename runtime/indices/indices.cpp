#include "runtime/indices/indices.h"

#include <cstring>

#include "runtime/failure.h"

namespace pooltune::internal {

std::unique_ptr<Kernel> make_unpool_kernel(const View &, Pass, Target) {
    throw Failure(POOLTUNE_INVALID_PROBLEM, "unpool has no CPU kernel yet");
}

std::unique_ptr<Kernel> make_conversion_kernel(const Problem &, Conversion, Target) {
    throw Failure(POOLTUNE_INVALID_PROBLEM, "index conversion has no CPU kernel yet");
}

void refuse_index(const CallTensors &tensors, int64_t element) {
    const bool unpool = tensors[2].bytes > 0;
    const Region &tensor = tensors[unpool ? 2 : 0];
    const bool is_position = !unpool && std::string_view(tensor.name) == "saved";
    int64_t value = 0;  // The CPU is little-endian.
    std::memcpy(&value, static_cast<const std::byte *>(tensor.start) + element * tensor.alignment, tensor.alignment);
    if (!is_position && tensor.alignment == 4) value = static_cast<int32_t>(value);
    throw Failure(POOLTUNE_BAD_INDEX, is_position ? "position" : "index", " number ", element, " is ", value,
                  ", which is not a cell of its ", unpool ? "plane of y" : "window");
}

}  // namespace pooltune::internal

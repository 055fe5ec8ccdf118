#include "runtime/regions.h"

#include "runtime/failure.h"

namespace pooltune::internal {

CallTensors call_tensors(const Problem &problem, Pass pass, const pooltune_call &call) {
    const int element = element_bytes(problem.dtype);
    const int64_t input = problem.input_elements() * element;
    const int64_t output = problem.output_elements() * element;
    const int64_t saved = pass == Pass::Forward ? 0 : problem.saved_bytes();
    const bool back = pass == Pass::Backward;
    const CallTensors tensors{
        back ? Region{"dy", call.dy, output, element} : Region{"x", call.x, input, element},
        back ? Region{"dx", call.dx, input, element} : Region{"y", call.y, output, element},
        Region{"saved", saved == 0 ? nullptr : call.saved, saved, position_bytes(problem.taps())}};
    for (const Region &tensor : tensors) {
        if (tensor.bytes > 0 && tensor.start == nullptr) {
            throw Failure(POOLTUNE_INVALID_ARGUMENT, tensor.name, " is null, but this pass needs it");
        }
    }
    return tensors;
}

void check_aligned(const Region &region) {
    if ((region.address() & (region.alignment - 1)) == 0) return;
    throw Failure(POOLTUNE_INVALID_ARGUMENT, region.name, " is not aligned to its ", region.alignment,
                  "-byte elements");
}

void check_apart(const Region &a, const Region &b) {
    if (a.bytes > 0 && b.bytes > 0 && a.address() < b.address() + b.bytes && b.address() < a.address() + a.bytes) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, a.name, " (", a.bytes, " bytes) overlaps ", b.name, " (", b.bytes,
                      " bytes), but pooling cannot run in place");
    }
}

void check_regions(std::span<const Region> regions) {
    for (size_t i = 0; i < regions.size(); i++) {
        check_aligned(regions[i]);
        for (size_t j = 0; j < i; j++) check_apart(regions[i], regions[j]);
    }
}

}  // namespace pooltune::internal

#include "runtime/regions.h"

#include "runtime/failure.h"

namespace pooltune::internal {
namespace {

Region needed(const char *name, const void *start, int64_t bytes, int alignment, bool written) {
    if (start == nullptr) throw Failure(POOLTUNE_INVALID_ARGUMENT, name, " is null, but this pass needs it");
    return {name, start, bytes, alignment, written};
}

}  // namespace

CallTensors call_tensors(const Problem &problem, Pass pass, const pooltune_call &call) {
    const int element = element_bytes(problem.dtype);
    const int64_t input = problem.input_elements() * element;
    const int64_t output = problem.output_elements() * element;
    const bool back = is_backward(pass);
    const bool xy = reads_xy(problem.op, pass);
    return {back ? needed("dy", call.dy, output, element, false) : needed("x", call.x, input, element, false),
            back ? needed("dx", call.dx, input, element, true) : needed("y", call.y, output, element, true),
            uses_saved(problem.op, pass) ? needed("saved", call.saved, problem.saved_bytes(),
                                                  problem.saved_element_bytes(), problem.op == Op::Max && !back)
                                         : Region{},
            xy ? needed("x", call.x, input, element, false) : Region{},
            xy ? needed("y", call.y, output, element, false) : Region{}};
}

CallTensors call_tensors(const Problem &problem, Conversion conversion, const pooltune_call &call,
                         const void *indices) {
    const bool to_saved = conversion == Conversion::ToSaved;
    const int width = index_bytes(problem.index_type);
    const Region saved = needed("saved", call.saved, problem.saved_bytes(), problem.saved_element_bytes(), to_saved);
    const Region theirs = needed("indices", indices, problem.output_elements() * width, width, !to_saved);
    return to_saved ? CallTensors{theirs, saved} : CallTensors{saved, theirs};
}

void check_aligned(const Region &region) {
    if ((region.address() & (region.alignment - 1)) == 0) return;
    throw Failure(POOLTUNE_INVALID_ARGUMENT, region.name, " is not aligned to its ", region.alignment,
                  "-byte elements");
}

void check_apart(const Region &a, const Region &b) {
    if (!a.written && !b.written) return;
    if (a.bytes > 0 && b.bytes > 0 && a.address() < b.address() + b.bytes && b.address() < a.address() + a.bytes) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, a.name, " (", a.bytes, " bytes) overlaps ", b.name, " (", b.bytes,
                      " bytes), but pooling cannot run in place");
    }
}

void check_regions(std::span<const Region> regions) {
    for (size_t i = 0; i < regions.size(); i++) {
        if (regions[i].bytes == 0) continue;
        check_aligned(regions[i]);
        for (size_t j = 0; j < i; j++) check_apart(regions[i], regions[j]);
    }
}

}  // namespace pooltune::internal

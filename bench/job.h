// What one case times: a pass of a layer, or a conversion between its saved positions and indices.
#pragma once

#include "measure/timing_tensors.h"

namespace pooltune::internal {

enum class Conversion { None, ToIndices, FromIndices };

constexpr std::array<std::string_view, 3> names(Conversion) {
    return {"none", "saved_to_indices", "indices_to_saved"};
}

struct Job {
    Request request;
    Pass pass = Pass::Forward;
    Conversion conversion = Conversion::None;  // Its input is the operands' source, and its output their result.

    bool converts() const { return conversion != Conversion::None; }
    std::string_view step() const { return converts() ? name(conversion) : name(pass); }
    // The group that results are summed up in, such as "adaptive avg", "max, ties all" or "max, f16".
    std::string kind() const;

    TimingTensors tensors(Cache cache) const;
    void run(const pooltune::Plan &plan, const Operands &operands) const;
};

}  // namespace pooltune::internal

#include "bench/job.h"

#include "problem/text.h"

namespace pooltune::internal {

std::string Job::kind() const {
    if (converts()) return "index conversion";
    const bool adaptive = !request.output_size.empty() && request.op != Op::Unpool;
    return concat(adaptive ? "adaptive " : "", name(request.op),
                  pass == Pass::BackwardFromXY ? concat(", ties ", name(request.ties)) : "",
                  request.dtype == DataType::F32 ? "" : concat(", ", name(request.dtype)));
}

TimingTensors Job::tensors(Cache cache) const {
    if (!converts()) return {request, pass, cache};
    const pooltune::Plan plan = plan_pass(pooltune::Context({.threads = 1}), request, Pass::ForwardTraining);
    TimingTensors training(request, Pass::ForwardTraining, Cache::Warm);
    const Operands operands = training.next();
    run_pass(plan, Pass::ForwardTraining, operands);
    std::vector<std::byte> indices(plan.output_elements() * index_bytes(request.index_type));
    plan.saved_to_indices({.saved = operands.saved.data()}, indices.data());
    if (conversion == Conversion::ToIndices) return {operands.saved, indices.size(), cache};
    return {indices, operands.saved.size(), cache};
}

void Job::run(const pooltune::Plan &plan, const Operands &operands) const {
    switch (conversion) {
        case Conversion::None: return run_pass(plan, pass, operands);
        case Conversion::ToIndices:
            return plan.saved_to_indices({.saved = operands.source.data()}, operands.result.data());
        case Conversion::FromIndices:
            return plan.indices_to_saved({.saved = operands.result.data()}, operands.source.data());
    }
}

}  // namespace pooltune::internal

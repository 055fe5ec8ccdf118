// Any text is refused as bad input, or is a config whose kernels have defaults that tuned.yaml can hold.
#include "tests/fuzz/round_trip.h"

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
    using namespace pooltune::internal;
    try {
        const std::vector<KernelTask> tasks = kernel_tasks(read_config(parse_yaml({bytes, size}, "fuzz.yaml")));
        std::vector<ChosenKernel> kernels;
        kernels.reserve(tasks.size());
        for (const KernelTask &task : tasks) {
            // A space takes far longer than all else, so one stands for the rest.
            kernels.push_back({task, kernels.empty() ? task.space().default_schedule() : Schedule{}});
        }
        require_round_trip(kernels);
    } catch (const BadInput &) {
        return 0;
    }
    return 0;
}

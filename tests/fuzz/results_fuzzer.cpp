// Any text, taken as tuned.yaml, trials.jsonl or pack.json, is refused as bad input or can be used.
#include <sys/mman.h>

#include "autotune/pack.h"
#include "autotune/trial_log.h"
#include "tests/fuzz/round_trip.h"

namespace pooltune::internal {
namespace {

void read_as_winners(const fs::path &path) {
    require_round_trip(read_tuned(load_yaml(path)));
}

// With the key of the tests' format1/trials.jsonl, which seeds this fuzzer.
void read_as_log(const fs::path &path) {
    const Request request{.shape = {1, 4, 16, 16}, .kernel = {2}, .stride = {2}};
    const KernelSpec spec{make_view(resolve(request))};
    TrialKey wanted;
    wanted.problem = signature(spec.view);
    wanted.outer = spec.view.outer;
    wanted.pass = name(spec.pass);
    wanted.target = name(spec.target);
    const TrialLog log(path);
    log.changes(wanted);
    for (const TrialKey &key : log.keys_of_kernel(wanted)) {
        log.winner(key, spec);
        for (const Trial &trial : log.trials(key, spec)) {
            if (trial.cost < 0 || trial.score < 0) throw std::logic_error("a negative time was accepted");
        }
    }
}

void read_as_manifest(const fs::path &path) {
    for (const KernelTask &task : read_manifest(path).tasks) task.identity();
}

}  // namespace
}  // namespace pooltune::internal

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
    using namespace pooltune::internal;
    static const FileDescriptor memory(check_errno(memfd_create("input", 0), "cannot hold the input"));
    const fs::path path = concat("/proc/self/fd/", memory.get());
    write_file(path, {bytes, size});
    for (const auto read : {read_as_winners, read_as_log, read_as_manifest}) {
        try {
            read(path);
        } catch (const BadInput &) {
            continue;
        }
    }
    return 0;
}

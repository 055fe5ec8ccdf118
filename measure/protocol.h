// What the command says to `pooltune-worker`, which runs kernels so that a bad one cannot take the command down.
//
// The worker takes no arguments. It reads one JSON object per line from standard input and answers each with one
// WorkerReply line on standard output. The first line is a WorkerSetup; every later line is a WorkerRequest. It exits
// when its input ends, and is killed when the thread that started it ends. A kernel that faults kills it with that
// signal, and one that hangs is for the caller's deadline to catch: either way, start another worker. A GPU
// that reports a fault cannot be used again by the same process, so the worker replies with `fatal` set and exits.
//
// A GPU target runs on the driver's first device. CUDA_VISIBLE_DEVICES chooses another, and POOLTUNE_OPENCL_DEVICE the
// OpenCL device whose name contains that text.
//
// This header needs neither the runtime nor Halide.
#pragma once

#include "measure/cache_mode.h"
#include "problem/json.h"
#include "problem/target.h"

namespace pooltune::internal {

// Refused if the problem is invalid or empty, if this machine cannot run `target`, or if the tensors exceed free
// memory.
struct WorkerSetup {
    Request request;
    Pass pass = Pass::Forward;
    Target target = all_targets.front();
    int threads = 1;  // 0 means one for each CPU.
    Cache cache = Cache::Warm;
};

// Tuned is a kernels.so, which must hold a kernel for this problem and pass. Loaded is the same but falls back on the
// general kernel, as a user's program would. Floor only reads and writes the pass's bytes, so it cannot be verified.
enum class ContenderKind { Tuned, Loaded, General, Floor };

constexpr std::array<std::string_view, 4> names(ContenderKind) {
    return {"tuned", "loaded", "general", "floor"};
}

struct Contender {
    ContenderKind kind = ContenderKind::General;
    std::string path{};  // For Tuned and Loaded. Each request opens the file afresh.
};

enum class Operation { Verify, Time };

constexpr std::array<std::string_view, 2> names(Operation) {
    return {"verify", "time"};
}

// A round times one short batch of calls of each contender in turn, so that drift hits them all alike. Timing runs
// `min_rounds` rounds, then more until `seconds` have passed since it began.
struct WorkerRequest {
    Operation operation = Operation::Verify;
    std::vector<Contender> contenders{};
    int min_rounds = 5;
    double seconds = 0;
};

// The answer for one contender.
struct Measurement {
    std::string mismatch{};  // Verify: the first wrong result, in words. Empty means that it passed.
    bool tuned = false;      // Whether a kernel from `path` ran.
    double median = 0;       // Time: seconds per call, the median over the rounds.
    double spread = 0;       // Time: the rounds' interquartile range over their median.
    int rounds = 0;
};

struct WorkerReply {
    std::string error{};                      // If set, the line could not be served. See `fatal`.
    std::vector<Measurement> measurements{};  // One for each contender, in order. None for a WorkerSetup.
    int threads = 0;                          // The setup's, with 0 resolved.
    std::string device{};                     // For a GPU target, the driver's name for the device.
    bool simulated = false;                   // The device is the tests' stand-in, so its times mean nothing.
    bool fatal = false;                       // `error` is a fault of the device, and the worker has exited.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerSetup, request, pass, target, threads, cache)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Contender, kind, path)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerRequest, operation, contenders, min_rounds, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measurement, mismatch, tuned, median, spread, rounds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(WorkerReply, error, measurements, threads, device, simulated, fatal)

}  // namespace pooltune::internal

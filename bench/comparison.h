// Times one case: pooltune's kernels, the peers and the floor, on the same data.
#pragma once

#include <map>
#include <optional>

#include "bench/peer.h"

namespace pooltune::internal {

struct BenchSetup {
    std::string kernels{}, default_kernels{};  // Each a kernels.so, or nothing.
    int threads = 1;
    Target target = host_target();
    Cache cache = Cache::Warm;
    TimingEffort effort{};
    std::vector<Peer> peers{};
};

// pooltune's own contenders.
constexpr std::array<const char *, 3> our_names{"tuned", "default", "general"};

struct Comparison {
    // Per call: for our_names, each peer's name and "floor". A contender that cannot run the case has none.
    std::map<std::string, double> seconds{};
    std::map<std::string, std::string> routes{};  // By peer.
    std::string fastest_peer{};                   // Empty if none can run the case.
    std::vector<std::string> notes{};             // Why routes were left out.

    // 0 if it has none.
    double time(const std::string &contender) const { return seconds.contains(contender) ? seconds.at(contender) : 0; }
};

// Throws if a built kernel's result differs from the general kernel's, or if all the peers' results do.
Comparison compare_contenders(const Job &job, const BenchSetup &setup);

}  // namespace pooltune::internal

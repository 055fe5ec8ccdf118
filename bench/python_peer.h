// The peers that come from PyPI. Each has a process of its own, which runs bench/peers/serve.py and is stopped whenever
// it is not being asked something, so that its spinning workers never hold a core that another contender needs.
#pragma once

#include <array>

#include "bench/peer.h"

namespace pooltune::internal {

constexpr std::array<std::string_view, 5> python_peer_names{"torch", "torch_compile", "ort", "ort_plain", "xnnpack"};

// `venv` has bench/peers/requirements.txt installed. Throws if the peer does not start.
Peer start_python_peer(const std::string &name, const std::string &venv, int threads, Target target);

}  // namespace pooltune::internal

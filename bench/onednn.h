// oneDNN as a peer, in this process.
#pragma once

#include <optional>

#include "bench/peer.h"

namespace pooltune::internal {

// Its routes are direct pooling, pooling between two reorders, and reduction. Call it once. A build without oneDNN
// returns nothing.
std::optional<Peer> start_onednn(int threads, Target target);

}  // namespace pooltune::internal

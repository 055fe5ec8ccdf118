// Takes the place of onednn.cpp where the library was not found.
#include "bench/onednn.h"

namespace pooltune::internal {

std::optional<Peer> start_onednn(int /*threads*/, Target /*target*/) {
    return std::nullopt;
}

}  // namespace pooltune::internal

// Takes the place of onednn.cpp where the library was not found.
#include "bench/onednn.h"

namespace pooltune::internal {

std::string start_onednn(int /*threads*/, Target /*target*/) {
    return {};
}

std::vector<PeerRoute> onednn_routes(const Problem & /*problem*/, Pass /*pass*/) {
    return {};
}

void rest_onednn() {}

}  // namespace pooltune::internal

// The tuned kernels that a context knows, and the choice among them.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "problem/kernel_abi.h"
#include "problem/target.h"
#include "problem/varying.h"

namespace pooltune::internal {

// A view of a problem, and the signature that its kernels are filed under.
struct Key {
    explicit Key(const View &view) : view(view), signature(internal::signature(view)) {}

    View view;
    std::string signature;
};

class Registry {
public:
    Registry();

    // Both throw Failure, and then leave the registry as it was.
    void add(const pooltune_kernels &kernels);
    void load(const std::string &path);

    // What to look `problem` up by, best first: its exact size, then each way in which known kernels vary.
    std::vector<Key> keys(const Problem &problem) const;
    // Of the kernels for this key, size and pass that `limit` can run, those for the newest target, and of those the
    // one tuned nearest to `outer`, and of those the one added last. It lives as long as the registry. May be null.
    // A GPU's target runs only its own kernels, and a CPU's never a GPU's.
    const pooltune_kernel *find(const Key &key, Pass pass, Target limit) const;
    // Why find() gave null for each of `keys`.
    std::string explain_miss(const std::vector<Key> &keys, Pass pass, Target limit) const;

private:
    struct Entry {
        const pooltune_kernel *kernel;
        Pass pass;
        Target target;
    };

    std::vector<std::shared_ptr<void>> libraries_;
    std::unordered_map<std::string, std::vector<Entry>> by_signature_;
    std::vector<Variation> variations_;  // Those with the fewest varying axes first.
};

}  // namespace pooltune::internal

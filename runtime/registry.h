// The tuned kernels that a context knows, and the choice among them.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "problem/kernel_abi.h"
#include "problem/target.h"
#include "problem/view.h"

namespace pooltune::internal {

class Registry {
public:
    Registry();

    // Both throw Failure, and then leave the registry as it was.
    void add(const pooltune_kernels &kernels);
    void load(const std::string &path);

    // Of the kernels for this signature and pass that `limit` can run, those for the newest target, and of those the
    // one tuned nearest to `outer`, and of those the one added last. It lives as long as the registry. May be null.
    // A GPU's target runs only its own kernels, and a CPU's never a GPU's.
    const pooltune_kernel *find(const std::string &signature, int64_t outer, Pass pass, Target limit) const;
    // Why find() gave null.
    std::string explain_miss(const std::string &signature, Pass pass, Target limit) const;

private:
    struct Entry {
        const pooltune_kernel *kernel;
        Pass pass;
        Target target;
    };

    std::vector<std::shared_ptr<void>> libraries_;
    std::unordered_map<std::string, std::vector<Entry>> by_signature_;
};

}  // namespace pooltune::internal

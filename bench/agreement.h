// Shows that contenders solve the same problem as the general kernel.
#pragma once

#include <functional>
#include <stdexcept>

#include "bench/job.h"

namespace pooltune::internal {

struct Disagreement : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Agreement {
public:
    Agreement(const Job &job, const pooltune::Plan &general, const Operands &operands);

    // Throws Disagreement.
    void require(std::string_view contender, const std::function<void(const Operands &)> &run) const;

private:
    DataType dtype_;
    double relative_ = 0, absolute_ = 0;
    Operands operands_;
    std::vector<std::byte> expected_;
};

}  // namespace pooltune::internal

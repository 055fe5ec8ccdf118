// What the runtime throws inside. The C API turns it into a status and a message.
#pragma once

#include <stdexcept>

#include "pooltune/pooltune.h"
#include "problem/text.h"

namespace pooltune::internal {

class Failure : public std::runtime_error {
public:
    template <class... Parts>
    explicit Failure(pooltune_status status, const Parts &...message)
        : std::runtime_error(concat(message...)), status_(status) {}
    pooltune_status status() const { return status_; }

private:
    pooltune_status status_;
};

}  // namespace pooltune::internal

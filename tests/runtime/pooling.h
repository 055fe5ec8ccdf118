// Shorthand for running a plan on vectors. Outputs start as garbage.
#pragma once

#include <gmock/gmock.h>

#include <numeric>

#include "pooltune/pooltune.hpp"

namespace pooltune {

using Floats = std::vector<float>;

constexpr float garbage = 12345;

struct Trained {
    Floats y;
    std::vector<uint8_t> saved;
};

inline Floats counting(size_t size, float first = 1) {
    Floats values(size);
    std::iota(values.begin(), values.end(), first);
    return values;
}

// `call` may bring a workspace or a parallel_for.
inline Floats forward(const Plan &plan, const Floats &x, Call call = {}) {
    Floats y(plan.output_elements(), garbage);
    call.x = x.data();
    call.y = y.data();
    plan.forward(call);
    return y;
}

inline Trained train(const Plan &plan, const Floats &x) {
    Trained trained{Floats(plan.output_elements(), garbage), std::vector<uint8_t>(plan.saved_bytes(), 0xee)};
    plan.forward_training({.x = x.data(), .y = trained.y.data(), .saved = trained.saved.data()});
    return trained;
}

inline Floats gradient(const Plan &plan, const Floats &x, const Floats &dy) {
    Floats dx(x.size(), garbage);
    plan.backward({.dy = dy.data(), .saved = train(plan, x).saved.data(), .dx = dx.data()});
    return dx;
}

inline Floats gradient_from_xy(const Plan &plan, const Floats &x, const Floats &dy) {
    Floats y = forward(plan, x), dx(x.size(), garbage);
    plan.backward_from_xy({.x = x.data(), .y = y.data(), .dy = dy.data(), .dx = dx.data()});
    return dx;
}

// Where each maximum lies. `x` is a vector of any type.
template <class Vector>
std::vector<int64_t> argmax(const Plan &plan, const Vector &x) {
    Vector y(plan.output_elements());
    std::vector<uint8_t> saved(plan.saved_bytes());
    std::vector<int64_t> indices(y.size(), -7);
    plan.forward_training({.x = x.data(), .y = y.data(), .saved = saved.data()});
    plan.saved_to_indices({.saved = saved.data()}, indices.data());
    return indices;
}

inline auto near(const Floats &expected) {
    return testing::Pointwise(testing::FloatNear(1e-5F), expected);
}

inline Plan plan(const Problem &problem) {
    return Context().plan(problem);
}

// Matches a callable.
inline auto fails_with(pooltune_status status, const std::string &message) {
    return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::status, status),
                                                 testing::Property(&Error::what, testing::HasSubstr(message))));
}

}  // namespace pooltune

// What a form is asked to compute: one routine over the windows of a view.
#pragma once

#include "generators/general/variant.h"
#include "runtime/kernel.h"

namespace pooltune::internal::general {

struct Work {
    View view;
    Routine routine;
    Target target;

    bool is_backward() const { return is_gradient(routine); }
    int value_bytes() const { return element_bytes(view.dtype); }
    int position_bytes() const {
        return finds_positions(routine) || routine == Routine::Route ? internal::position_bytes(view.taps()) : 0;
    }
    // The type in which partial results pass from one kernel to the next.
    DataType partial_type() const {
        if (routine == Routine::Max || value_bytes() >= 4) return view.dtype;
        return routine == Routine::Sum && is_integer(view.dtype) ? DataType::F64 : DataType::F32;
    }
    Variant variant(Walk walk) const { return {routine, walk, position_bytes(), 1, view.dtype, view.dtype}; }
};

}  // namespace pooltune::internal::general

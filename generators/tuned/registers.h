// Runs of values held in vector registers. Every index into one is a constant once its loops are unrolled, so LLVM
// turns taps, strides and borders into shuffles.
#pragma once

#include <Halide.h>

#include <array>

namespace pooltune::internal {

// How vectors cover `length` values: the last is shifted inwards, or has spare lanes if it is the only one.
struct VectorRun {
    int64_t length;
    int lanes;
    // If 2 or 4, the run's vectors keep the order of woven_value() at that stride.
    int weave = 1;

    int vectors() const { return static_cast<int>((length + lanes - 1) / lanes); }
    Halide::Expr first_of(const Halide::Expr &vector) const;
    // Which of its vector's values a lane holds, and the reverse.
    Halide::Expr value_in(const Halide::Expr &lane) const;
    Halide::Expr lane_of(const Halide::Expr &value) const;
    // The lane and the vector that hold a place in the run, or the nearest place.
    std::array<Halide::Expr, 2> slot_of(const Halide::Expr &place) const;
};

// index / divisor and index % divisor, for a non-negative index that varies along the lanes.
Halide::Expr lane_quotient(const Halide::Expr &index, int64_t divisor);
Halide::Expr lane_remainder(const Halide::Expr &index, int64_t divisor);

struct Registers {
    Halide::Func storage;  // (lane, vector, ...). The caller says where it is computed, and unrolls the rest.
    Halide::Func values;   // The same values under the original indices.
};

// Holds `values`, whose first dimension runs over [0, run.length).
Registers hold_in_registers(const Halide::Func &values, const VectorRun &run);

}  // namespace pooltune::internal

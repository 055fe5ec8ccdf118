// What a routine computes, apart from how any kernel walks its sources.
#pragma once

#include "generators/general/variant.h"
#include "generators/reducer.h"

namespace pooltune::internal::general {

// As stored. A routine uses only some of them.
struct Reading {
    Halide::Expr source, extra, own;
    Halide::Expr position;  // Of the tap.
    Halide::Expr weight;    // A Share's.
};

struct Arithmetic {
    Variant variant;
    bool has_mask_registers = false;
    Halide::Expr number;  // Float(64): Lp's p, or an integer's zero point.

    Reducer reducer() const;
    bool reads_extras() const;
    Halide::Type extra_type() const;
    std::vector<Halide::Type> result_types() const;
    // That of terms, and of their totals.
    Halide::Type total_type() const;

    Partial term(const Reading &reading) const;
    // What is stored for the `total` of `count` terms. `weight` is a Sum's, in Float(64).
    Partial finish(const Partial &total, const Halide::Expr &count, const Halide::Expr &weight) const;

private:
    bool is(Routine routine) const { return variant.routine == routine; }
    Halide::Expr p(Halide::Type type) const;
    Halide::Expr value(const Reading &reading) const;
    Halide::Expr average_of_integers(const Halide::Expr &sum, const Halide::Expr &divisor) const;
};

}  // namespace pooltune::internal::general

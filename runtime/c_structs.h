// Reads the C API's structs, trusting nothing in them. Everything here throws Failure.
#pragma once

#include <cstring>

#include "pooltune/pooltune.h"
#include "problem/problem.h"
#include "runtime/failure.h"

namespace pooltune::internal {

template <class T>
T &required(T *pointer, const char *name) {
    if (pointer == nullptr) throw Failure(POOLTUNE_INVALID_ARGUMENT, name, " is null");
    return *pointer;
}

// No struct has grown yet. When one does, its older sizes must be accepted here, with the new fields at their defaults.
template <class Struct>
const Struct &sized(const Struct *pointer, const char *name) {
    if (required(pointer, name).size == sizeof(Struct)) return *pointer;
    throw Failure(POOLTUNE_INVALID_ARGUMENT, name, "->size is ", pointer->size, ", but this runtime expects ",
                  sizeof(Struct), ": use the struct's _INIT macro, and headers no newer than the library");
}

// Also throws InvalidProblem.
Problem read_problem(const pooltune_problem &problem);

}  // namespace pooltune::internal

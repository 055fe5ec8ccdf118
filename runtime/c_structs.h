// Reads the C API's structs, trusting nothing in them. Everything here throws Failure.
#pragma once

#include <cstring>

#include "pooltune/pooltune.h"
#include "problem/problem.h"
#include "problem/target.h"
#include "runtime/failure.h"

namespace pooltune::internal {

template <class T>
T &required(T *pointer, const char *name) {
    if (pointer == nullptr) throw Failure(POOLTUNE_INVALID_ARGUMENT, name, " is null");
    return *pointer;
}

// When a struct grows, its released sizes must still be accepted, as whole_problem does.
template <class Struct>
const Struct &sized(const Struct *pointer, const char *name) {
    if (required(pointer, name).size == sizeof(Struct)) return *pointer;
    throw Failure(POOLTUNE_INVALID_ARGUMENT, name, "->size is ", pointer->size, ", but this runtime expects ",
                  sizeof(Struct), ": use the struct's _INIT macro, and headers no newer than the library");
}

// With defaults in the fields that the caller's header does not have.
pooltune_problem whole_problem(const pooltune_problem *problem);
// The target of the problem's device, which is `cpu` unless that is a GPU.
Target read_device(const pooltune_problem &problem, Target cpu);
// Also throws InvalidProblem.
Problem read_problem(const pooltune_problem &problem);

}  // namespace pooltune::internal

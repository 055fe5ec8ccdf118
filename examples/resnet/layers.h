#pragma once

#include <pooltune/pooltune.hpp>

// For each of ResNet-50's pooling layers: says which kernel `context` picks, checks it against plain loops, and prints
// its time beside theirs and an untuned plan's. Throws if an output is wrong.
void run_layers(const pooltune::Context &context);

#!/usr/bin/env bash
# tune, build, pack and merge for arm64, on a machine that cannot run it.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

need_arm64
layers='workloads: [{name: tiny, op: max, shape: [1, 4, 16, 16], kernel: 3, stride: 2, search: {algorithm: separable}}]'
config() {
    printf '%s\n' "targets: [$1]" "$layers" >model.yaml
}

config arm64
expect_output "this CPU cannot run arm64" pooltune tune model.yaml -o out
expect_text output.txt "1 default, not timed or verified here"
for file in out/kernels.{so,o}; do expect_output AArch64 readelf -h "$file"; done
expect_error "the kernels are for arm64, but cc compiles for x86-64" pooltune build model.yaml -o wrong --cc cc
expect_error "linking for arm64 needs a C compiler" env PATH=/nowhere "$BUILD_TREE/bin/pooltune" build model.yaml -o wrong

expect_error "give --tools" pooltune pack model.yaml -o pack
expect_error "is not a program for arm64" pooltune pack model.yaml -o pack --tools "$BUILD_TREE"
pooltune pack model.yaml -o pack --candidates 2 --tools "$ARM64_TREE/installed"
# The system does not start arm64 programs by itself.
mv pack/pooltune-worker{,.arm64}
# shellcheck disable=SC2016 # The variable is for the script to expand.
printf '%s\n' '#!/bin/sh' 'exec qemu-aarch64 "$0.arm64"' >pack/pooltune-worker
chmod +x pack/pooltune-worker
qemu-aarch64 pack/measure --budget 1s
expect_output "Kernels: 1 tuned" pooltune merge pack -o out
expect_output AArch64 readelf -h out/kernels.so

# One tuned.yaml serves both architectures, and a GPU's kernels go with either, even from one folder.
config "host, arm64, cuda, opencl"
expect_error "a pack is for one architecture" pooltune pack model.yaml -o pack
layers='workloads: [{name: tiny, op: max, shape: [1, 4, 16, 16], kernel: 3, stride: 2}]'
config "x86-64, arm64, cuda, opencl"
expect_output "these files are for x86-64, so they leave out 1 kernel" pooltune build model.yaml -o both
expect_output X86-64 readelf -h both/kernels.so
expect_output "these files are for arm64, so they leave out 1 kernel" \
    pooltune build model.yaml -o both --cc aarch64-linux-gnu-gcc
expect_text output.txt "Built 3 kernels"
expect_output AArch64 readelf -h both/kernels.so

#!/usr/bin/env bash
# One program with kernels for every tier, on emulated CPUs with and without AVX2. An instruction that a CPU lacks
# would kill it.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

need qemu-x86_64
unset QEMU_LD_PREFIX
sed '1i targets: [x86-64, x86-64-v3, x86-64-v4]' "$PROJECT/model.yaml" >model.yaml
configure "$PROJECT" build "$BUILD_TREE" -DTUNED="$PWD/model.yaml"
cmake --build build

# expect_tier TIER CPU [OPTION]
expect_tier() {
    expect_output "tuned kernel 'stem' for $1 (" qemu-x86_64 -cpu "$2" build/probe "${@:3}"
    expect_output "general kernel for $1 (" qemu-x86_64 -cpu "$2" build/probe side=30 "${@:3}"
}
expect_tier x86-64 core2duo
expect_tier x86-64 SandyBridge
expect_tier x86-64 Haswell,-f16c
expect_tier x86-64-v3 Haswell
expect_tier x86-64 Haswell max_target=x86-64
expect_tier x86-64-v3 Haswell max_target=x86-64-v4

# This CPU has nothing past SSE3.
run_gtest 30 'GeneralRandom.*' qemu-x86_64 -cpu qemu64 "$BUILD_TREE/tests/general_test"
run_gtest 16 '*RandomSchedule*' qemu-x86_64 -cpu qemu64 "$BUILD_TREE/tests/tuned_tests"

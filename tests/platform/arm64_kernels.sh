#!/usr/bin/env bash
# General kernels and random schedules against the reference, on an emulated Armv8.0 core.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

need_arm64
run_gtest 20 'GeneralRandom.*:GeneralMax.*:GeneralSweeps.*' qemu-aarch64 -cpu cortex-a53 "$ARM64_TREE/tests/general_test"
POOLTUNE_FIRST_SEED=20 run_gtest 200 'GeneralRandom.SmallLayersOfEveryKind' qemu-aarch64 -cpu cortex-a53 "$ARM64_TREE/tests/general_test"
run_gtest 24 '*RandomSchedule*' qemu-aarch64 -cpu cortex-a53 "$ARM64_TREE/tests/tuned_tests"

# shellcheck shell=bash
# Sourced by each test, for what tests/consumer/common.sh gives and these.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/../consumer/common.sh"

export PROJECT=$SOURCE_TREE/tests/platform/project
export TOOLCHAIN=$SOURCE_TREE/cmake/aarch64-linux-gnu.cmake
# Trees of pooltune itself are kept between runs, so that only the first compiles everything.
export ARM64_TREE=$BUILD_TREE/tests/platform/arm64
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu

skip() {
    echo "Skipped: $*"
    exit 77
}

need() {
    local program
    for program in "$@"; do command -v "$program" >/dev/null || skip "there is no $program"; done
}

need_arm64() {
    need aarch64-linux-gnu-g++ qemu-aarch64
    unset CC CXX
}

pooltune() {
    "$BUILD_TREE/bin/pooltune" "$@"
}

# expect_output TEXT COMMAND...
expect_output() {
    "${@:2}" >output.txt 2>&1 || fail "this failed: ${*:2}"$'\n'"$(<output.txt)"
    expect_text output.txt "$1"
}

# run_gtest SEEDS FILTER COMMAND...: a filter that matches nothing is a failure.
run_gtest() {
    POOLTUNE_SEEDS=${POOLTUNE_SEEDS:-$1} "${@:3}" --gtest_filter="$2" --gtest_brief=1 | tee gtest.txt
    expect_text gtest.txt "[ PASSED ]"
    expect_no_text gtest.txt "[ PASSED ] 0 tests"
}

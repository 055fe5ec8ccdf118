# shellcheck shell=bash
# Sourced by each test, which CTest starts with these variables set and with its CMake first on the PATH.
set -euo pipefail
: "${SOURCE_TREE:?}" "${BUILD_TREE:?}" "${TEST_NAME:?}"
unset MAKEFLAGS pooltune_ROOT

# Every path has a space in it.
scratch="$BUILD_TREE/tests/consumer/scratch space"
export INSTALLED="$scratch/moved prefix"
rm -rf "${scratch:?}/$TEST_NAME"
mkdir -p "$scratch/$TEST_NAME"
cd "$scratch/$TEST_NAME"

fail() {
    printf 'FAILED: %s\n' "$*" >&2
    exit 1
}

# expect_text FILE TEXT, and its opposite. CMake wraps its messages, so any run of spaces and newlines is one space.
has_text() {
    [[ $(tr -s ' \n' ' ' <"$1") == *"$2"* ]]
}

expect_text() {
    has_text "$1" "$2" || fail "expected '$2' in:"$'\n'"$(<"$1")"
}

expect_no_text() {
    ! has_text "$1" "$2" || fail "did not expect '$2' in:"$'\n'"$(<"$1")"
}

# expect_error TEXT COMMAND...
expect_error() {
    ! "${@:2}" >error.txt 2>&1 || fail "expected an error with '$1' from: ${*:2}"
    expect_text error.txt "$1"
}

# configure SOURCE BUILD PREFIX [CMAKE_OPTION...]
configure() {
    cmake -S "$1" -B "$2" -DCMAKE_PREFIX_PATH="$3" -Werror=dev --no-warn-unused-cli "${@:4}"
}

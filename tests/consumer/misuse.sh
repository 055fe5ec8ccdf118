#!/usr/bin/env bash
# Each mistake in a call to pooltune_add_kernels stops the configure step, with its cause.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

mkdir -p source/nested
touch source/a.yaml
echo "find_package(pooltune REQUIRED)" >source/nested/CMakeLists.txt

configure_with() {
    printf '%s\n' "cmake_minimum_required(VERSION 3.10)" "project(misuse C)" "$@" >source/CMakeLists.txt
    configure source build "$INSTALLED"
}

# refuses TEXT ARGUMENTS...: one call for each ARGUMENTS.
refuses() {
    expect_error "$1" configure_with "find_package(pooltune REQUIRED)" "$(printf 'pooltune_add_kernels(%s)\n' "${@:2}")"
}

refuses "pooltune_add_kernels(k): give exactly one of CONFIG" "k"
refuses "give exactly one of CONFIG" "k CONFIG a.yaml TUNED a.yaml"
refuses "unknown argument 'BUGDET'" "k CONFIG a.yaml BUGDET 1s"
refuses "unknown argument 'a.yaml'" "CONFIG a.yaml"
refuses "BUDGET needs a value" "k CONFIG a.yaml BUDGET"
refuses "BUDGET and THREADS go with CONFIG" "k TUNED a.yaml THREADS 2"
refuses "there is no file $PWD/source/b.yaml" "k CONFIG b.yaml"
refuses "there is no file $PWD/source/nested" "k TUNED nested"
refuses "the target 'a-b' already defines a_b()" "a-b CONFIG a.yaml" "a.b CONFIG a.yaml"
expect_error "call find_package(pooltune) in this directory" \
    configure_with "add_subdirectory(nested)" "pooltune_add_kernels(k CONFIG a.yaml)"

# Neither of these is a mistake: finding the package twice, and a config that the build has yet to make.
configure_with "find_package(pooltune REQUIRED)" "add_subdirectory(nested)" \
    "add_custom_command(OUTPUT \"$PWD/build/made.yaml\" COMMAND touch made.yaml)" \
    "pooltune_add_kernels(k CONFIG \"$PWD/build/made.yaml\")"

#!/usr/bin/env bash
# FetchContent from a local git repository, tuning during the build. It compiles all of pooltune's tools again.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

if [[ ${POOLTUNE_SLOW_TESTS:-0} == 0 ]]; then
    echo "Skipped: set POOLTUNE_SLOW_TESTS=1"
    exit 77
fi

cp -r "$SOURCE_TREE/tests/consumer/project" source
# shellcheck disable=SC2016 # The variables are for CMake to expand.
sed -i 's/^find_package(pooltune.*/include(FetchContent)\
FetchContent_Declare(pooltune GIT_REPOSITORY "${URL}" GIT_TAG ${COMMIT})\
FetchContent_MakeAvailable(pooltune)/' source/CMakeLists.txt
configure source build "" -DURL="file://$SOURCE_TREE" -DCOMMIT="$(git -C "$SOURCE_TREE" rev-parse HEAD)" \
    -DHalide_ROOT="$HALIDE_PREFIX" -DPOOLTUNE_DEVICES=cpu -DPOOLTUNE_TIERS=host -DPOOLTUNE_TYPES=f32
cmake --build build --target program
build/program >output.txt
expect_text output.txt "tuned kernel 'layer'"

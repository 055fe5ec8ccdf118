#!/usr/bin/env bash
# find_package on the build tree, with the shared runtime, a multi-config generator and a compiler of two words.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

CC="env $CC" configure "$SOURCE_TREE/tests/consumer/project" build "$BUILD_TREE" -DRUNTIME=SHARED_RUNTIME
cmake --build build
build/Debug/program

ldd build/Debug/program >libraries.txt
expect_text libraries.txt "=> $BUILD_TREE/lib/libpooltune.so"
nm --defined-only build/Debug/program >symbols.txt
expect_text symbols.txt " max_kernels "
expect_no_text symbols.txt " pooltune_plan_create "

#!/usr/bin/env bash
# Cross-compiles the runtime, the pack's programs and some tests, with this tree's generators.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

need_arm64
cmake -S "$SOURCE_TREE" -B "$ARM64_TREE" --toolchain "$TOOLCHAIN" -Werror=dev -DPOOLTUNE_HOST_BUILD="$BUILD_TREE" \
    -DPOOLTUNE_DEVICES=cpu -DPOOLTUNE_BUILD_TESTS=ON -DCMAKE_BUILD_TYPE=Quick -DCMAKE_CXX_FLAGS_QUICK=-O1
cmake --build "$ARM64_TREE" --target pooltune_runtime_shared pooltune_worker pooltune_pack_measure general_test tuned_tests

rm -rf "$ARM64_TREE/installed"
DESTDIR='' cmake --install "$ARM64_TREE" --prefix "$ARM64_TREE/installed"
for file in "$LIBDIR/libpooltune.so" libexec/pooltune/pooltune-{worker,measure}; do
    expect_output AArch64 readelf -h "$ARM64_TREE/installed/$file"
done

#!/usr/bin/env bash
# A project that is cross-compiled with pooltune_add_kernels, against the built and the installed package.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

need_arm64
configure "$PROJECT" build "" --toolchain "$TOOLCHAIN" -Dpooltune_DIR="$ARM64_TREE/lib/cmake/pooltune"
expect_output "this CPU cannot run arm64" cmake --build build
expect_output "tuned kernel 'stem' for arm64" qemu-aarch64 build/probe
expect_output "general kernel for arm64" qemu-aarch64 build/probe side=30 max_target=arm64
expect_error "it must be one of arm64" qemu-aarch64 build/probe max_target=x86-64
pooltune build "$PROJECT/model.yaml" -o native
expect_error "it was not built for arm64" qemu-aarch64 build/probe load=native/kernels.so

installed=(--toolchain "$TOOLCHAIN" -Dpooltune_DIR="$ARM64_TREE/installed/$LIBDIR/cmake/pooltune"
    -DTUNED="$PWD/build/model_kernels.pooltune/tuned.yaml")
expect_error "set POOLTUNE_COMMAND" configure "$PROJECT" second "" "${installed[@]}" -DPOOLTUNE_COMMAND=OFF
configure "$PROJECT" second "" "${installed[@]}" -DPOOLTUNE_COMMAND="$BUILD_TREE/bin/pooltune"
cmake --build second
expect_output "tuned kernel 'stem' for arm64" qemu-aarch64 second/probe

#!/usr/bin/env bash
# The options that trim the runtime: how small a program gets, and what it says when a plan needs what is gone.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

tree=$BUILD_TREE/tests/platform/trimmed-$1
trim() {
    configure "$PROJECT" "$tree" "" -DCHECKOUT="$SOURCE_TREE" -DPOOLTUNE_HOST_BUILD="$BUILD_TREE" -DPOOLTUNE_DEVICES=cpu "$@"
    cmake --build "$tree"
}

case $1 in
tuned)
    trim -DCMAKE_BUILD_TYPE=MinSizeRel -DPOOLTUNE_GENERAL_KERNELS=OFF -DTUNED="$SOURCE_TREE/configs/resnet50.yaml"
    bytes=$(stat -c %s "$tree/probe")
    echo "ResNet-50's pooling links in $bytes bytes"
    ((bytes < 200000)) || fail "the program must be under 200 KB"
    expect_output "tuned kernel 'stem'" "$tree/probe" passes=7
    expect_output "backward_from_xy: refused" "$tree/probe" passes=0
    expect_error "status 3: this runtime was built with POOLTUNE_GENERAL_KERNELS=OFF, and forward of" "$tree/probe" side=30
    expect_error "status 7: this runtime was built without cuda" "$tree/probe" device=1
    expect_error "status 7: this runtime was built without opencl" "$tree/probe" device=2

    # A winner that is the general kernel is replaced when building, or else refused when planning.
    sed 's/separable/general/' "$PROJECT/model.yaml" >general.yaml
    pooltune build general.yaml -o kept
    expect_error "this needs a general kernel" "$tree/probe" load=kept/kernels.so
    expect_output "gets a default schedule instead" pooltune build general.yaml -o replaced --without-general
    expect_output "tuned kernel 'stem'" "$tree/probe" load=replaced/kernels.so
    ;;
general)
    [[ $(uname -m) == x86_64 ]] || skip "only x86-64 has tiers"
    grep -qw avx2 /proc/cpuinfo || skip "this CPU has no AVX2"
    trim -DPOOLTUNE_TIERS=x86-64-v3 -DPOOLTUNE_TYPES=f32 -DTUNED="$PROJECT/model.yaml"
    expect_output "general kernel for x86-64-v3" "$tree/probe" side=30 passes=0
    expect_error "POOLTUNE_TIERS has no general kernels that run on x86-64," "$tree/probe" side=30 max_target=x86-64
    expect_error "POOLTUNE_TYPES has no general kernels for f16" "$tree/probe" dtype=1
    ;;
options)
    refuses() {
        rm -rf build
        expect_error "$1" cmake -S "$SOURCE_TREE" -B build -DHalide_ROOT="$HALIDE_PREFIX" "${@:2}"
    }
    refuses "POOLTUNE_TYPES is 'f32;f8', but it must be all, or a list of some of f32, f16" -DPOOLTUNE_TYPES='f32;f8'
    refuses "POOLTUNE_DEVICES is '', but" -DPOOLTUNE_DEVICES=
    refuses "is not a build tree of" -DPOOLTUNE_HOST_BUILD="$PWD"
    refuses "The tests need the whole runtime" -DPOOLTUNE_TIERS=host -DPOOLTUNE_DEVICES=cpu -DPOOLTUNE_BUILD_TESTS=ON

    # With no POOLTUNE_HOST_BUILD there is a second tree. Building it would take minutes, so it is only configured.
    rm -rf build
    cmake -S "$SOURCE_TREE" -B build -DHalide_ROOT="$HALIDE_PREFIX" -DPOOLTUNE_GENERAL_KERNELS=OFF -DPOOLTUNE_TYPES='f32;u8'
    cmake --build build --target host/configured
    expect_text build/host/build/CMakeCache.txt "POOLTUNE_TYPES:STRING=f32,u8"
    expect_output "-o bin/pooltune " ninja -C build/host/build -t commands pooltune_command
    ;;
*) fail "no test is called $1" ;;
esac

#!/usr/bin/env bash
# Builds one example, from a copy, against the installed tree, and runs it.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

cp -r "$SOURCE_TREE/examples/$1" source
configure source build "$INSTALLED" -DBUDGET=100ms
cmake --build build

case $1 in
minimal)
    build/minimal >output.txt
    expect_text output.txt "forward_training: general kernel"
    expect_text output.txt "y = 5 8 dx = 0 10 0 0 0 0 20 0"
    ;;
resnet)
    build/resnet_linked >linked.txt
    build/resnet_loaded build/model_kernels.pooltune/kernels.so >loaded.txt
    for output in linked.txt loaded.txt; do
        expect_text $output "tuned kernel 'stem'"
        expect_text $output "all 200704 outputs match"
        expect_text $output "tuned kernel 'head'"
        expect_text $output "all 2048 outputs match"
    done
    expect_error "cannot load" build/resnet_loaded missing.so
    ;;
engine)
    build/engine >output.txt
    expect_text output.txt "tuned kernel 'pool3'"
    expect_text output.txt "all 401408 outputs match"
    expect_text output.txt "pool ran 2 tasks"
    expect_text output.txt "another size is refused: require_tuned"
    readelf --dynamic build/engine >dynamic.txt
    for library in pooltune Halide yaml; do expect_no_text dynamic.txt "[lib$library"; done
    ;;
*) fail "no example is called $1" ;;
esac

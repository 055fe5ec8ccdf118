#!/usr/bin/env bash
# Building from a tuned.yaml gives the same bytes from any folder, or with the argument `offline`, with no network.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

isolated=()
if [[ ${1:-} == offline ]]; then
    isolated=(unshare --map-root-user --net)
    "${isolated[@]}" true || skip "this system allows no network namespaces"
fi

mkdir -p first "second/deeper folder"
sed '1i targets: [host, cuda, opencl]' "$PROJECT/model.yaml" | sed 's/, search: {[^}]*}//' >model.yaml
pooltune tune model.yaml -o tuned --budget 0s
cp tuned/tuned.yaml "second/deeper folder/renamed.yaml"

(cd first && pooltune build ../tuned/tuned.yaml -o out)
(cd second && TZ=Asia/Tokyo LC_ALL=C HL_TARGET=wasm-32-wasmrt "${isolated[@]}" taskset -c "$(taskset -cp $$ | grep -oE '[0-9]+$')" \
    "$BUILD_TREE/bin/pooltune" build "$PWD/deeper folder/renamed.yaml" -o "$PWD/deeper folder/other")
for file in kernels.{so,o,h}; do
    cmp "first/out/$file" "second/deeper folder/other/$file"
    cmp "first/out/$file" "tuned/$file"
done
expect_output pooltune_kernel_ nm first/out/kernels.o

#!/usr/bin/env bash
# Checks exactly when a build runs the command, under the generator that CMAKE_GENERATOR names.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

# A tree of our own, whose command records each run. Only libHalide is too big to copy.
cp -al "$INSTALLED" prefix
cp --remove-destination "$INSTALLED"/libexec/pooltune/pooltune-* prefix/libexec/pooltune
mv prefix/bin/pooltune{,.real}
export RUNS=$PWD/runs.txt
cat >prefix/bin/pooltune <<'END'
#!/bin/sh
run="$1 $(basename "$2")"
mkdir "$RUNS.busy" || run="$run while another ran"
echo "$run" >>"$RUNS"
"$0.real" "$@"
status=$?
rmdir "$RUNS.busy"
exit $status
END
chmod +x prefix/bin/pooltune

# expect_runs WHEN [RUN...]: builds in parallel, and compares the runs in sorted order.
expect_runs() {
    echo "---- $1"
    : >"$RUNS"
    cmake --build build --parallel 4
    [[ $(sort "$RUNS") == "$(printf '%s\n' "${@:2}")" ]] || fail "$1: expected [${*:2}], but got [$(<"$RUNS")]"
    build/program >output.txt
}

expect_no_work() {
    touch before
    expect_runs "$1"
    find build -newer before \( -name '*.[oa]' -o -name '*.so' -o -name program \) >rebuilt.txt
    [[ ! -s rebuilt.txt ]] || fail "$1: rebuilt $(<rebuilt.txt)"
}

results=build/max-kernels.pooltune
cp -r "$SOURCE_TREE/tests/consumer/project" source
configure source build "$PWD/prefix"
expect_runs "the first build" "tune avg.yaml" "tune max.yaml"
expect_no_work "nothing changed"
configure source build "$PWD/prefix"
expect_no_work "configured again"

cp $results/trials.jsonl first-trials.jsonl
cmake --build build --target clean
[[ ! -e build/program && -s $results/tuned.yaml ]] || fail "clean must remove the program and keep tuned.yaml"
expect_runs "after clean" "tune avg.yaml" "tune max.yaml"
cmp first-trials.jsonl $results/trials.jsonl || fail "clean made the build time its kernels again"

touch source/max.yaml
expect_runs "the config was touched" "tune max.yaml"
expect_no_work "after a run that changed nothing"

echo "mistake: 1" >>source/max.yaml
expect_error "mistake" cmake --build build
expect_error "mistake" cmake --build build
sed -i -e '/^mistake/d' -e 's/name: layer/name: renamed/' source/max.yaml
expect_runs "the config changed" "tune max.yaml"
expect_text output.txt "tuned kernel 'renamed'"

rm $results/max_kernels.h
expect_runs "the header was deleted" "tune max.yaml"

configure source build "$PWD/prefix" -DBUDGET=110ms
expect_runs "the budget changed" "tune max.yaml"

cp $results/tuned.yaml source/saved.yaml
configure source build "$PWD/prefix" -DTUNED=saved.yaml
expect_runs "CONFIG became TUNED" "build saved.yaml"
expect_text output.txt "tuned kernel 'renamed'"

for tool in bin/pooltune libexec/pooltune/pooltune-{compile,worker}; do
    touch "prefix/$tool"
    expect_runs "$tool changed" "build saved.yaml" "tune avg.yaml"
done
expect_no_work "at the end"

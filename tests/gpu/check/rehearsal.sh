#!/usr/bin/env bash
# rehearsal.sh STEP BUILD_TREE STAND_IN_FOLDER
# scripts/gpu-bundle and scripts/gpu-check as a user runs them, with the stand-in for a driver. Bundle comes first.
SOURCE_TREE=$(readlink -f "$(dirname "$0")/../../..") BUILD_TREE=$2 TEST_NAME=Gpu$1
# shellcheck source=tests/consumer/common.sh
source "$SOURCE_TREE/tests/consumer/common.sh"

bundle=$scratch/GpuBundle/gpu-bundle
python=${PYTHON:-python3}
export LD_LIBRARY_PATH=$3 PYTHON=false COMPUTE_SANITIZER=no-such-sanitizer

step_Bundle() {
    local config=$SOURCE_TREE/configs/rehearsal-gpu.yaml
    "$SOURCE_TREE/scripts/gpu-bundle" -o . --built "$BUILD_TREE" --suite "$config" --cases "$config" --candidates 1
    objdump -p "$bundle"/{pooltune-gpu-check,libpooltune.so,suite/{measure,pooltune-worker,candidates/*.so}} |
        awk '$1 == "NEEDED" && $2 !~ /^(lib(c|m|dl|pthread)\.so|ld-linux)/' >needs.txt
    [[ ! -s needs.txt ]] || fail "the bundle needs more than glibc: $(<needs.txt)"
    "$BUILD_TREE/bin/pooltune" check "$SOURCE_TREE/tests/gpu/check/cases.yaml"

    mkdir -p mine/gpu-bundle
    expect_error "is not a bundle" "$SOURCE_TREE/scripts/gpu-bundle" -o mine --built "$BUILD_TREE"
    expect_error "is not a bundle" "$SOURCE_TREE/scripts/gpu-check" mine
    expect_error "--stages is tunning" "$bundle/gpu-check" --stages tunning
    expect_error "--seconds needs a value" "$bundle/gpu-check" --seconds
    POOLTUNE_STANDIN_DEVICES=0 expect_error "the CUDA driver has no GPU" "$bundle/gpu-check"
}

# From the archive, with no compiler in reach.
step_Rehearsal() {
    local tool
    mkdir bin
    for tool in awk bash cat dirname getconf grep gzip mkdir mktemp readlink rm sed sleep sort tail tar tee timeout wc; do
        ln -s "$(type -P "$tool")" bin
    done
    PATH=$PWD/bin "$SOURCE_TREE/scripts/gpu-check" "$bundle.tar.gz" -o results --jobs 2 --seconds 1000
    for text in "graph ok: 1 passed" "0 out of time, 0 failed" "sanitizer skipped" "peers skipped" "python skipped" "overhead ok" \
        "a tuned kernel: it ran, but the stand-in gives no times" \
        "tuning ok: 0 trials failed. Kernels: 4 verified on the stand-in, not timed"; do
        expect_text results/summary.txt "$text"
    done
    expect_text results/log.txt "[ OK ] PackedKernel.stem_channels_last_backward_cuda"
    expect_text results/log.txt "[ OK ] KnownLayer.MatchesTheReference/DilatedPad"
    "$BUILD_TREE/bin/pooltune" merge "$bundle/suite" --log results/trials.jsonl -o tuned >merged.txt
    expect_text merged.txt "Nothing was timed on a real device"
}

# Stages that fail or hang, on a machine whose glibc is too old.
step_Faults() {
    cp -a "$bundle" copy
    echo 99.0 >copy/glibc/needed
    printf '#!/bin/sh\necho "$*" | grep -q memcheck || echo "Error: Device not supported."\nexit 9\n' >failing
    printf '#!/bin/sh\nexec sleep 100\n' >hanging
    chmod +x failing hanging
    POOLTUNE_STANDIN_FAIL=cuLaunchKernel:700:0 COMPUTE_SANITIZER=$PWD/failing \
        expect_error "the bundle's own is used" copy/gpu-check -o faulty --seconds 1000 --only head
    for text in "graph FAILED" "cases FAILED" "memcheck FAILED" "racecheck skipped" "overhead FAILED" "tuning FAILED"; do
        expect_text faulty/summary.txt "$text"
    done
    expect_text faulty/log.txt "[ OK ] KnownLayer.MatchesTheReference/EmptyBatch"
    expect_text faulty/trials.jsonl "the device faulted"

    COMPUTE_SANITIZER=$PWD/hanging \
        expect_error "memcheck OUT OF TIME" copy/gpu-check -o late --stages checks --seconds 2 --jobs 1

    rm copy/cases/candidates/*
    expect_error "overhead FAILED" copy/gpu-check -o later --stages overhead,tuning --only head
    expect_text later/summary.txt "tuning ok: 0 trials failed. Kernels: 3 not tuned; 1 verified on the stand-in"
}

# The bundle's Python package, under the Python that it was built for.
step_Python() {
    [[ -d $bundle/python/package ]] || { echo "Skipped, since the Python package is not built" && exit 77; }
    python=$(sed -n 's/^_Python_EXECUTABLE:INTERNAL=//p' "$BUILD_TREE/CMakeCache.txt")
    PYTHON=$python "$bundle/gpu-check" -o results --stages python
    expect_text results/summary.txt "python ok: Ran"
    expect_text results/log.txt "Plans.test_every_pass_gives_the_cpus_result) ... ok"
}

# The comparison, with the general CPU kernels in the GPU's place.
step_Peers() {
    "$python" -c 'import torch' 2>/dev/null || { echo "Skipped, since $python has no PyTorch" && exit 77; }
    PYTHON=$python "$bundle/gpu-check" -o results --stages peers
    expect_text results/summary.txt "PyTorch finds no GPU"
    "$python" -B "$bundle/peers/peers.py" --device cpu --runtime "$bundle/libpooltune.so" --pack "$bundle/suite" \
        --winners results/winners.json --results peers.jsonl >table.txt
    expect_text table.txt "Against PyTorch: geometric mean"
    expect_text table.txt "Compared 4 of 4 kernels in the time limit; 0 failed"
}

"step_$1"

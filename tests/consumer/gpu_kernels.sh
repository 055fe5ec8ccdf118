#!/usr/bin/env bash
# pooltune_add_kernels with GPU targets, built where there is no GPU. The argument is the CUDA stand-in's folder.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

export LD_LIBRARY_PATH=$1
cp -r "$SOURCE_TREE/tests/consumer/project" source
sed -i '1i targets: [host, cuda, opencl]' source/max.yaml
sed -i '/add_subdirectory/d; s/ 1d.avg//; /plugin/d' source/CMakeLists.txt
cat >source/main.c <<'END'
#include <stdio.h>

#include "max_kernels.h"

int main(void) {
    pooltune_context *context = NULL;
    if (pooltune_context_create(NULL, &context) || pooltune_context_add(context, max_kernels())) return 1;
    pooltune_problem problem = POOLTUNE_PROBLEM_INIT;
    problem.rank = problem.shape[0] = problem.require_tuned = 1;
    problem.shape[1] = problem.kernel[0] = problem.stride[0] = 2;
    problem.shape[2] = 64;
    for (problem.device = POOLTUNE_DEVICE_CPU; problem.device <= POOLTUNE_DEVICE_OPENCL; problem.device++) {
        pooltune_plan *plan = NULL;
        printf("%d: %s\n", problem.device,
               pooltune_plan_create(context, &problem, &plan) ? pooltune_last_error() : "tuned");
    }
    return 0;
}
END

configure source build "$BUILD_TREE" -DBUDGET=0s
POOLTUNE_STANDIN_DEVICES=0 POOLTUNE_OPENCL_DEVICE="no such device" cmake --build build 2>&1 | tee built.txt
expect_text built.txt "this machine cannot run cuda"
expect_text built.txt "get default schedules"
expect_text built.txt "1 tuned; 2 default, not timed"

ldd build/program >libraries.txt
expect_no_text libraries.txt libcuda
expect_no_text libraries.txt libOpenCL
build/program >plans.txt
expect_text plans.txt "0: tuned 1: tuned 2: tuned"
POOLTUNE_STANDIN_DEVICES=0 build/program >plans.txt
expect_text plans.txt "0: tuned 1: the CUDA driver has no GPU"

/* Pools 0, 1, 2... in pairs with a tuned kernel from each library, and fails unless every output is right. */
#include <stdio.h>
#include <stdlib.h>

#include <pooltune/pooltune.h>

#include "_1d_avg.h"
#include "max_kernels.h"

static void require(int condition, const char *why) {
    if (condition) return;
    fprintf(stderr, "%s\n", why);
    exit(EXIT_FAILURE);
}

static void check(pooltune_status status) {
    require(status == POOLTUNE_OK, pooltune_last_error());
}

static void pool_pairs(pooltune_context *context, int32_t op, float above_first) {
    pooltune_problem problem = POOLTUNE_PROBLEM_INIT;
    problem.op = op;
    problem.rank = 1;
    problem.shape[0] = 1;
    problem.shape[1] = 2;
    problem.shape[2] = 64;
    problem.kernel[0] = problem.stride[0] = 2;
    problem.passes = POOLTUNE_PASS_FORWARD;
    problem.require_tuned = 1;
    pooltune_plan *plan = NULL;
    check(pooltune_plan_create(context, &problem, &plan));
    fputs(pooltune_plan_explain(plan), stdout);

    float x[128], y[64] = {0};
    for (int i = 0; i < 128; i++) x[i] = (float)i;
    pooltune_call call = POOLTUNE_CALL_INIT;
    call.x = x;
    call.y = y;
    check(pooltune_forward(plan, &call));
    for (int i = 0; i < 64; i++) require(y[i] == (float)(2 * i) + above_first, "a wrong output");
    pooltune_plan_destroy(plan);
}

int main(void) {
    pooltune_context *context = NULL;
    check(pooltune_context_create(NULL, &context));
    check(pooltune_context_add(context, max_kernels()));
    check(pooltune_context_add(context, _1d_avg()));
    pool_pairs(context, POOLTUNE_OP_MAX, 1);
    pool_pairs(context, POOLTUNE_OP_AVG, 0.5F);
    pooltune_context_destroy(context);
    return EXIT_SUCCESS;
}

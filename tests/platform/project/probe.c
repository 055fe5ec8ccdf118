/* Plans ResNet-50's first pooling layer, says which kernel it got, and for f32 on the CPU checks its result.
 *
 *     probe [max_target=NAME] [side=112] [dtype=0] [device=0] [passes=1] [load=FILE] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model_kernels.h"

enum { channels = 64 };

static void check(pooltune_status status) {
    if (status == POOLTUNE_OK) return;
    fprintf(stderr, "status %d: %s\n", (int)status, pooltune_last_error());
    exit(EXIT_FAILURE);
}

static const char *option(char **words, const char *prefix, const char *otherwise) {
    for (; *words != NULL; words++) {
        if (strncmp(*words, prefix, strlen(prefix)) == 0) return *words + strlen(prefix);
    }
    return otherwise;
}

static int32_t number(char **words, const char *prefix, const char *otherwise) {
    return (int32_t)strtol(option(words, prefix, otherwise), NULL, 10);
}

/* The cells count up, so each window's maximum is its last cell. `side` is even. */
static int pools_rightly(const pooltune_plan *plan, size_t side) {
    const size_t cells = channels * side * side, half = side / 2;
    float *x = calloc(cells + cells / 4, sizeof(float)), *y = x + cells;
    if (x == NULL) return 0;
    for (size_t i = 0; i < cells; i++) x[i] = (float)i;
    pooltune_call call = POOLTUNE_CALL_INIT;
    call.x = x;
    call.y = y;
    check(pooltune_forward(plan, &call));
    int right = 1;
    for (size_t i = 0; i < cells / 4; i++) right &= y[i] == x[(i / half * 2 + 1) * side + i % half * 2 + 1];
    free(x);
    return right;
}

int main(int argc, char **argv) {
    (void)argc;
    pooltune_context_options options = POOLTUNE_CONTEXT_OPTIONS_INIT;
    options.max_target = option(argv, "max_target=", NULL);
    pooltune_context *context = NULL;
    check(pooltune_context_create(&options, &context));
    const char *library = option(argv, "load=", NULL);
    check(library != NULL ? pooltune_context_load(context, library) : pooltune_context_add(context, model_kernels()));

    pooltune_problem problem = POOLTUNE_PROBLEM_INIT;
    problem.dtype = number(argv, "dtype=", "0");
    problem.device = number(argv, "device=", "0");
    problem.passes = number(argv, "passes=", "1");
    problem.rank = 2;
    problem.shape[0] = 1;
    problem.shape[1] = channels;
    for (int axis = 0; axis < 2; axis++) {
        problem.shape[2 + axis] = number(argv, "side=", "112");
        problem.kernel[axis] = 3;
        problem.stride[axis] = 2;
        problem.pad_begin[axis] = problem.pad_end[axis] = 1;
    }
    pooltune_plan *plan = NULL;
    check(pooltune_plan_create(context, &problem, &plan));
    fputs(pooltune_plan_explain(plan), stdout);
    const int runs = problem.dtype == POOLTUNE_DTYPE_F32 && problem.device == POOLTUNE_DEVICE_CPU;
    const int right = !runs || pools_rightly(plan, (size_t)problem.shape[2]);
    if (!right) fputs("a wrong output\n", stderr);
    pooltune_plan_destroy(plan);
    pooltune_context_destroy(context);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}

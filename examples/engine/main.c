/* pooltune inside an inference engine that owns its threads and memory, and accepts only kernels that it tuned. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <pooltune/pooltune.h>

#include "engine_kernels.h"
#include "pool.h"

enum { THREADS = 2, BATCH = 2, CHANNELS = 256, SIDE = 56 };

static void fail(const char *why) {
    fprintf(stderr, "engine: %s\n", why);
    exit(EXIT_FAILURE);
}

static void check(pooltune_status status) {
    if (status != POOLTUNE_OK) fail(pooltune_last_error());
}

/* The layer in model.yaml, if `side` is SIDE. The batch size need not be the one that was tuned. */
static pooltune_problem layer(int64_t side) {
    pooltune_problem problem = POOLTUNE_PROBLEM_INIT;
    problem.op = POOLTUNE_OP_MAX;
    problem.layout = POOLTUNE_CHANNELS_LAST;
    problem.rank = 2;
    problem.shape[0] = BATCH;
    problem.shape[1] = CHANNELS;
    for (int axis = 0; axis < 2; axis++) {
        problem.shape[2 + axis] = side;
        problem.kernel[axis] = 2;
        problem.stride[axis] = 2;
    }
    problem.passes = POOLTUNE_PASS_FORWARD;
    problem.require_tuned = 1;
    return problem;
}

static void verify(const float *x, const float *y) {
    const size_t pitch = (size_t)SIDE * CHANNELS;
    for (size_t row = 0; row < (size_t)BATCH * SIDE; row += 2) {
        for (size_t column = 0; column < SIDE; column += 2) {
            for (size_t channel = 0; channel < CHANNELS; channel++) {
                const float *cell = &x[row * pitch + column * CHANNELS + channel];
                const float best = fmaxf(fmaxf(cell[0], cell[CHANNELS]), fmaxf(cell[pitch], cell[pitch + CHANNELS]));
                if (*y++ != best) fail("an output differs from plain loops");
            }
        }
    }
}

static void infer(const pooltune_plan *plan, struct pool *pool) {
    /* One block holds the input, the output and the workspace, so pooltune allocates nothing while it runs. */
    const size_t inputs = (size_t)BATCH * SIDE * SIDE * CHANNELS;
    const size_t outputs = inputs / 4;
    const size_t workspace_bytes = pooltune_plan_workspace_bytes(plan);
    float *x = calloc(1, (inputs + outputs) * sizeof(float) + workspace_bytes);
    if (x == NULL) fail("out of memory");
    float *y = x + inputs;
    for (size_t i = 0; i < inputs; i++) x[i] = (float)(i * 7919 % 1009) - 504.5F;

    pooltune_call call = POOLTUNE_CALL_INIT;
    call.x = x;
    call.y = y;
    call.workspace = y + outputs;
    call.workspace_bytes = workspace_bytes;
    call.parallel_for = pool_parallel_for;
    call.pool = pool;
    check(pooltune_forward(plan, &call));

    verify(x, y);
    printf("all %zu outputs match plain loops\n", outputs);
    printf("the engine's pool ran %ld tasks, with a workspace of %zu bytes\n", pool_tasks_run(pool), workspace_bytes);
    free(x);
}

int main(void) {
    pooltune_context_options options = POOLTUNE_CONTEXT_OPTIONS_INIT;
    options.threads = THREADS; /* The most tasks that a call may give our pool. */
    pooltune_context *context = NULL;
    check(pooltune_context_create(&options, &context));
    check(pooltune_context_add(context, engine_kernels()));

    const pooltune_problem tuned = layer(SIDE);
    pooltune_plan *plan = NULL;
    check(pooltune_plan_create(context, &tuned, &plan));
    fputs(pooltune_plan_explain(plan), stdout);

    /* With require_tuned, a layer that model.yaml lacks fails while the model loads, instead of running slower. */
    const pooltune_problem untuned = layer(SIDE / 2);
    pooltune_plan *refused = NULL;
    if (pooltune_plan_create(context, &untuned, &refused) != POOLTUNE_NOT_TUNED) fail("expected POOLTUNE_NOT_TUNED");
    printf("another size is refused: %s\n", pooltune_last_error());
    pooltune_context_destroy(context);

    struct pool *pool = pool_create(THREADS);
    if (pool == NULL) fail("out of memory");
    infer(plan, pool);
    pool_destroy(pool);
    pooltune_plan_destroy(plan);
    return EXIT_SUCCESS;
}

/* Stands for the thread pool that an inference engine already has. One thread at a time may give it work. */
#ifndef ENGINE_POOL_H
#define ENGINE_POOL_H

#include <stdint.h>

struct pool;

/* `threads` counts the caller's. Returns null if there is no memory. */
struct pool *pool_create(int threads);
void pool_destroy(struct pool *pool);

/* A pooltune_parallel_for, whose first argument is a struct pool. */
void pool_parallel_for(void *opaque, int32_t count, void (*task)(void *data, int32_t i), void *data);
long pool_tasks_run(const struct pool *pool);

#endif

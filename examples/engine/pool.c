#include "pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t work_arrived, work_done;
    void (*task)(void *data, int32_t i);
    void *data;
    int32_t count, started, finished;
    long tasks_run;
    bool stopping;
    int worker_count;
    pthread_t workers[];
};

/* Call it with the mutex held. */
static void run_waiting_tasks(struct pool *pool) {
    while (pool->started < pool->count) {
        const int32_t i = pool->started++;
        pthread_mutex_unlock(&pool->mutex);
        pool->task(pool->data, i);
        pthread_mutex_lock(&pool->mutex);
        pool->tasks_run++;
        if (++pool->finished == pool->count) pthread_cond_signal(&pool->work_done);
    }
}

static void *work(void *opaque) {
    struct pool *pool = opaque;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        if (pool->started == pool->count) pthread_cond_wait(&pool->work_arrived, &pool->mutex);
        run_waiting_tasks(pool);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

struct pool *pool_create(int threads) {
    struct pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(pthread_t));
    if (pool == NULL) return NULL;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->work_arrived, NULL);
    pthread_cond_init(&pool->work_done, NULL);
    /* The caller runs tasks too, so the pool still works if a thread cannot start. */
    for (int i = 1; i < threads; i++) {
        if (pthread_create(&pool->workers[pool->worker_count], NULL, work, pool) == 0) pool->worker_count++;
    }
    return pool;
}

void pool_destroy(struct pool *pool) {
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_arrived);
    pthread_mutex_unlock(&pool->mutex);
    for (int i = 0; i < pool->worker_count; i++) pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->work_done);
    pthread_cond_destroy(&pool->work_arrived);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}

void pool_parallel_for(void *opaque, int32_t count, void (*task)(void *data, int32_t i), void *data) {
    struct pool *pool = opaque;
    pthread_mutex_lock(&pool->mutex);
    pool->task = task;
    pool->data = data;
    pool->count = count;
    pool->started = pool->finished = 0;
    pthread_cond_broadcast(&pool->work_arrived);
    run_waiting_tasks(pool);
    while (pool->finished < count) pthread_cond_wait(&pool->work_done, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
}

long pool_tasks_run(const struct pool *pool) {
    return pool->tasks_run;
}

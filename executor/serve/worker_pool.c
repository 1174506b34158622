#include "executor/serve/worker_pool.h"
#include "executor/job_metrics.h"
#include "executor/system/await.h"

#include <pthread.h>
#include <stdlib.h>

struct worker_pool {
    const struct executor_context *executor;
    pthread_mutex_t lock;
    pthread_cond_t offered, freed;
    struct task *taken; /* each has a slot, whose thread is about to pick it up */
    size_t free_slots, thread_count;
    bool closing;
    pthread_t threads[];
};

static void *work(void *argument)
{
    struct worker_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (pool->taken || !pool->closing) {
        struct task *task = pool->taken;
        if (!task) {
            pthread_cond_wait(&pool->offered, &pool->lock);
            continue;
        }
        pool->taken = task->next;
        pthread_mutex_unlock(&pool->lock);
        task_carry_out(pool->executor, task);
        pthread_mutex_lock(&pool->lock);
        pool->free_slots++;
        job_metrics.busy_slots--;
        pthread_cond_broadcast(&pool->freed);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool worker_pool_new(const struct executor_context *executor, size_t size, struct worker_pool **out,
                     struct error *err)
{
    struct worker_pool *pool = calloc(1, sizeof *pool + size * sizeof(pthread_t));
    if (!pool)
        return fail(err, ERR_RETRY, "out of memory");
    pool->executor = executor;
    pool->free_slots = size;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->offered, NULL);
    pthread_cond_init(&pool->freed, NULL);
    for (; pool->thread_count < size; pool->thread_count++)
        if (pthread_create(&pool->threads[pool->thread_count], NULL, work, pool) != 0) {
            worker_pool_free(pool);
            return fail(err, ERR_RETRY, "cannot start %zu threads; lower executor.jobs", size);
        }
    *out = pool;
    return true;
}

void worker_pool_free(struct worker_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->offered);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

bool worker_pool_offer(struct worker_pool *pool, struct task *task, int64_t wait_ms)
{
    const struct timespec end = await_deadline(wait_ms);
    pthread_mutex_lock(&pool->lock);
    while (!pool->free_slots && await_condition(&pool->freed, &pool->lock, end))
        continue;
    const bool has_room = pool->free_slots > 0;
    if (has_room && task) {
        pool->free_slots--;
        job_metrics.busy_slots++;
        task->next = pool->taken;
        pool->taken = task;
        pthread_cond_signal(&pool->offered);
    }
    pthread_mutex_unlock(&pool->lock);
    return has_room;
}

#include "executor/serve/worker_pool.h"
#include "executor/job_metrics.h"
#include "executor/system/await.h"

#include <pthread.h>
#include <stdlib.h>

struct worker_pool {
    const struct executor_context *executor_context;
    pthread_mutex_t lock;
    pthread_cond_t offered, freed;
    struct task *taken; /* each has a slot, whose thread is about to pick it up */
    size_t free_slots, thread_count;
    bool closing;
    pthread_t threads[];
};

static void *work(void *argument)
{
    struct worker_pool *worker_pool = argument;
    pthread_mutex_lock(&worker_pool->lock);
    while (worker_pool->taken || !worker_pool->closing) {
        struct task *task = worker_pool->taken;
        if (!task) {
            pthread_cond_wait(&worker_pool->offered, &worker_pool->lock);
            continue;
        }
        worker_pool->taken = task->next;
        pthread_mutex_unlock(&worker_pool->lock);
        task_carry_out(worker_pool->executor_context, task);
        pthread_mutex_lock(&worker_pool->lock);
        worker_pool->free_slots++;
        job_metrics.busy_slots--;
        pthread_cond_broadcast(&worker_pool->freed);
    }
    pthread_mutex_unlock(&worker_pool->lock);
    return NULL;
}

bool worker_pool_new(const struct executor_context *executor_context, size_t size,
                     struct worker_pool **out, struct error *err)
{
    struct worker_pool *worker_pool = calloc(1, sizeof *worker_pool + size * sizeof(pthread_t));
    if (!worker_pool)
        return fail(err, ERR_RETRY, "out of memory");
    worker_pool->executor_context = executor_context;
    worker_pool->free_slots = size;
    pthread_mutex_init(&worker_pool->lock, NULL);
    pthread_cond_init(&worker_pool->offered, NULL);
    pthread_cond_init(&worker_pool->freed, NULL);
    for (; worker_pool->thread_count < size; worker_pool->thread_count++)
        if (pthread_create(&worker_pool->threads[worker_pool->thread_count], NULL, work,
                           worker_pool) != 0) {
            worker_pool_free(worker_pool);
            return fail(err, ERR_RETRY, "cannot start %zu threads; lower executor.jobs", size);
        }
    *out = worker_pool;
    return true;
}

void worker_pool_free(struct worker_pool *worker_pool)
{
    if (!worker_pool)
        return;
    pthread_mutex_lock(&worker_pool->lock);
    worker_pool->closing = true;
    pthread_cond_broadcast(&worker_pool->offered);
    pthread_mutex_unlock(&worker_pool->lock);
    for (size_t i = 0; i < worker_pool->thread_count; i++)
        pthread_join(worker_pool->threads[i], NULL);
    free(worker_pool);
}

bool worker_pool_offer(struct worker_pool *worker_pool, struct task *task, int64_t wait_ms)
{
    const struct timespec end = await_deadline(wait_ms);
    pthread_mutex_lock(&worker_pool->lock);
    while (!worker_pool->free_slots &&
           await_condition(&worker_pool->freed, &worker_pool->lock, end))
        continue;
    const bool has_room = worker_pool->free_slots > 0;
    if (has_room && task) {
        worker_pool->free_slots--;
        job_metrics.busy_slots++;
        task->next = worker_pool->taken;
        worker_pool->taken = task;
        pthread_cond_signal(&worker_pool->offered);
    }
    pthread_mutex_unlock(&worker_pool->lock);
    return has_room;
}

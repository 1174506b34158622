#include "executor/serve/worker_pool.h"
#include "common/clock.h"
#include "common/log.h"
#include "executor/job_metrics.h"

#include <pthread.h>
#include <stdlib.h>

/* While this much waits, a large job is not kept but fetched again when its turn comes. So one
 * agent's large jobs do not stop us from reading on to another's. */
#define LARGE_JOBS_BYTES (32 * MIB)
#define SMALL_JOB_BYTES (4 * KIB)
#define WAITING_BYTES (256 * MIB)

struct worker_pool {
    pthread_mutex_t lock;
    pthread_cond_t added;
    struct turn_queue queue; /* a task is taken for as long as it has a slot */
    LIST_HEAD(, task) waiting;
    size_t waiting_bytes;
    size_t shared_slots; /* all but the reserved one */
    int64_t busy_since;  /* when the last of them was taken */
    bool closing;
    size_t thread_count;
    pthread_t threads[];
};

static void stop_waiting(struct worker_pool *pool, struct task *task)
{
    LIST_REMOVE(task, link);
    pool->waiting_bytes -= task_size(task);
    job_metrics.waiting_jobs--;
}

static struct task *take_next(struct worker_pool *pool)
{
    const bool is_reserved = pool->queue.taken >= pool->shared_slots;
    struct task *task = turn_queue_take_idlest(&pool->queue, is_reserved ? 0 : SIZE_MAX);
    if (!task)
        return NULL;
    stop_waiting(pool, task);
    job_metrics.busy_slots++;
    if (pool->queue.taken == pool->shared_slots)
        pool->busy_since = clock_monotonic_ms();
    return task;
}

static void *work(void *argument)
{
    struct worker_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct task *task = take_next(pool);
        if (!task) {
            pthread_cond_wait(&pool->added, &pool->lock);
            continue;
        }
        const bool has_backlog =
            turn_queue_cost(&pool->queue, str_from(task->agent)) / TURN_COST > pool->thread_count;
        pthread_mutex_unlock(&pool->lock);
        task_carry_out(task, has_backlog);
        pthread_mutex_lock(&pool->lock);
        turn_queue_send_back(&pool->queue, &task->turn);
        turn_queue_release(&pool->queue, &task->turn);
        job_metrics.busy_slots--;
        task_free(task);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool worker_pool_new(size_t size, struct worker_pool **out, struct error *err)
{
    struct worker_pool *pool = calloc(1, sizeof *pool + size * sizeof(pthread_t));
    if (!pool)
        return fail(err, ERR_RETRY, "out of memory");
    pool->shared_slots = size < 3 ? size : size - 1;
    turn_queue_init(&pool->queue, SIZE_MAX);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->added, NULL);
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
    pthread_cond_broadcast(&pool->added);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

void worker_pool_add(struct worker_pool *pool, struct task *task)
{
    struct error err = {0};
    task->turn = (struct turn){task, .cost = TURN_COST};
    pthread_mutex_lock(&pool->lock);
    if (task->len > SMALL_JOB_BYTES && pool->waiting_bytes > LARGE_JOBS_BYTES)
        task_drop_text(task);
    const bool is_added = turn_queue_add(&pool->queue, str_from(task->agent), &task->turn, &err);
    if (is_added) {
        LIST_INSERT_HEAD(&pool->waiting, task, link);
        pool->waiting_bytes += task_size(task);
        job_metrics.waiting_jobs++;
    }
    pthread_mutex_unlock(&pool->lock);
    if (is_added) {
        pthread_cond_signal(&pool->added);
        return;
    }
    log_error("%s", err.text);
    offset_tracker_give_back(task->source->offsets, &task->place);
    task_free(task);
}

void worker_pool_withdraw(struct worker_pool *pool, const struct job_source *source,
                          const struct position *from,
                          void (*close)(struct offset_tracker *, struct open_job *))
{
    pthread_mutex_lock(&pool->lock);
    for (struct task *task = LIST_FIRST(&pool->waiting), *next; task; task = next) {
        next = LIST_NEXT(task, link);
        const struct position at = task->place.position;
        if (task->source != source ||
            (from && (at.partition != from->partition || at.offset < from->offset)))
            continue;
        stop_waiting(pool, task);
        turn_queue_release(&pool->queue, &task->turn);
        close(source->offsets, &task->place);
        task_free(task);
    }
    pthread_mutex_unlock(&pool->lock);
}

bool worker_pool_has_room(struct worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    const bool has_room = pool->waiting_bytes < WAITING_BYTES;
    pthread_mutex_unlock(&pool->lock);
    return has_room;
}

int64_t worker_pool_busy_ms(struct worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    const int64_t busy_ms =
        pool->queue.taken < pool->shared_slots ? 0 : clock_monotonic_ms() - pool->busy_since + 1;
    pthread_mutex_unlock(&pool->lock);
    return busy_ms;
}

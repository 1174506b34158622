#include "executor/loop/crew.h"
#include "executor/meters.h"
#include "executor/system/await.h"

#include <pthread.h>
#include <stdlib.h>

struct crew {
    const struct station *station;
    pthread_mutex_t lock;
    pthread_cond_t offered, freed;
    struct task *taken; /* each has a slot, whose thread is about to pick it up */
    size_t free_slots, thread_count;
    bool closing;
    pthread_t threads[];
};

static void *work(void *argument)
{
    struct crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    while (crew->taken || !crew->closing) {
        struct task *task = crew->taken;
        if (!task) {
            pthread_cond_wait(&crew->offered, &crew->lock);
            continue;
        }
        crew->taken = task->next;
        pthread_mutex_unlock(&crew->lock);
        task_carry_out(crew->station, task);
        pthread_mutex_lock(&crew->lock);
        crew->free_slots++;
        meters.busy_slots--;
        pthread_cond_broadcast(&crew->freed);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

bool crew_new(const struct station *station, size_t size, struct crew **out, struct error *err)
{
    struct crew *crew = calloc(1, sizeof *crew + size * sizeof(pthread_t));
    if (!crew)
        return fail(err, ERR_RETRY, "out of memory");
    crew->station = station;
    crew->free_slots = size;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->offered, NULL);
    pthread_cond_init(&crew->freed, NULL);
    for (; crew->thread_count < size; crew->thread_count++)
        if (pthread_create(&crew->threads[crew->thread_count], NULL, work, crew) != 0) {
            crew_free(crew);
            return fail(err, ERR_RETRY, "cannot start %zu threads; lower executor.jobs", size);
        }
    *out = crew;
    return true;
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->closing = true;
    pthread_cond_broadcast(&crew->offered);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    free(crew);
}

bool crew_offer(struct crew *crew, struct task *task, int64_t wait_ms)
{
    const struct timespec end = await_deadline(wait_ms);
    pthread_mutex_lock(&crew->lock);
    while (!crew->free_slots && await_condition(&crew->freed, &crew->lock, end))
        continue;
    const bool has_room = crew->free_slots > 0;
    if (has_room && task) {
        crew->free_slots--;
        meters.busy_slots++;
        task->next = crew->taken;
        crew->taken = task;
        pthread_cond_signal(&crew->offered);
    }
    pthread_mutex_unlock(&crew->lock);
    return has_room;
}

#include "executor/sandbox/microvm/vm_pool.h"

#include "executor/job_metrics.h"
#include "executor/system/thread.h"

#include <stdlib.h>
#include <sys/queue.h>

struct slot {
    STAILQ_ENTRY(slot) link;
    struct vm_pool *vm_pool;
    struct machine *machine; /* it may still be booting. NULL if it could not be started */
    bool has_thread;         /* which owns the machine until it is joined */
    pthread_t thread;
};

struct vm_pool {
    const struct machine_maker *maker;
    int64_t memory;
    pthread_mutex_t lock;
    STAILQ_HEAD(, slot) waiting; /* oldest first */
    struct slot slots[];
};

static void put_slot(struct slot *slot)
{
    struct vm_pool *vm_pool = slot->vm_pool;
    pthread_mutex_lock(&vm_pool->lock);
    STAILQ_INSERT_TAIL(&vm_pool->waiting, slot, link);
    pthread_mutex_unlock(&vm_pool->lock);
}

static struct slot *take_slot(struct vm_pool *vm_pool)
{
    pthread_mutex_lock(&vm_pool->lock);
    struct slot *slot = STAILQ_FIRST(&vm_pool->waiting);
    if (slot)
        STAILQ_REMOVE_HEAD(&vm_pool->waiting, link);
    pthread_mutex_unlock(&vm_pool->lock);
    return slot;
}

static bool fill(struct slot *slot, struct error *err)
{
    const struct vm_pool *vm_pool = slot->vm_pool;
    if (!vm_pool->maker->boot(vm_pool->maker, vm_pool->memory, &slot->machine, err))
        return false;
    job_metrics.spares++;
    return true;
}

static struct machine *empty(struct slot *slot)
{
    if (slot->has_thread)
        pthread_join(slot->thread, NULL);
    slot->has_thread = false;
    job_metrics.spares -= slot->machine != NULL;
    return TAKE(slot->machine);
}

static void *renew(void *argument)
{
    struct slot *slot = argument;
    struct error ignored; /* the next job boots its own then, and reports what goes wrong */
    machine_free(TAKE(slot->machine));
    fill(slot, &ignored);
    return NULL;
}

DEFINE_CLEANUP(struct vm_pool *, vm_pool_free)

bool vm_pool_new(const struct machine_maker *maker, size_t size, int64_t memory,
                 struct vm_pool **out, struct error *err)
{
    CLEANUP(vm_pool_freep)
    struct vm_pool *vm_pool = malloc(sizeof *vm_pool + size * sizeof(struct slot));
    if (!vm_pool)
        return fail(err, ERR_RETRY, "no memory for virtual machines");
    *vm_pool = (struct vm_pool){maker, memory, PTHREAD_MUTEX_INITIALIZER,
                                STAILQ_HEAD_INITIALIZER(vm_pool->waiting)};
    /* The first alone: it is ready sooner, and the others would fail as it does. */
    for (struct slot *slot = vm_pool->slots; slot < vm_pool->slots + size; slot++) {
        *slot = (struct slot){.vm_pool = vm_pool};
        put_slot(slot);
        if (!fill(slot, err) || !machine_await(vm_pool->slots[0].machine, err))
            return false;
    }
    *out = TAKE(vm_pool);
    return true;
}

void vm_pool_free(struct vm_pool *vm_pool)
{
    for (struct slot *slot; vm_pool && (slot = take_slot(vm_pool));)
        machine_free(empty(slot));
    free(vm_pool);
}

bool vm_pool_take(struct vm_pool *vm_pool, int64_t memory, struct slot **slot,
                  struct machine **machine, struct error *err)
{
    *slot = memory <= vm_pool->memory ? take_slot(vm_pool) : NULL;
    *machine = *slot ? empty(*slot) : NULL;
    if (*machine && machine_await(*machine, err))
        return true;
    machine_free(TAKE(*machine));
    return vm_pool->maker->boot(vm_pool->maker, memory, machine, err) &&
           machine_await(*machine, err);
}

void vm_pool_retire(struct slot *slot, struct machine *machine)
{
    if (!slot) {
        machine_free(machine);
        return;
    }
    slot->machine = machine;
    struct error ignored;
    slot->has_thread = thread_start(&slot->thread, renew, slot, "for a machine", &ignored);
    if (!slot->has_thread)
        renew(slot);
    put_slot(slot);
}

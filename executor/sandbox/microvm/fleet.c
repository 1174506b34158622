#include "executor/sandbox/microvm/fleet.h"

#include "executor/meters.h"
#include "executor/system/thread.h"

#include <stdlib.h>
#include <sys/queue.h>

struct berth {
    STAILQ_ENTRY(berth) link;
    struct fleet *fleet;
    struct machine *machine; /* it may still be booting. NULL if it could not be started */
    bool has_thread;         /* which owns the machine until it is joined */
    pthread_t thread;
};

struct fleet {
    const struct machine_maker *maker;
    int64_t memory;
    pthread_mutex_t lock;
    STAILQ_HEAD(, berth) waiting; /* oldest first */
    struct berth berths[];
};

static void put_berth(struct berth *berth)
{
    struct fleet *fleet = berth->fleet;
    pthread_mutex_lock(&fleet->lock);
    STAILQ_INSERT_TAIL(&fleet->waiting, berth, link);
    pthread_mutex_unlock(&fleet->lock);
}

static struct berth *take_berth(struct fleet *fleet)
{
    pthread_mutex_lock(&fleet->lock);
    struct berth *berth = STAILQ_FIRST(&fleet->waiting);
    if (berth)
        STAILQ_REMOVE_HEAD(&fleet->waiting, link);
    pthread_mutex_unlock(&fleet->lock);
    return berth;
}

static bool fill(struct berth *berth, struct error *err)
{
    const struct fleet *fleet = berth->fleet;
    if (!fleet->maker->boot(fleet->maker, fleet->memory, &berth->machine, err))
        return false;
    meters.spares++;
    return true;
}

static struct machine *empty(struct berth *berth)
{
    if (berth->has_thread)
        pthread_join(berth->thread, NULL);
    berth->has_thread = false;
    meters.spares -= berth->machine != NULL;
    return TAKE(berth->machine);
}

static void *renew(void *argument)
{
    struct berth *berth = argument;
    struct error ignored; /* the next job boots its own then, and reports what goes wrong */
    machine_free(TAKE(berth->machine));
    fill(berth, &ignored);
    return NULL;
}

DEFINE_CLEANUP(struct fleet *, fleet_free)

bool fleet_new(const struct machine_maker *maker, size_t size, int64_t memory, struct fleet **out,
               struct error *err)
{
    CLEANUP(fleet_freep) struct fleet *fleet = malloc(sizeof *fleet + size * sizeof(struct berth));
    if (!fleet)
        return fail(err, ERR_RETRY, "no memory for virtual machines");
    *fleet = (struct fleet){maker, memory, PTHREAD_MUTEX_INITIALIZER,
                            STAILQ_HEAD_INITIALIZER(fleet->waiting)};
    /* The first alone: it is ready sooner, and the others would fail as it does. */
    for (struct berth *berth = fleet->berths; berth < fleet->berths + size; berth++) {
        *berth = (struct berth){.fleet = fleet};
        put_berth(berth);
        if (!fill(berth, err) || !machine_await(fleet->berths[0].machine, err))
            return false;
    }
    *out = TAKE(fleet);
    return true;
}

void fleet_free(struct fleet *fleet)
{
    for (struct berth *berth; fleet && (berth = take_berth(fleet));)
        machine_free(empty(berth));
    free(fleet);
}

bool fleet_take(struct fleet *fleet, int64_t memory, struct berth **berth, struct machine **machine,
                struct error *err)
{
    *berth = memory <= fleet->memory ? take_berth(fleet) : NULL;
    *machine = *berth ? empty(*berth) : NULL;
    if (*machine && machine_await(*machine, err))
        return true;
    machine_free(TAKE(*machine));
    return fleet->maker->boot(fleet->maker, memory, machine, err) && machine_await(*machine, err);
}

void fleet_retire(struct berth *berth, struct machine *machine)
{
    if (!berth) {
        machine_free(machine);
        return;
    }
    berth->machine = machine;
    struct error ignored;
    berth->has_thread = thread_start(&berth->thread, renew, berth, "for a machine", &ignored);
    if (!berth->has_thread)
        renew(berth);
    put_berth(berth);
}

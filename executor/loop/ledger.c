#include "executor/loop/ledger.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

struct partition {
    int32_t number;
    int64_t next;    /* after the last message read */
    int64_t yielded; /* by ledger_next_move() */
};

struct ledger {
    pthread_mutex_t lock;
    struct partition *partitions;
    struct position *open;
    size_t partition_count, open_count;
    bool owes;
};

bool ledger_new(struct ledger **out, struct error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&(*out)->lock, NULL);
    return true;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    free(ledger->partitions);
    free(ledger->open);
    free(ledger);
}

static struct ledger *lock(struct ledger *ledger)
{
    pthread_mutex_lock(&ledger->lock);
    return ledger;
}

static void unlock(struct ledger **ledger)
{
    pthread_mutex_unlock(&(*ledger)->lock);
}

#define LOCKED(ledger) CLEANUP(unlock) __attribute__((unused)) struct ledger *locked_ = lock(ledger)

static struct partition *find_partition(struct ledger *ledger, int32_t number)
{
    for (size_t i = 0; i < ledger->partition_count; i++)
        if (ledger->partitions[i].number == number)
            return &ledger->partitions[i];
    struct partition *grown =
        reallocarray(ledger->partitions, ledger->partition_count + 1, sizeof *grown);
    if (!grown)
        return NULL;
    ledger->partitions = grown;
    grown[ledger->partition_count] = (struct partition){.number = number, .yielded = -1};
    return &grown[ledger->partition_count++];
}

bool ledger_open(struct ledger *ledger, struct position job, struct error *err)
{
    LOCKED(ledger);
    struct position *grown = reallocarray(ledger->open, ledger->open_count + 1, sizeof *grown);
    ledger->open = grown ?: ledger->open;
    struct partition *partition = grown ? find_partition(ledger, job.partition) : NULL;
    if (!partition) {
        ledger->owes = true;
        return fail(err, ERR_RETRY, "out of memory");
    }
    partition->next = job.offset + 1; /* it goes back when a rebalance makes us read again */
    grown[ledger->open_count++] = job;
    return true;
}

static void close_job(struct ledger *ledger, struct position job)
{
    size_t i = 0;
    while (i < ledger->open_count &&
           (ledger->open[i].partition != job.partition || ledger->open[i].offset != job.offset))
        i++;
    REQUIRE(i < ledger->open_count);
    ledger->open[i] = ledger->open[--ledger->open_count];
}

void ledger_settle(struct ledger *ledger, struct position job)
{
    LOCKED(ledger);
    close_job(ledger, job);
}

void ledger_give_back(struct ledger *ledger, struct position job)
{
    LOCKED(ledger);
    close_job(ledger, job);
    ledger->owes = true;
}

bool ledger_owes(struct ledger *ledger)
{
    LOCKED(ledger);
    return ledger->owes;
}

void ledger_restart(struct ledger *ledger)
{
    LOCKED(ledger);
    ledger->partition_count = 0;
    ledger->owes = false;
}

bool ledger_next_move(struct ledger *ledger, struct position *out)
{
    LOCKED(ledger);
    for (size_t i = 0; !ledger->owes && i < ledger->partition_count; i++) {
        struct partition *partition = &ledger->partitions[i];
        int64_t resume = partition->next;
        for (size_t j = 0; j < ledger->open_count; j++)
            if (ledger->open[j].partition == partition->number)
                resume = MIN(resume, ledger->open[j].offset);
        if (resume != partition->yielded) {
            partition->yielded = resume;
            *out = (struct position){partition->number, resume};
            return true;
        }
    }
    return false;
}

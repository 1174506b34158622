#include "warden/service/lapses.h"
#include "common/clock.h"
#include "common/kafka_ends.h"
#include "common/program.h"
#include "warden/dispatch/outcomes.h"
#include "warden/dispatch/queue.h"
#include "warden/service/trouble.h"

#include <sys/param.h>

enum { BATCH_ROWS = 50, PAUSE_MS = 250, ASK_MS = 3000 };

/* While we or the database were away nobody could renew a lease. So after a start or an outage,
 * executors get a whole lease before we call them lost. */
struct watch {
    int64_t lease_ms, sound_since, last_round;
};

/* An outage need not bring an error: whatever hangs, or is paused, just makes a round late. */
static bool leases_may_lapse(struct watch *watch)
{
    const int64_t now = clock_steady();
    if (now - watch->last_round > MAX(watch->lease_ms / 3, SECOND_MS))
        watch->sound_since = now;
    watch->last_round = now;
    return now - watch->sound_since > watch->lease_ms;
}

/* How far the outcomes have been read. Times are the database's. */
struct horizon {
    rd_kafka_t *onlooker;                  /* made when a lease first ends */
    rd_kafka_topic_partition_list_t *ends; /* of the topic, after `ends_at` */
    int64_t ends_at;
    int64_t read_until; /* whatever Kafka held at this time has been read */
};

static void forget_ends(struct horizon *horizon)
{
    if (horizon->ends)
        rd_kafka_topic_partition_list_destroy(TAKE(horizon->ends));
}

static void release_horizon(struct horizon *horizon)
{
    forget_ends(horizon);
    kafka_consumer_free(horizon->onlooker);
}

static bool move_horizon(const struct config *config, struct horizon *horizon, int64_t now,
                         struct error *err)
{
    if (!horizon->onlooker &&
        !kafka_consumer_new(config, kafka_name(config, outcomes_feed.group, STR("")).text,
                            &horizon->onlooker, err))
        return false;
    if (!horizon->ends) {
        horizon->ends_at = now;
        if (!kafka_find_ends(horizon->onlooker, kafka_name(config, "outcomes", STR("")).text,
                             ASK_MS, &horizon->ends, err))
            return false;
    }
    int64_t unread = 0;
    if (!kafka_count_unread(horizon->onlooker, horizon->ends, ASK_MS, &unread, err))
        return false;
    if (unread == 0) {
        horizon->read_until = horizon->ends_at;
        forget_ends(horizon);
    }
    return true;
}

struct round {
    int64_t now;
    bool any_ended, more;
};

static bool give_up_jobs(const struct service *service, struct watch *watch, int64_t read_until,
                         struct round *round, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(service->store, &txn, err) ||
        !requests_any_lease_ended(&txn, &round->any_ended, err))
        return false;
    round->now = txn.now;
    if (!leases_may_lapse(watch) || !round->any_ended)
        return true;

    const int64_t until = MAX(read_until, txn.now - config_number(service->config, "job_deadline"));
    struct request_rows due = {0};
    if (!requests_lock_lapsed(&txn, until, BATCH_ROWS, &due, err))
        return false;
    for (struct request_row *row = due.items; row < due.items + due.count; row++)
        if (!queue_time_out(service, &txn, row, err) || !requests_update(&txn, row, err))
            return false;
    round->more = due.count == BATCH_ROWS;
    return txn_commit(&txn, err);
}

bool lapses_run(const struct service *service, struct error *err)
{
    struct watch watch = {config_number(service->config, "lease"), clock_steady(), clock_steady()};
    CLEANUP(release_horizon) struct horizon horizon = {0};
    struct trouble trouble = {.task = "leases"};
    for (struct round round = {0}; program_pause(round.more ? 0 : PAUSE_MS);) {
        round = (struct round){0};
        if (horizon.onlooker)
            REQUIRE(!kafka_poll(horizon.onlooker, 0)); /* it only has errors to tell */
        if (!give_up_jobs(service, &watch, horizon.read_until, &round, err)) {
            trouble_wait(&trouble, err);
            watch.sound_since = clock_steady();
        } else if (round.any_ended && !move_horizon(service->config, &horizon, round.now, err)) {
            trouble_wait(&trouble, err);
            watch.last_round += trouble.pause_ms; /* a round that we delay ourselves is not late */
        } else {
            trouble_over(&trouble);
        }
        if (!round.any_ended)
            forget_ends(&horizon);
    }
    return true;
}

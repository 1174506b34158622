#include "warden/service/lapses.h"
#include "common/clock.h"
#include "common/kafka_ends.h"
#include "common/program.h"
#include "warden/dispatch/outcomes.h"
#include "warden/dispatch/queue.h"
#include "warden/service/sweep.h"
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
    struct watch watch;
    int64_t read_until, now;
    bool any_ended;
};

static bool choose_lapsed(const struct sweep *sweep, struct txn *txn, struct request_choice choice,
                          struct request_rows *out, struct error *err)
{
    struct round *round = sweep->context;
    if (!requests_any_lease_ended(txn, &round->any_ended, err))
        return false;
    round->now = txn->now;
    const int64_t until =
        MAX(round->read_until, txn->now - config_number(sweep->service->config, "job_deadline"));
    return !leases_may_lapse(&round->watch) || !round->any_ended ||
           requests_lock_lapsed(txn, until, choice, out, err);
}

static bool lapse(const struct sweep *sweep, struct txn *txn, struct request_row *row,
                  struct error *err)
{
    return queue_time_out(sweep->service, txn, row, err) && requests_update(txn, row, err);
}

bool lapses_run(const struct service *service, struct error *err)
{
    struct round round = {
        .watch = {config_number(service->config, "lease"), clock_steady(), clock_steady()}};
    CLEANUP(sweep_release)
    struct sweep sweep = {service, &round, BATCH_ROWS, .choose = choose_lapsed, .step = lapse};
    CLEANUP(release_horizon) struct horizon horizon = {0};
    struct trouble trouble = {.task = "leases"};
    for (bool more = false; program_pause(more ? 0 : PAUSE_MS);) {
        round.any_ended = false;
        round.read_until = horizon.read_until;
        if (horizon.onlooker)
            REQUIRE(!kafka_poll(horizon.onlooker, 0)); /* it only has errors to tell */
        if (!sweep_once(&sweep, &more, err)) {
            trouble_wait(&trouble, err);
            round.watch.sound_since = clock_steady();
        } else if (round.any_ended && !move_horizon(service->config, &horizon, round.now, err)) {
            trouble_wait(&trouble, err);
            /* A round that we delay ourselves is not late. */
            round.watch.last_round += trouble.pause_ms;
        } else {
            trouble_over(&trouble);
        }
        if (!round.any_ended)
            forget_ends(&horizon);
    }
    return true;
}

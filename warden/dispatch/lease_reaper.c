#include "warden/dispatch/lease_reaper.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"
#include "common/program.h"
#include "warden/dispatch/outcomes.h"
#include "warden/request/job_queue.h"
#include "warden/request/sweep.h"
#include "warden/runtime/backoff.h"

#include <sys/param.h>

enum { BATCH_ROWS = 50, PAUSE_MS = 250, ASK_MS = 3000 };

/* While we or the database were away nobody could renew a lease. So after a start or an outage,
 * executors get a whole lease before we call them lost. */
struct grace_period {
    int64_t lease_ms, sound_since, last_round;
};

/* An outage need not bring an error: whatever hangs, or is paused, just makes a round late. */
static bool leases_may_expire(struct grace_period *grace)
{
    const int64_t now = clock_monotonic_ms();
    if (now - grace->last_round > MAX(grace->lease_ms / 3, SECOND_MS))
        grace->sound_since = now;
    grace->last_round = now;
    return now - grace->sound_since > grace->lease_ms;
}

/* How far the outcomes have been read. Times are the database's. */
struct outcome_watermark {
    rd_kafka_t *lag_client;                /* made when a lease first ends */
    rd_kafka_topic_partition_list_t *ends; /* of the topic, after `ends_at` */
    int64_t ends_at;
    int64_t read_until; /* whatever Kafka held at this time has been read */
};

static void forget_ends(struct outcome_watermark *watermark)
{
    if (watermark->ends)
        rd_kafka_topic_partition_list_destroy(TAKE(watermark->ends));
}

static void release_watermark(struct outcome_watermark *watermark)
{
    forget_ends(watermark);
    kafka_consumer_free(watermark->lag_client);
}

static bool move_watermark(const struct config *config, struct outcome_watermark *watermark,
                           int64_t now, struct error *err)
{
    if (!watermark->lag_client &&
        !kafka_consumer_new(config, kafka_name(config, outcomes_consumer.group, STR("")).text,
                            &watermark->lag_client, err))
        return false;
    if (!watermark->ends) {
        watermark->ends_at = now;
        if (!kafka_find_ends(watermark->lag_client, kafka_name(config, "outcomes", STR("")).text,
                             ASK_MS, &watermark->ends, err))
            return false;
    }
    int64_t unread = 0;
    if (!kafka_count_unread(watermark->lag_client, watermark->ends, ASK_MS, &unread, err))
        return false;
    if (unread == 0) {
        watermark->read_until = watermark->ends_at;
        forget_ends(watermark);
    }
    return true;
}

struct round {
    struct grace_period grace;
    int64_t read_until, now;
    bool any_ended;
};

static bool choose_expired(const struct sweep *sweep, struct txn *txn, struct request_choice choice,
                           struct request_rows *out, struct error *err)
{
    struct round *round = sweep->context;
    if (!requests_any_lease_ended(txn, &round->any_ended, err))
        return false;
    round->now = txn->now;
    const int64_t until =
        MAX(round->read_until, txn->now - config_number(sweep->service->config, "job_deadline"));
    return !leases_may_expire(&round->grace) || !round->any_ended ||
           requests_lock_lease_ended(txn, until, choice, out, err);
}

static bool expire(const struct sweep *sweep, struct txn *txn, struct request_row *row,
                   struct error *err)
{
    return job_queue_time_out(sweep->service, txn, row, err);
}

bool lease_reaper_run(const struct service *service, struct error *err)
{
    struct round round = {.grace = {config_number(service->config, "lease"), clock_monotonic_ms(),
                                    clock_monotonic_ms()}};
    CLEANUP(sweep_release)
    struct sweep sweep = {service, &round, BATCH_ROWS, .choose = choose_expired, .step = expire};
    CLEANUP(release_watermark) struct outcome_watermark watermark = {0};
    struct backoff backoff = {.task = "leases"};
    for (bool more = false; program_pause(more ? 0 : PAUSE_MS);) {
        round.any_ended = false;
        round.read_until = watermark.read_until;
        if (watermark.lag_client)
            REQUIRE(!kafka_poll(watermark.lag_client, 0)); /* it only has errors to tell */
        if (!sweep_once(&sweep, &more, err)) {
            backoff_wait(&backoff, err);
            round.grace.sound_since = clock_monotonic_ms();
        } else if (round.any_ended &&
                   !move_watermark(service->config, &watermark, round.now, err)) {
            backoff_wait(&backoff, err);
            /* A round that we delay ourselves is not late. */
            round.grace.last_round += backoff.pause_ms;
        } else {
            backoff_over(&backoff);
        }
        if (!round.any_ended)
            forget_ends(&watermark);
    }
    return true;
}

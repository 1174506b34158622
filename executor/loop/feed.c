#include "executor/loop/feed.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "common/supervisor.h"

#include <sys/param.h>

enum {
    POLL_MS = 100,
    OFFER_MS = 250, /* before pausing, which throws away what was fetched ahead */
    FULL_MS = 5000, /* before leaving the group */
    FIRST_ABSENCE_MS = 2000,
    LAST_ABSENCE_MS = 30000,
};

/* One stay in the group. */
struct stay {
    const struct feed *feed;
    struct kafka_name topic;
    rd_kafka_t *consumer;
    rd_kafka_topic_partition_list_t *paused;
    struct task *waiting; /* for a slot: one, and one more for each rebalance meanwhile */
    int64_t waiting_since;
};

static void store_offsets(const struct stay *stay)
{
    for (struct position move; ledger_next_move(stay->feed->ledger, &move);) {
        CLEANUP(rd_kafka_topic_partition_list_destroyp)
        rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, stay->topic.text, move.partition)->offset =
            move.offset;
        /* It fails for a partition that has gone to another, who then claims in vain. */
        rd_kafka_offsets_store(stay->consumer, list);
    }
}

/* A pause outlasts a rebalance, so remember every partition that was ever given one. */
static void pause_reading(struct stay *stay)
{
    CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *ours = NULL;
    if (rd_kafka_assignment(stay->consumer, &ours))
        return;
    rd_kafka_pause_partitions(stay->consumer, ours);
    stay->paused = stay->paused ?: rd_kafka_topic_partition_list_new(ours->cnt);
    for (int i = 0; i < ours->cnt; i++) {
        const int32_t partition = ours->elems[i].partition;
        if (!rd_kafka_topic_partition_list_find(stay->paused, stay->topic.text, partition))
            rd_kafka_topic_partition_list_add(stay->paused, stay->topic.text, partition);
    }
}

static void resume_reading(struct stay *stay)
{
    if (!stay->paused)
        return;
    rd_kafka_resume_partitions(stay->consumer, stay->paused);
    rd_kafka_topic_partition_list_destroy(TAKE(stay->paused));
}

/* True if there was a message, job or not. */
static bool read_one(struct stay *stay, int wait_ms)
{
    const struct feed *feed = stay->feed;
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *message = kafka_poll(stay->consumer, wait_ms);
    if (!message)
        return false;
    if (!stay->waiting)
        stay->waiting_since = clock_steady();
    struct task **last = &stay->waiting;
    while (*last)
        last = &(*last)->next;
    *last = task_read(feed->station, feed->pool, feed->ledger, message);
    return true;
}

/* False if the oldest job has waited for a slot too long. */
static bool offer_one(struct stay *stay)
{
    struct task *next = stay->waiting->next;
    if (crew_offer(stay->feed->crew, stay->waiting, OFFER_MS)) {
        stay->waiting = next;
        stay->waiting_since = clock_steady();
        return true;
    }
    /* Polling goes on, so that rebalances do. They can bring partitions that are not paused. */
    if (!stay->paused || read_one(stay, 0))
        pause_reading(stay);
    return clock_steady() - stay->waiting_since < FULL_MS;
}

static void leave(struct stay *stay)
{
    if (stay->consumer)
        store_offsets(stay);
    while (stay->waiting) {
        struct task *task = stay->waiting;
        stay->waiting = task->next;
        task_give_back(task);
    }
    rd_kafka_topic_partition_list_destroyp(&stay->paused);
    kafka_consumer_freep(&stay->consumer);
}

/* Takes jobs until there is a reason to leave. *refused tells whether a job was given back. */
static bool stay_in_group(const struct feed *feed, bool *refused, struct error *err)
{
    const struct config *config = feed->station->config;
    CLEANUP(leave) struct stay stay = {feed, .topic = kafka_name(config, "jobs", feed->pool)};
    const struct kafka_name group = kafka_name(config, "executors", feed->pool);
    const struct str topic = str_from(stay.topic.text);
    ledger_restart(feed->ledger);
    if (!kafka_consumer_new(config, group.text, &stay.consumer, err) ||
        !kafka_subscribe(stay.consumer, (struct str_list){&topic, 1}, err))
        return false;

    while (!supervisor_draining() && !(*refused = ledger_owes(feed->ledger))) {
        store_offsets(&stay);
        if (!stay.waiting) {
            resume_reading(&stay);
            read_one(&stay, POLL_MS);
        } else if (!offer_one(&stay)) {
            log_info("pool %.*s: every slot is busy; leaving its jobs to others until one is free",
                     STR_ARG(feed->pool));
            break;
        }
    }
    return true;
}

bool feed_run(const struct feed *feed, struct error *err)
{
    int64_t absence = FIRST_ABSENCE_MS;
    while (!supervisor_draining()) {
        if (!crew_offer(feed->crew, NULL, OFFER_MS))
            continue;
        const int64_t joined_at = clock_steady();
        bool refused = false;
        if (!stay_in_group(feed, &refused, err))
            return false;
        if (clock_steady() - joined_at > LAST_ABSENCE_MS)
            absence = FIRST_ABSENCE_MS;
        if (refused && !supervisor_draining()) {
            log_warning("pool %.*s: leaving its jobs to others for %s", STR_ARG(feed->pool),
                        clock_format_span(absence).text);
            program_pause(absence);
            absence = MIN(2 * absence, LAST_ABSENCE_MS);
        }
    }
    return true;
}

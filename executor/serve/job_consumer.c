#include "executor/serve/job_consumer.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/program.h"

#include <sys/param.h>

enum {
    POLL_MS = 100,
    OFFER_MS = 250, /* before pausing, which throws away what was fetched ahead */
    FULL_MS = 5000, /* before leaving the group */
    FIRST_ABSENCE_MS = 2000,
    LAST_ABSENCE_MS = 30000,
};

/* One stay in the group. */
struct group_session {
    const struct job_consumer *feed;
    struct kafka_name topic;
    rd_kafka_t *consumer;
    rd_kafka_topic_partition_list_t *paused;
    struct task *waiting; /* for a slot: one, and one more for each rebalance meanwhile */
    int64_t waiting_since;
};

static void store_offsets(const struct group_session *group_session)
{
    for (struct position move;
         offset_tracker_next_move(group_session->feed->offset_tracker, &move);) {
        CLEANUP(rd_kafka_topic_partition_list_destroyp)
        rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, group_session->topic.text, move.partition)->offset =
            move.offset;
        /* It fails for a partition that has gone to another, who then claims in vain. */
        rd_kafka_offsets_store(group_session->consumer, list);
    }
}

/* A pause outlasts a rebalance, so remember every partition that was ever given one. */
static void pause_reading(struct group_session *group_session)
{
    CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *ours = NULL;
    if (rd_kafka_assignment(group_session->consumer, &ours))
        return;
    rd_kafka_pause_partitions(group_session->consumer, ours);
    group_session->paused = group_session->paused ?: rd_kafka_topic_partition_list_new(ours->cnt);
    for (int i = 0; i < ours->cnt; i++) {
        const int32_t partition = ours->elems[i].partition;
        if (!rd_kafka_topic_partition_list_find(group_session->paused, group_session->topic.text,
                                                partition))
            rd_kafka_topic_partition_list_add(group_session->paused, group_session->topic.text,
                                              partition);
    }
}

static void resume_reading(struct group_session *group_session)
{
    if (!group_session->paused)
        return;
    rd_kafka_resume_partitions(group_session->consumer, group_session->paused);
    rd_kafka_topic_partition_list_destroy(TAKE(group_session->paused));
}

/* True if there was a message, job or not. */
static bool read_one(struct group_session *group_session, int wait_ms)
{
    const struct job_consumer *feed = group_session->feed;
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *message = kafka_poll(group_session->consumer, wait_ms);
    if (!message)
        return false;
    if (!group_session->waiting)
        group_session->waiting_since = clock_monotonic_ms();
    struct task **last = &group_session->waiting;
    while (*last)
        last = &(*last)->next;
    *last = task_read(feed->executor_context, feed->pool, feed->offset_tracker, message);
    return true;
}

/* False if the oldest job has waited for a slot too long. */
static bool offer_one(struct group_session *group_session)
{
    struct task *next = group_session->waiting->next;
    if (worker_pool_offer(group_session->feed->worker_pool, group_session->waiting, OFFER_MS)) {
        group_session->waiting = next;
        group_session->waiting_since = clock_monotonic_ms();
        return true;
    }
    /* Polling goes on, so that rebalances do. They can bring partitions that are not paused. */
    if (!group_session->paused || read_one(group_session, 0))
        pause_reading(group_session);
    return clock_monotonic_ms() - group_session->waiting_since < FULL_MS;
}

static void leave(struct group_session *group_session)
{
    if (group_session->consumer)
        store_offsets(group_session);
    while (group_session->waiting) {
        struct task *task = group_session->waiting;
        group_session->waiting = task->next;
        task_give_back(task);
    }
    rd_kafka_topic_partition_list_destroyp(&group_session->paused);
    kafka_consumer_freep(&group_session->consumer);
}

/* Takes jobs until there is a reason to leave. *refused tells whether a job was given back. */
static bool stay_in_group(const struct job_consumer *feed, bool *refused, struct error *err)
{
    const struct config *config = feed->executor_context->config;
    CLEANUP(leave)
    struct group_session group_session = {feed, .topic = kafka_name(config, "jobs", feed->pool)};
    const struct kafka_name group = kafka_name(config, "executors", feed->pool);
    const struct str topic = str_from(group_session.topic.text);
    offset_tracker_restart(feed->offset_tracker);
    if (!kafka_consumer_new(config, group.text, &group_session.consumer, err) ||
        !kafka_subscribe(group_session.consumer, (struct str_list){&topic, 1}, err))
        return false;

    while (!daemon_draining() && !(*refused = offset_tracker_owes(feed->offset_tracker))) {
        store_offsets(&group_session);
        if (!group_session.waiting) {
            resume_reading(&group_session);
            read_one(&group_session, POLL_MS);
        } else if (!offer_one(&group_session)) {
            log_info("pool %.*s: every slot is busy; leaving its jobs to others until one is free",
                     STR_ARG(feed->pool));
            break;
        }
    }
    return true;
}

bool job_consumer_run(const struct job_consumer *feed, struct error *err)
{
    int64_t absence = FIRST_ABSENCE_MS;
    while (!daemon_draining()) {
        if (!worker_pool_offer(feed->worker_pool, NULL, OFFER_MS))
            continue;
        const int64_t joined_at = clock_monotonic_ms();
        bool refused = false;
        if (!stay_in_group(feed, &refused, err))
            return false;
        if (clock_monotonic_ms() - joined_at > LAST_ABSENCE_MS)
            absence = FIRST_ABSENCE_MS;
        if (refused && !daemon_draining()) {
            log_warning("pool %.*s: leaving its jobs to others for %s", STR_ARG(feed->pool),
                        clock_format_span(absence).text);
            program_pause(absence);
            absence = MIN(2 * absence, LAST_ABSENCE_MS);
        }
    }
    return true;
}

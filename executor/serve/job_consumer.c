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

/* From joining the group to leaving it. */
struct group_session {
    const struct job_consumer *consumer;
    struct kafka_name topic;
    rd_kafka_t *kafka;
    rd_kafka_topic_partition_list_t *paused;
    struct task *waiting; /* for a slot: one, and one more for each rebalance meanwhile */
    int64_t waiting_since;
};

static void store_offsets(const struct group_session *session)
{
    for (struct position move; offset_tracker_next_move(session->consumer->offsets, &move);) {
        KAFKA_OWNED_LIST list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, session->topic.text, move.partition)->offset =
            move.offset;
        /* It fails for a partition that has gone to another, who then claims in vain. */
        rd_kafka_offsets_store(session->kafka, list);
    }
}

/* A pause outlasts a rebalance, so remember every partition that was ever given one. */
static void pause_reading(struct group_session *session)
{
    KAFKA_OWNED_LIST ours = NULL;
    if (rd_kafka_assignment(session->kafka, &ours))
        return;
    rd_kafka_pause_partitions(session->kafka, ours);
    session->paused = session->paused ?: rd_kafka_topic_partition_list_new(ours->cnt);
    for (int i = 0; i < ours->cnt; i++) {
        const int32_t partition = ours->elems[i].partition;
        if (!rd_kafka_topic_partition_list_find(session->paused, session->topic.text, partition))
            rd_kafka_topic_partition_list_add(session->paused, session->topic.text, partition);
    }
}

static void resume_reading(struct group_session *session)
{
    if (!session->paused)
        return;
    rd_kafka_resume_partitions(session->kafka, session->paused);
    rd_kafka_topic_partition_list_destroy(TAKE(session->paused));
}

/* True if there was a message, job or not. */
static bool read_one(struct group_session *session, int wait_ms)
{
    const struct job_consumer *consumer = session->consumer;
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *message = kafka_poll(session->kafka, wait_ms);
    if (!message)
        return false;
    if (!session->waiting)
        session->waiting_since = clock_monotonic_ms();
    struct task **last = &session->waiting;
    while (*last)
        last = &(*last)->next;
    *last = task_read(consumer->executor, consumer->pool, consumer->offsets, message);
    return true;
}

/* False if the oldest job has waited for a slot too long. */
static bool offer_one(struct group_session *session)
{
    struct task *next = session->waiting->next;
    if (worker_pool_offer(session->consumer->workers, session->waiting, OFFER_MS)) {
        session->waiting = next;
        session->waiting_since = clock_monotonic_ms();
        return true;
    }
    /* Polling goes on, so that rebalances do. They can bring partitions that are not paused. */
    if (!session->paused || read_one(session, 0))
        pause_reading(session);
    return clock_monotonic_ms() - session->waiting_since < FULL_MS;
}

static void leave(struct group_session *session)
{
    if (session->kafka)
        store_offsets(session);
    while (session->waiting) {
        struct task *task = session->waiting;
        session->waiting = task->next;
        task_give_back(task);
    }
    rd_kafka_topic_partition_list_destroyp(&session->paused);
    kafka_consumer_freep(&session->kafka);
}

/* Takes jobs until there is a reason to leave. *refused tells whether a job was given back. */
static bool stay_in_group(const struct job_consumer *consumer, bool *refused, struct error *err)
{
    const struct config *config = consumer->executor->config;
    CLEANUP(leave)
    struct group_session session = {consumer, .topic = kafka_name(config, "jobs", consumer->pool)};
    const struct kafka_name group = kafka_name(config, "executors", consumer->pool);
    const struct str topic = str_from(session.topic.text);
    offset_tracker_restart(consumer->offsets);
    if (!kafka_consumer_new(config, group.text, &session.kafka, err) ||
        !kafka_subscribe(session.kafka, (struct str_list){&topic, 1}, err))
        return false;

    while (!daemon_draining() && !(*refused = offset_tracker_owes(consumer->offsets))) {
        store_offsets(&session);
        if (!session.waiting) {
            resume_reading(&session);
            read_one(&session, POLL_MS);
        } else if (!offer_one(&session)) {
            log_info("pool %.*s: every slot is busy; leaving its jobs to others until one is free",
                     STR_ARG(consumer->pool));
            break;
        }
    }
    return true;
}

bool job_consumer_run(const struct job_consumer *consumer, struct error *err)
{
    int64_t absence = FIRST_ABSENCE_MS;
    while (!daemon_draining()) {
        if (!worker_pool_offer(consumer->workers, NULL, OFFER_MS))
            continue;
        const int64_t joined_at = clock_monotonic_ms();
        bool refused = false;
        if (!stay_in_group(consumer, &refused, err))
            return false;
        if (clock_monotonic_ms() - joined_at > LAST_ABSENCE_MS)
            absence = FIRST_ABSENCE_MS;
        if (refused && !daemon_draining()) {
            log_warning("pool %.*s: leaving its jobs to others for %s", STR_ARG(consumer->pool),
                        clock_format_span(absence).text);
            program_pause(absence);
            absence = MIN(2 * absence, LAST_ABSENCE_MS);
        }
    }
    return true;
}

#include "executor/serve/job_consumer.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/kafka_watermarks.h"
#include "common/log.h"
#include "common/program.h"

#include <sys/param.h>

enum {
    POLL_MS = 100,
    LOOK_MS = 1000, /* between looks at the group */
    BUSY_MS = 5000, /* before leaving it */
    ASK_MS = 2000,
    FIRST_ABSENCE_MS = 2000,
    LAST_ABSENCE_MS = 30000,
};

/* From joining the group to leaving it. */
struct group_session {
    const struct job_consumer *consumer;
    struct kafka_name topic;
    rd_kafka_t *kafka;
    int32_t partitions;    /* one more than the highest that was read */
    int64_t waiting_since; /* when we last had no job that awaited its claim */
};

static struct kafka_name group_of(const struct job_source *source)
{
    return kafka_name(source->executor->config, "executors", source->pool);
}

/* 0 if Kafka does not say. */
static int count_members(const struct job_source *source)
{
    return kafka_count_members(kafka_producer_handle(source->executor->producer),
                               group_of(source).text, ASK_MS);
}

static void store_offsets(const struct group_session *session)
{
    struct offset_tracker *offsets = session->consumer->source.offsets;
    for (struct position move; offset_tracker_next_move(offsets, &move);) {
        KAFKA_OWNED_LIST list = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(list, session->topic.text, move.partition)->offset =
            move.offset;
        /* It fails for a partition that has gone to another, who then claims in vain. */
        rd_kafka_offsets_store(session->kafka, list);
    }
}

/* Whoever has the partition will read those jobs again. */
static void forget_from(const struct job_consumer *consumer, struct position from)
{
    if (offset_tracker_rewind(consumer->source.offsets, from))
        worker_pool_withdraw(consumer->workers, &consumer->source, &from, offset_tracker_settle);
}

static void forget_lost_partitions(const struct group_session *session)
{
    KAFKA_OWNED_LIST ours = NULL;
    if (rd_kafka_assignment(session->kafka, &ours))
        return;
    for (int32_t partition = 0; partition < session->partitions; partition++)
        if (!rd_kafka_topic_partition_list_find(ours, session->topic.text, partition))
            forget_from(session->consumer, (struct position){partition, 0});
}

static void read_one(struct group_session *session)
{
    const struct job_consumer *consumer = session->consumer;
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *message = kafka_poll(session->kafka, POLL_MS);
    if (!offset_tracker_has_open(consumer->source.offsets))
        session->waiting_since = clock_monotonic_ms();
    if (!message)
        return;
    session->partitions = MAX(session->partitions, message->partition + 1);
    /* After a rebalance, reading goes back to the committed offset. */
    forget_from(consumer, (struct position){message->partition, message->offset});
    struct task *task = task_read(&consumer->source, message);
    if (task)
        worker_pool_add(consumer->workers, task);
}

/* The last member stays, or nobody would read on to the job of an agent that has none running. */
static bool should_make_way(const struct group_session *session)
{
    const struct job_consumer *consumer = session->consumer;
    return clock_monotonic_ms() - session->waiting_since >= BUSY_MS &&
           worker_pool_busy_ms(consumer->workers) >= BUSY_MS &&
           count_members(&consumer->source) > 1;
}

static void leave(struct group_session *session)
{
    const struct job_consumer *consumer = session->consumer;
    if (session->kafka)
        store_offsets(session);
    worker_pool_withdraw(consumer->workers, &consumer->source, NULL, offset_tracker_give_back);
    kafka_consumer_freep(&session->kafka);
}

/* Takes jobs until there is a reason to leave. *refused tells whether a job was given back. */
static bool stay_in_group(const struct job_consumer *consumer, bool *refused, struct error *err)
{
    const struct job_source *source = &consumer->source;
    const struct config *config = source->executor->config;
    CLEANUP(leave)
    struct group_session session = {consumer, kafka_name(config, "jobs", source->pool),
                                    .waiting_since = clock_monotonic_ms()};
    const struct str topic = str_from(session.topic.text);
    offset_tracker_restart(source->offsets);
    if (!kafka_consumer_new(config, group_of(source).text, &session.kafka, err) ||
        !kafka_subscribe(session.kafka, (struct str_list){&topic, 1}, err))
        return false;

    int64_t next_look = 0;
    while (!daemon_draining() && !(*refused = offset_tracker_owes(source->offsets))) {
        store_offsets(&session);
        if (worker_pool_has_room(consumer->workers))
            read_one(&session);
        else
            program_pause(POLL_MS);
        if (clock_monotonic_ms() < next_look)
            continue;
        forget_lost_partitions(&session);
        if (should_make_way(&session)) {
            log_info("pool %.*s: every slot is busy; leaving its jobs to others until one is free",
                     STR_ARG(source->pool));
            break;
        }
        next_look = clock_monotonic_ms() + LOOK_MS;
    }
    return true;
}

/* Until a slot is free, or the others have left too. */
static void stay_away(const struct job_consumer *consumer)
{
    for (int64_t next_look = 0; !daemon_draining() && worker_pool_busy_ms(consumer->workers);
         program_pause(POLL_MS)) {
        if (clock_monotonic_ms() < next_look)
            continue;
        if (count_members(&consumer->source) == 0)
            return;
        next_look = clock_monotonic_ms() + LOOK_MS;
    }
}

bool job_consumer_run(const struct job_consumer *consumer, struct error *err)
{
    int64_t absence = FIRST_ABSENCE_MS;
    while (!daemon_draining()) {
        const int64_t joined_at = clock_monotonic_ms();
        bool refused = false;
        if (!stay_in_group(consumer, &refused, err))
            return false;
        if (clock_monotonic_ms() - joined_at > LAST_ABSENCE_MS)
            absence = FIRST_ABSENCE_MS;
        if (refused && !daemon_draining()) {
            log_warning("pool %.*s: leaving its jobs to others for %s",
                        STR_ARG(consumer->source.pool), clock_format_span(absence).text);
            program_pause(absence);
            absence = MIN(2 * absence, LAST_ABSENCE_MS);
        }
        stay_away(consumer);
    }
    return true;
}

/* read_ahead - the messages that a consumer has fetched and that are not yet stored.
 *
 * librdkafka hands over all partitions through one queue, where a backlog would stand before
 * everybody else's next message. So that queue is kept empty, messages wait here in a line for each
 * sender, and a partition that has filled its share of the memory is paused.
 *
 * A sender's messages keep their order. A partition's offset moves only up to its oldest message
 * that is not stored, so those of senders who share it may overtake each other.
 *
 * Threads: the one that polls the consumer.
 */
#pragma once
#include "common/kafka.h"

struct read_ahead;

struct read_ahead_owner {
    void *context;
    /* Whose line the message joins. */
    struct str (*sender)(void *context, const rd_kafka_message_t *record);
    /* Partitions are about to change hands: a run that was taken has to end now. */
    void (*end_run)(void *context);
};

/* With a consumer of its own in the group, which the caller subscribes. */
MUST_CHECK bool read_ahead_new(const struct config *config, const char *group,
                               struct read_ahead_owner owner, struct read_ahead **out,
                               struct error *err);
void read_ahead_free(struct read_ahead *ahead);
DEFINE_CLEANUP(struct read_ahead *, read_ahead_free)
rd_kafka_t *read_ahead_consumer(const struct read_ahead *ahead);

/* Takes in what the consumer has. Waits for the first only. */
MUST_CHECK bool read_ahead_fill(struct read_ahead *ahead, int wait_ms, struct error *err);
size_t read_ahead_waiting(const struct read_ahead *ahead);

enum { READ_AHEAD_RUN_MESSAGES = 16000 };
struct read_ahead_run {
    rd_kafka_message_t *const *records;
    size_t count;
    size_t cost; /* their bytes, and some for each */
};
/* Takes the senders' messages in turn, up to that cost and so many of each. One run at a time. */
struct read_ahead_run read_ahead_take(struct read_ahead *ahead, size_t cost, size_t per_sender);
/* Moves the offsets past the run. If it was not stored, the consumer has to be closed next. */
void read_ahead_end_run(struct read_ahead *ahead, bool is_stored);

/* Whether it is a member of its group, and has fetched from each partition that it first got. */
bool read_ahead_is_reading(struct read_ahead *ahead);

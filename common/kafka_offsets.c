#include "common/kafka_offsets.h"
#include "common/clock.h"
#include "common/log.h"

enum { CHECK_EVERY_MS = 100, ASK_MS = 2000 };

static rd_kafka_topic_partition_t *find(const rd_kafka_topic_partition_list_t *list,
                                        const rd_kafka_topic_partition_t *partition)
{
    return rd_kafka_topic_partition_list_find(list, partition->topic, partition->partition);
}

/* Commits at once, so that the broker lacks an offset only if it has forgotten one. */
static void start_over(rd_kafka_t *consumer, const rd_kafka_topic_partition_t *first,
                       rd_kafka_topic_partition_t *next)
{
    KAFKA_OWNED_LIST start = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(start, first->topic, first->partition)->offset = 0;
    rd_kafka_offsets_store(consumer, start);
    rd_kafka_commit(consumer, start, false);
    if (first->offset == 0)
        return;
    log_warning("Kafka has no offset for partition %d of %s, which may be new; reading it from its "
                "start",
                first->partition, first->topic);
    start->elems->offset = RD_KAFKA_OFFSET_BEGINNING;
    rd_kafka_error_destroy(rd_kafka_seek_partitions(consumer, start, ASK_MS));
    next->offset = 0;
}

static void check(rd_kafka_t *consumer, const rd_kafka_topic_partition_list_t *firsts,
                  rd_kafka_topic_partition_list_t *nexts)
{
    KAFKA_OWNED_LIST committed = rd_kafka_topic_partition_list_copy(firsts);
    if (rd_kafka_committed(consumer, committed, ASK_MS))
        return;
    for (const rd_kafka_topic_partition_t *at = committed->elems;
         at < committed->elems + committed->cnt; at++)
        if (!at->err && at->offset < 0)
            start_over(consumer, find(firsts, at), find(nexts, at));
}

void kafka_offsets_pass(struct kafka_offsets *offsets, rd_kafka_message_t *const *records,
                        size_t count)
{
    if (count == 0)
        return;
    KAFKA_OWNED_LIST firsts = rd_kafka_topic_partition_list_new(1);
    KAFKA_OWNED_LIST nexts = rd_kafka_topic_partition_list_new(1);
    bool at_a_start = false;
    rd_kafka_topic_partition_t *next = NULL;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *record = records[i];
        const char *topic = rd_kafka_topic_name(record->rkt);
        if (!next || record->rkt != records[i - 1]->rkt || record->partition != next->partition)
            next = rd_kafka_topic_partition_list_find(nexts, topic, record->partition);
        if (!next) {
            rd_kafka_topic_partition_list_add(firsts, topic, record->partition)->offset =
                record->offset;
            next = rd_kafka_topic_partition_list_add(nexts, topic, record->partition);
        }
        next->offset = record->offset + 1;
        at_a_start |= record->offset == 0;
    }
    if (at_a_start || clock_monotonic_ms() >= offsets->next_check) {
        check(offsets->consumer, firsts, nexts);
        offsets->next_check = clock_monotonic_ms() + CHECK_EVERY_MS;
    }
    /* This fails for a partition that was just taken from us, whose new owner repeats. */
    rd_kafka_offsets_store(offsets->consumer, nexts);
}

#include "common/kafka_offsets.h"
#include "common/clock.h"
#include "common/log.h"

enum { CHECK_EVERY_MS = 100, ASK_MS = 2000 };

static void check(rd_kafka_t *consumer, const rd_kafka_topic_partition_list_t *firsts,
                  rd_kafka_topic_partition_list_t *nexts,
                  rd_kafka_topic_partition_list_t *restarted)
{
    KAFKA_OWNED_LIST committed = rd_kafka_topic_partition_list_copy(firsts);
    KAFKA_OWNED_LIST starts = rd_kafka_topic_partition_list_new(0);
    if (rd_kafka_committed(consumer, committed, ASK_MS))
        return;
    for (int i = 0; i < committed->cnt; i++) {
        const rd_kafka_topic_partition_t *at = &committed->elems[i];
        if (at->err || at->offset >= 0)
            continue;
        rd_kafka_topic_partition_list_add(starts, at->topic, at->partition)->offset = 0;
        if (rd_kafka_topic_partition_list_find(firsts, at->topic, at->partition)->offset == 0)
            continue;
        log_warning("Kafka has no offset for partition %d of %s, which may be new; reading it from "
                    "its start",
                    at->partition, at->topic);
        rd_kafka_topic_partition_list_add(restarted, at->topic, at->partition)->offset =
            RD_KAFKA_OFFSET_BEGINNING;
        rd_kafka_topic_partition_list_find(nexts, at->topic, at->partition)->offset = 0;
    }
    /* At once, so that the broker lacks an offset only if it has forgotten one. */
    if (starts->cnt) {
        rd_kafka_offsets_store(consumer, starts);
        rd_kafka_commit(consumer, starts, false);
    }
}

void kafka_offsets_pass(struct kafka_offsets *offsets,
                        const rd_kafka_topic_partition_list_t *firsts,
                        rd_kafka_topic_partition_list_t *nexts,
                        rd_kafka_topic_partition_list_t *restarted)
{
    if (firsts->cnt == 0)
        return;
    bool at_a_start = false;
    for (int i = 0; i < firsts->cnt; i++)
        at_a_start |= firsts->elems[i].offset == 0;
    if (at_a_start || clock_monotonic_ms() >= offsets->next_check) {
        check(offsets->consumer, firsts, nexts, restarted);
        offsets->next_check = clock_monotonic_ms() + CHECK_EVERY_MS;
    }
    /* This fails for a partition that was just taken from us, whose new owner repeats. */
    rd_kafka_offsets_store(offsets->consumer, nexts);
}

void kafka_offsets_rewind(const struct kafka_offsets *offsets,
                          rd_kafka_topic_partition_list_t *restarted)
{
    if (restarted->cnt)
        rd_kafka_error_destroy(rd_kafka_seek_partitions(offsets->consumer, restarted, ASK_MS));
}

#include "common/kafka_scan.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"

#include <sys/param.h>

bool kafka_scan_partitions(rd_kafka_t *client, struct str_list topics, int wait_ms,
                           rd_kafka_topic_partition_list_t **out, struct error *err)
{
    KAFKA_OWNED_LIST all = rd_kafka_topic_partition_list_new(1);
    const rd_kafka_resp_err_t code = kafka_list_partitions(client, topics, wait_ms, all);
    if (code)
        return fail(err, ERR_RETRY, "cannot reach the topics: %s", rd_kafka_err2str(code));
    *out = TAKE(all);
    return true;
}

enum { WHOLE_TAILS = 200, SHORTEST_TAIL_SHARE = 10 };

/* Assigns the partitions that have messages, and leaves only those in `ends`. */
static rd_kafka_resp_err_t assign(rd_kafka_t *consumer, const struct kafka_scan *scan,
                                  rd_kafka_topic_partition_list_t *ends)
{
    KAFKA_OWNED_LIST starts = rd_kafka_topic_partition_list_copy(ends);
    const rd_kafka_resp_err_t code =
        kafka_find_offsets(consumer, RD_KAFKA_OFFSET_END, scan->wait_ms, ends)
            ?: kafka_find_offsets(consumer, RD_KAFKA_OFFSET_BEGINNING, scan->wait_ms, starts);
    if (code)
        return code;
    for (int i = starts->cnt - 1; i >= 0; i--) { /* the two lists have one order */
        if (starts->elems[i].offset >= ends->elems[i].offset) {
            rd_kafka_topic_partition_list_del_by_idx(ends, i);
            rd_kafka_topic_partition_list_del_by_idx(starts, i);
        }
    }
    const int64_t tail = MAX(scan->tail * WHOLE_TAILS / MAX(starts->cnt, WHOLE_TAILS),
                             scan->tail / SHORTEST_TAIL_SHARE);
    for (int i = 0; tail && i < starts->cnt; i++)
        starts->elems[i].offset = MAX(starts->elems[i].offset, ends->elems[i].offset - tail);
    return starts->cnt ? rd_kafka_assign(consumer, starts) : RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* The markers of somebody's transactions take offsets, and are never delivered. */
static void drop_finished(rd_kafka_t *consumer, rd_kafka_topic_partition_list_t *ends)
{
    KAFKA_OWNED_LIST places = rd_kafka_topic_partition_list_copy(ends);
    if (rd_kafka_position(consumer, places))
        return;
    for (int i = ends->cnt - 1; i >= 0; i--)
        if (places->elems[i].offset >= ends->elems[i].offset)
            rd_kafka_topic_partition_list_del_by_idx(ends, i);
}

bool kafka_scan(const struct config *config, struct str_list topics, const struct kafka_scan *scan,
                struct error *err)
{
    CLEANUP(kafka_consumer_freep) rd_kafka_t *consumer = NULL;
    KAFKA_OWNED_LIST ends = NULL; /* of the partitions that are still being read */
    if (!kafka_consumer_new(config, NULL, &consumer, err) ||
        !kafka_scan_partitions(consumer, topics, scan->wait_ms, &ends, err))
        return false;
    const rd_kafka_resp_err_t code = assign(consumer, scan, ends);
    if (code)
        return fail(err, ERR_RETRY, "cannot learn Kafka's offsets: %s", rd_kafka_err2str(code));

    for (int64_t heard_at = clock_monotonic_ms(); ends->cnt;) {
        CLEANUP(rd_kafka_message_destroyp) rd_kafka_message_t *message = kafka_poll(consumer, 100);
        if (!message) {
            drop_finished(consumer, ends);
            if (ends->cnt && clock_monotonic_ms() - heard_at > scan->wait_ms)
                return fail(err, ERR_RETRY, "cannot read %s to its end", ends->elems->topic);
            continue;
        }
        const char *topic = rd_kafka_topic_name(message->rkt);
        const rd_kafka_topic_partition_t *end =
            rd_kafka_topic_partition_list_find(ends, topic, message->partition);
        if (end && !scan->visit(message, scan->context, err))
            return false;
        if (end && message->offset + 1 >= end->offset)
            rd_kafka_topic_partition_list_del(ends, topic, message->partition);
        heard_at = clock_monotonic_ms();
    }
    return true;
}

bool kafka_scan_one(const struct config *config, const char *topic, int32_t partition,
                    int64_t offset, const struct kafka_scan *scan, struct error *err)
{
    CLEANUP(kafka_consumer_freep) rd_kafka_t *consumer = NULL;
    KAFKA_OWNED_LIST place = rd_kafka_topic_partition_list_new(1);
    if (!kafka_consumer_new(config, NULL, &consumer, err))
        return false;
    rd_kafka_topic_partition_list_add(place, topic, partition)->offset = offset;
    const rd_kafka_resp_err_t code = rd_kafka_assign(consumer, place);
    if (code)
        return fail(err, ERR_RETRY, "cannot read %s: %s", topic, rd_kafka_err2str(code));
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *message = kafka_poll(consumer, scan->wait_ms);
    if (!message)
        return fail(err, ERR_RETRY, "cannot read %s again", topic);
    return message->offset == offset ? scan->visit(message, scan->context, err)
                                     : fail(err, ERR_INVALID, "Kafka no longer has it");
}

#include "warden/proof/checkpoints.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/kafka_ends.h"

#include <inttypes.h>

enum { SILENCE_MS = 15000 };

DEFINE_CLEANUP(FILE *, fclose)

bool checkpoints_read_file(struct dossier *dossier, const char *path, struct error *err)
{
    CLEANUP(fclosep) FILE *in = fopen(path, "re");
    if (!in)
        return fail_errno(err, "cannot open the checkpoints in %s", path);
    CLEANUP(buf_release) struct buf line = buf_with_limit(SEAL_MAX_BYTES);
    for (int64_t number = 1; io_next_line(in, &line); number++) {
        char where[300];
        snprintf(where, sizeof where, "record %" PRId64 " of %s", number, path);
        struct str text;
        if (!buf_finish(&line, &text, err))
            report_ignored(dossier->report, where, err->text);
        else if (!dossier_take(dossier, text, where, err))
            return false;
    }
    return !ferror(in) || fail_errno(err, "cannot read %s", path);
}

static bool topic_exists(const struct config *config, const char *topic, bool *exists,
                         struct error *err)
{
    CLEANUP(kafka_producer_freep) struct kafka_producer *producer = NULL;
    if (!kafka_producer_new(config, &producer, err))
        return false;
    *exists = kafka_find_topic(producer, topic, err);
    return *exists || err->kind == ERR_INVALID;
}

/* One at a time, so that no more is fetched ahead than one partition's share. */
static bool read_partition(struct dossier *dossier, rd_kafka_t *consumer,
                           const rd_kafka_topic_partition_t *end, struct error *err)
{
    CLEANUP(rd_kafka_topic_partition_list_destroyp)
    rd_kafka_topic_partition_list_t *start = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(start, end->topic, end->partition);
    const rd_kafka_resp_err_t code =
        kafka_find_offsets(consumer, RD_KAFKA_OFFSET_BEGINNING, SILENCE_MS, start)
            ?: rd_kafka_assign(consumer, start);
    if (code)
        return fail(err, ERR_RETRY, "cannot read %s: %s", end->topic, rd_kafka_err2str(code));

    for (int64_t next = start->elems->offset, heard_at = clock_steady(); next < end->offset;) {
        CLEANUP(rd_kafka_message_destroyp) rd_kafka_message_t *message = kafka_poll(consumer, 100);
        if (!message) {
            /* The markers of somebody's transactions take offsets, and are never delivered. */
            if (!rd_kafka_position(consumer, start) && start->elems->offset >= end->offset)
                return true;
            if (clock_steady() - heard_at > SILENCE_MS)
                return fail(err, ERR_RETRY, "cannot read %s to its end", end->topic);
            continue;
        }
        heard_at = clock_steady();
        next = message->offset + 1;
        char where[320];
        snprintf(where, sizeof where, "offset %" PRId64 " of %s/%d", message->offset, end->topic,
                 end->partition);
        if (!dossier_take(dossier, kafka_body(message), where, err))
            return false;
    }
    return true;
}

bool checkpoints_read_topic(struct dossier *dossier, const struct config *config, bool *exists,
                            struct error *err)
{
    const struct kafka_name topic = kafka_name(config, "checkpoints", STR(""));
    if (!topic_exists(config, topic.text, exists, err))
        return false;
    if (!*exists)
        return true;
    CLEANUP(kafka_consumer_freep) rd_kafka_t *consumer = NULL;
    CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *ends = NULL;
    if (!kafka_consumer_new(config, NULL, &consumer, err) ||
        !kafka_find_ends(consumer, topic.text, SILENCE_MS, &ends, err))
        return false;
    for (int i = 0; i < ends->cnt; i++)
        if (!read_partition(dossier, consumer, &ends->elems[i], err))
            return false;
    return true;
}

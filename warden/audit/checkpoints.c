#include "warden/audit/checkpoints.h"
#include "common/io.h"
#include "common/kafka_scan.h"

#include <errno.h>
#include <inttypes.h>

enum { SILENCE_MS = 15000, END_BYTES = 128 * 1024 };

DEFINE_CLEANUP(FILE *, fclose)

bool checkpoints_read_file(struct checkpoint_index *index, const char *path,
                           enum checkpoints_part part, struct error *err)
{
    CLEANUP(fclosep) FILE *in = fopen(path, "re");
    if (!in)
        return fail_errno(err, "cannot open the checkpoints in %s", path);
    if (part == CHECKPOINTS_NEWEST && fseek(in, -END_BYTES, SEEK_END) != 0 &&
        errno != EINVAL) /* which a short one gives */
        return fail_errno(err, "cannot read %s", path);
    CLEANUP(buf_release) struct buf line = buf_with_limit(SIGNED_RECORD_MAX_BYTES);
    for (int64_t number = 1; io_next_line(in, &line); number++) {
        char where[300];
        snprintf(where, sizeof where, "record %" PRId64 " of %s", number, path);
        struct str text;
        if (!buf_finish(&line, &text, err))
            verify_report_ignored(index->report, where, err->text);
        else if (!checkpoint_index_take(index, text, where, err))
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

static bool take_message(const rd_kafka_message_t *message, void *index, struct error *err)
{
    char where[320];
    snprintf(where, sizeof where, "offset %" PRId64 " of %s/%d", message->offset,
             rd_kafka_topic_name(message->rkt), message->partition);
    return checkpoint_index_take(index, kafka_body(message), where, err);
}

bool checkpoints_read_topic(struct checkpoint_index *index, const struct config *config,
                            bool *exists, struct error *err)
{
    const struct kafka_name topic = kafka_name(config, "checkpoints", STR(""));
    const struct str name = str_from(topic.text);
    const struct kafka_scan scan = {.wait_ms = SILENCE_MS, .visit = take_message, .context = index};
    return topic_exists(config, topic.text, exists, err) &&
           (!*exists || kafka_scan(config, (struct str_list){&name, 1}, &scan, err));
}

bool checkpoints_list_keys(struct arena *arena, const struct config *config,
                           const struct sign_key *own, struct str_list *out, struct error *err)
{
    const struct str_list others = config_list(config, "audit_keys");
    struct str *keys = ARENA_NEW(arena, struct str, others.count + 1, err);
    if (!keys)
        return false;
    for (size_t i = 0; i < others.count; i++)
        keys[i] = others.items[i];
    *out = (struct str_list){keys, others.count + 1};
    return arena_copy(arena, str_from(own->public_text), &keys[others.count], err);
}

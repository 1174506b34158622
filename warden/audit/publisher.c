#include "warden/audit/publisher.h"
#include "common/kafka.h"
#include "common/program.h"
#include "warden/audit/render.h"
#include "warden/runtime/backoff.h"
#include "warden/store/audit_topic.h"
#include "warden/store/audit_watermark.h"

enum { PAUSE_MS = 250, BATCH_EVENTS = 5000 };
#define BATCH_BYTES (4 * MIB)
#define MESSAGE_BYTES (960 * KIB)

struct publisher {
    struct store *store;
    struct kafka_producer *producer;
    struct kafka_name topic;
    bool topic_is_there;
    int64_t sent, watermark; /* as far as we know */
};

struct batch {
    const char *topic;
    struct arena arena;
    struct buf line;
    struct kafka_message *messages;
    size_t count;
    int64_t last;
    bool is_full;
};

static void batch_release(struct batch *batch)
{
    buf_release(&batch->line);
    arena_release(&batch->arena);
}

/* With the request as the key, its events keep their order. */
static bool add_event(const struct stored_event *event, void *context, struct error *err)
{
    struct batch *batch = context;
    buf_clear(&batch->line);
    render_event(&batch->line, event, RENDER_STORED);
    if (batch->line.state == BUF_OVER_LIMIT) {
        buf_clear(&batch->line);
        render_event(&batch->line, event, RENDER_CUT);
    }
    struct kafka_message *message = ARENA_PUSH(&batch->arena, batch->messages, batch->count, err);
    if (!message || !arena_copy_buf(&batch->arena, &batch->line, &message->body, err) ||
        !arena_copy(&batch->arena, event->event.request, &message->key, err))
        return false;
    message->topic = batch->topic;
    message->body.len--; /* the newline */
    batch->last = event->number;
    batch->is_full = batch->count == BATCH_EVENTS || batch->arena.used > BATCH_BYTES;
    return true;
}

static bool publish(struct publisher *p, bool *more, struct error *err)
{
    *more = false;
    if (p->sent >= p->watermark &&
        !audit_watermark_find(p->store, p->watermark, &p->watermark, err))
        return false;
    if (p->sent >= p->watermark)
        return true;
    /* So that no transaction waits for a Kafka that is known to be away. */
    if (!p->topic_is_there && !kafka_find_topic(p->producer, p->topic.text, err))
        return false;
    p->topic_is_there = true;

    CLEANUP(txn_end) struct txn txn = {0};
    bool is_ours = false;
    if (!txn_begin(p->store, &txn, err) || !audit_topic_lock(&txn, &is_ours, &p->sent, err))
        return false;
    if (!is_ours || p->sent >= p->watermark)
        return true;
    CLEANUP(batch_release)
    struct batch batch = {.topic = p->topic.text,
                          .arena = arena_with_limit(8 * BATCH_BYTES),
                          .line = buf_with_limit(MESSAGE_BYTES)};
    if (!stored_event_each_in(&txn, p->sent + 1, p->watermark, &batch.is_full, add_event, &batch,
                              err))
        return false;
    p->topic_is_there = kafka_send(p->producer, batch.messages, batch.count, err);
    const int64_t sent = batch.is_full ? batch.last : p->watermark;
    if (!p->topic_is_there || !audit_topic_advance(&txn, sent, err) || !txn_commit(&txn, err))
        return false;
    p->sent = sent;
    *more = batch.is_full;
    return true;
}

bool publisher_run(const struct service *service, struct error *err)
{
    if (!config_flag(service->config, "audit_topic"))
        return true;
    CLEANUP(kafka_producer_freep) struct kafka_producer *producer = NULL;
    if (!kafka_bulk_producer_new(service->config, &producer, err))
        return false;
    struct publisher publisher = {service->store, producer,
                                  .topic = kafka_name(service->config, "audit", STR(""))};
    struct backoff backoff = {.task = "audit topic"};
    for (bool more = false; program_pause(more ? 0 : PAUSE_MS);)
        backoff_after(&backoff, publish(&publisher, &more, err), err);
    return true;
}

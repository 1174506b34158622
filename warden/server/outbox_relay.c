#include "warden/server/outbox_relay.h"
#include "common/clock.h"
#include "common/job.h"
#include "common/kafka.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/runtime/backoff.h"
#include "warden/store/outbox_batch.h"

#include <poll.h>

/* For what other processes have added, and what was postponed. */
enum { LOOK_AGAIN_MS = 200 };
#define SEND_QUEUE_ARENA_BYTES (512 * MIB)

struct outbox_relay {
    const struct service *service;
    struct kafka_producer *producer;
    struct buf sent;         /* the ids of batches that are still to be removed, joined by commas */
    int64_t next_visit;      /* to the database, on the monotonic clock */
    struct digest looked_up; /* of the rules whose topics the producer knows */
};

static bool look_up_topics(struct outbox_relay *relay, struct arena *arena,
                           const struct rules *rules, struct error *err)
{
    const struct digest wanted = digest_of(rules_digest(rules));
    if (str_is(str_from(relay->looked_up.hex), wanted.hex))
        return true;
    const struct config *config = relay->service->config;
    const struct str_list pools = rules_pools(rules);
    struct kafka_names topics = {.arena = arena, .config = config};
    bool ok = kafka_names_add(&topics, "alerts", STR(""), err);
    for (size_t i = 0; ok && i < pools.count; i++)
        ok = kafka_names_add(&topics, "jobs", pools.items[i], err);
    for (size_t i = 0; ok && i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        ok = agent->auth == AGENT_BY_TOKEN || kafka_names_add(&topics, "results", agent->name, err);
    }
    if (ok) {
        kafka_find_topics(relay->producer, (struct str_list){topics.items, topics.count});
        relay->looked_up = wanted;
    }
    return ok;
}

/* Outbox messages on their way, and Kafka's word on each. */
struct send_batch {
    struct outbox_message *messages;
    struct kafka_message *records;
    size_t count, undelivered;
};

static bool make_record(const struct outbox_relay *relay, struct arena *arena,
                        struct send_batch *batch, size_t i, struct error *err)
{
    const struct outbox_message *message = &batch->messages[i];
    struct str topic = {0};
    if (i && str_equal(message->topic, message[-1].topic))
        topic.ptr = batch->records[i - 1].topic;
    else if (!arena_copy(arena, message->topic, &topic, err) ||
             !arena_copy(arena,
                         str_from(kafka_name(relay->service->config, topic.ptr, STR("")).text),
                         &topic, err))
        return false;
    batch->records[i] =
        (struct kafka_message){.topic = topic.ptr, .key = message->key, .body = message->payload};
    if (message->signature.len)
        batch->records[i].headers[0] = (struct kafka_header){HEADER_SIGNATURE, message->signature};
    return true;
}

/* A result for an agent with `auth: token`, or for one that has left the rules and has no topic. */
static bool has_no_topic(const struct outbox_relay *relay, const struct rules *rules,
                         struct str topic, const char *full_name)
{
    struct str base, name;
    if (!str_cut(topic, '.', &base, &name) || !str_is(base, "results"))
        return false;
    const struct agent *agent = rules_agent(rules, name);
    struct error why = {0};
    return agent ? agent->auth == AGENT_BY_TOKEN
                 : !kafka_find_topic(relay->producer, full_name, &why) && why.kind == ERR_INVALID;
}

/* One topic's fault is no reason to slow the others down, so it is no failure here. */
static bool send_messages(struct outbox_relay *relay, struct arena *arena, struct send_batch *batch,
                          struct error *err)
{
    batch->records = ARENA_NEW(arena, struct kafka_message, batch->count, err);
    const struct rules *rules = NULL;
    if (!batch->records || !active_rules_borrow(relay->service->active_rules, arena, &rules, err) ||
        !look_up_topics(relay, arena, rules, err))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        struct kafka_message *record = &batch->records[i];
        if (!make_record(relay, arena, batch, i, err))
            return false;
        record->is_left_out =
            i && record->topic == record[-1].topic
                ? record[-1].is_left_out
                : has_no_topic(relay, rules, batch->messages[i].topic, record->topic);
    }
    struct error why = {0};
    if (!kafka_send(relay->producer, batch->records, batch->count, &why))
        log_warning("outbox: %s; the messages are kept", why.text);
    for (size_t i = 0; i < batch->count; i++)
        batch->undelivered += !batch->records[i].delivered;
    return true;
}

/* What of `batch` could not be delivered moves to the outbox, as their rows go. */
static bool remove_sent(struct outbox_relay *relay, const struct send_batch *batch,
                        struct error *err)
{
    /* If this fails the rows stay, and are sent again when they are overdue. */
    CLEANUP(buf_release) struct buf sent = relay->sent;
    relay->sent = buf_with_limit(sent.limit);
    CLEANUP(txn_end) struct txn txn = {0};
    struct str ids = {0};
    if (!buf_finish(&sent, &ids, err) || !txn_begin(relay->service->store, &txn, err) ||
        !outbox_batches_remove(&txn, ids, err))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        batch->messages[i].in_order = true;
        if (!batch->records[i].delivered)
            outbox_add(&txn, &batch->messages[i]);
    }
    return outbox_batches_unpack_overdue(&txn, err) && txn_commit(&txn, err);
}

static bool send_queued(struct outbox_relay *relay, bool *outbox_grew, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(SEND_QUEUE_ARENA_BYTES);
    struct outbox_batches taken = {0};
    struct send_batch batch = {0};
    if (!send_queue_take(store_send_queue(relay->service->store), &arena, &taken, err))
        return false;
    batch.messages = taken.messages.items;
    batch.count = taken.messages.count;
    if (!send_messages(relay, &arena, &batch, err))
        return false;
    for (size_t i = 0; i < taken.ids.count; i++)
        buf_printf(&relay->sent, "%s%.*s", relay->sent.len ? "," : "", STR_ARG(taken.ids.items[i]));

    *outbox_grew = taken.outbox_grew;
    if (!batch.undelivered && clock_monotonic_ms() < relay->next_visit && !program_stopping())
        return true;
    *outbox_grew = true; /* as far as we know */
    relay->next_visit = clock_monotonic_ms() + LOOK_AGAIN_MS;
    return remove_sent(relay, &batch, err);
}

static bool send_outbox(struct outbox_relay *relay, bool *more, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct outbox_messages messages = {0};
    if (!txn_begin(relay->service->store, &txn, err) || !outbox_lock_ready(&txn, &messages, err))
        return false;
    *more = messages.count > 0;
    if (!*more)
        return true;

    struct send_batch batch = {.messages = messages.items, .count = messages.count};
    struct str *ids = ARENA_NEW(&txn.arena, struct str, batch.count, err);
    if (!ids || !send_messages(relay, &txn.arena, &batch, err))
        return false;
    size_t sent = 0, kept = 0;
    for (size_t i = 0; i < batch.count; i++)
        ids[batch.records[i].delivered ? sent++ : batch.count - ++kept] = batch.messages[i].id;
    return outbox_remove(&txn, (struct str_list){ids, sent}, err) &&
           outbox_postpone(&txn, (struct str_list){ids + sent, kept}, err) && txn_commit(&txn, err);
}

bool outbox_relay_run(const struct service *service, struct error *err)
{
    CLEANUP(kafka_producer_freep) struct kafka_producer *producer = NULL;
    if (!kafka_batching_producer_new(service->config, &producer, err))
        return false;

    struct pollfd fds[] = {
        {.fd = send_queue_open(store_send_queue(service->store)), .events = POLLIN},
        {.fd = program_stop_fd(), .events = POLLIN}};
    struct outbox_relay relay = {service, producer, .sent = buf_with_limit(MIB)};
    struct backoff backoff = {.task = "outbox"};
    for (bool more = false, last = false; !last;) {
        poll(fds, ARRAY_LEN(fds), more ? 0 : LOOK_AGAIN_MS);
        last = program_stopping(); /* one more round, so that what was sent is not sent again */
        bool grew = false;
        const bool sent =
            send_queued(&relay, &grew, err) && (!(more || grew) || send_outbox(&relay, &more, err));
        backoff_after(&backoff, sent, err);
    }
    buf_release(&relay.sent);
    return true;
}

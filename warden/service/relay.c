#include "warden/service/relay.h"
#include "common/clock.h"
#include "common/job.h"
#include "common/kafka.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/service/trouble.h"
#include "warden/store/parcel.h"

#include <poll.h>

/* For what other processes have added, and what was postponed. */
enum { LOOK_AGAIN_MS = 200 };
#define TRAY_ARENA_BYTES (512 * MIB)

/* False if Kafka does not answer, so that the caller need not wait for each further topic. */
static bool look_up(struct kafka_producer *producer, const struct service *service,
                    const char *base, struct str name)
{
    struct error err = {0};
    if (kafka_find_topic(producer, kafka_name(service->config, base, name).text, &err))
        return !program_stopping();
    log_warning("%s", err.text);
    return err.kind == ERR_INVALID;
}

static bool look_up_topics(struct kafka_producer *producer, const struct service *service,
                           struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(KIB);
    const struct rules *rules = NULL;
    if (!rulebook_borrow(service->rulebook, &arena, &rules, err))
        return false;
    bool go_on = look_up(producer, service, "alerts", STR(""));
    for (size_t i = 0; go_on && i < rules_agent_count(rules); i++)
        go_on = look_up(producer, service, "results", rules_agent_at(rules, i)->name);
    const struct str_list pools = rules_pools(rules);
    for (size_t i = 0; go_on && i < pools.count; i++)
        go_on = look_up(producer, service, "jobs", pools.items[i]);
    return true;
}

struct relay {
    const struct service *service;
    struct kafka_producer *producer;
    struct buf sent;    /* the ids of parcels that are still to be removed, joined by commas */
    int64_t next_visit; /* to the database, on the steady clock */
};

/* Letters on their way, and Kafka's word on each. */
struct post {
    struct letter *letters;
    struct kafka_message *messages;
    size_t count, undelivered;
};

static bool address(const struct relay *relay, struct arena *arena, struct post *post, size_t i,
                    struct error *err)
{
    const struct letter *letter = &post->letters[i];
    struct str topic = {0};
    if (i && str_equal(letter->topic, letter[-1].topic))
        topic.ptr = post->messages[i - 1].topic;
    else if (!arena_copy(arena, letter->topic, &topic, err) ||
             !arena_copy(arena,
                         str_from(kafka_name(relay->service->config, topic.ptr, STR("")).text),
                         &topic, err))
        return false;
    post->messages[i] =
        (struct kafka_message){.topic = topic.ptr, .key = letter->key, .body = letter->payload};
    if (letter->signature.len)
        post->messages[i].headers[0] = (struct kafka_header){HEADER_SIGNATURE, letter->signature};
    return true;
}

/* One topic's fault is no reason to slow the others down, so it is no failure here. */
static bool send_post(const struct relay *relay, struct arena *arena, struct post *post,
                      struct error *err)
{
    post->messages = ARENA_NEW(arena, struct kafka_message, post->count, err);
    if (!post->messages)
        return false;
    for (size_t i = 0; i < post->count; i++)
        if (!address(relay, arena, post, i, err))
            return false;
    struct error why = {0};
    if (!kafka_send(relay->producer, post->messages, post->count, &why))
        log_warning("outbox: %s; the messages are kept", why.text);
    for (size_t i = 0; i < post->count; i++)
        post->undelivered += !post->messages[i].delivered;
    return true;
}

/* What of `parcels` could not be delivered moves to the outbox, as their rows go. */
static bool remove_sent(struct relay *relay, const struct post *parcels, struct error *err)
{
    /* If this fails the rows stay, and are sent again when they are overdue. */
    CLEANUP(buf_release) struct buf sent = relay->sent;
    relay->sent = buf_with_limit(sent.limit);
    CLEANUP(txn_end) struct txn txn = {0};
    struct str ids = {0};
    if (!buf_finish(&sent, &ids, err) || !txn_begin(relay->service->store, &txn, err) ||
        !parcels_remove(&txn, ids, err))
        return false;
    for (size_t i = 0; i < parcels->count; i++) {
        parcels->letters[i].in_order = true;
        if (!parcels->messages[i].delivered)
            outbox_add(&txn, &parcels->letters[i]);
    }
    return parcels_unpack_overdue(&txn, err) && txn_commit(&txn, err);
}

static bool send_tray(struct relay *relay, bool *outbox_grew, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(TRAY_ARENA_BYTES);
    struct parcels parcels = {0};
    struct post post = {0};
    if (!tray_take(store_tray(relay->service->store), &arena, &parcels, err))
        return false;
    post.letters = parcels.letters.items;
    post.count = parcels.letters.count;
    if (!send_post(relay, &arena, &post, err))
        return false;
    for (size_t i = 0; i < parcels.ids.count; i++)
        buf_printf(&relay->sent, "%s%.*s", relay->sent.len ? "," : "",
                   STR_ARG(parcels.ids.items[i]));

    *outbox_grew = parcels.outbox_grew;
    if (!post.undelivered && clock_steady() < relay->next_visit && !program_stopping())
        return true;
    *outbox_grew = true; /* as far as we know */
    relay->next_visit = clock_steady() + LOOK_AGAIN_MS;
    return remove_sent(relay, &post, err);
}

static bool send_outbox(const struct relay *relay, bool *more, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct letters letters = {0};
    if (!txn_begin(relay->service->store, &txn, err) || !outbox_lock_ready(&txn, &letters, err))
        return false;
    *more = letters.count > 0;
    if (!*more)
        return true;

    struct post post = {.letters = letters.items, .count = letters.count};
    struct str *ids = ARENA_NEW(&txn.arena, struct str, post.count, err);
    if (!ids || !send_post(relay, &txn.arena, &post, err))
        return false;
    size_t sent = 0, kept = 0;
    for (size_t i = 0; i < post.count; i++)
        ids[post.messages[i].delivered ? sent++ : post.count - ++kept] = post.letters[i].id;
    return outbox_remove(&txn, (struct str_list){ids, sent}, err) &&
           outbox_postpone(&txn, (struct str_list){ids + sent, kept}, err) && txn_commit(&txn, err);
}

bool relay_outbox(const struct service *service, struct error *err)
{
    CLEANUP(kafka_producer_freep) struct kafka_producer *producer = NULL;
    if (!kafka_repeating_producer_new(service->config, &producer, err) ||
        !look_up_topics(producer, service, err))
        return false;

    struct pollfd fds[] = {{.fd = tray_open(store_tray(service->store)), .events = POLLIN},
                           {.fd = program_stop_fd(), .events = POLLIN}};
    struct relay relay = {service, producer, buf_with_limit(MIB), 0};
    struct trouble trouble = {.task = "outbox"};
    for (bool more = false, last = false; !last;) {
        poll(fds, ARRAY_LEN(fds), more ? 0 : LOOK_AGAIN_MS);
        last = program_stopping(); /* one more round, so that what was sent is not sent again */
        bool grew = false;
        if (send_tray(&relay, &grew, err) && (!(more || grew) || send_outbox(&relay, &more, err)))
            trouble_over(&trouble);
        else
            trouble_wait(&trouble, err);
    }
    buf_release(&relay.sent);
    return true;
}

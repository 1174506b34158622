#include "warden/intake/kafka_intake.h"
#include "common/clock.h"
#include "common/job.h"
#include "common/text.h"
#include "warden/intake/intake.h"
#include "warden/policy/sensitive.h"
#include "warden/runtime/quota.h"

/* An agent that signs has no topic as a rule; if it has, we want to know of it. The topic of an
 * agent that the rules lack is left alone until they have it. */
static bool name_topics(const struct rules *rules, struct kafka_names *needed,
                        struct kafka_names *optional, struct error *err)
{
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        if (agent->auth != AGENT_BY_TOKEN &&
            !kafka_names_add(agent->auth == AGENT_BY_TOPIC ? needed : optional, "requests",
                             agent->name, err))
            return false;
    }
    return kafka_names_add(needed, "requests", STR(""), err);
}

/* The signature is checked only in its turn. Made-up names share one line. */
static struct str sender(const struct rules *rules, const rd_kafka_message_t *record,
                         struct str shared_topic)
{
    const struct str topic = str_from(rd_kafka_topic_name(record->rkt));
    if (!str_equal(topic, shared_topic))
        return topic;
    const struct agent *agent = rules_agent(rules, kafka_header(record, HEADER_AGENT));
    return agent ? agent->name : STR("");
}

static bool by_topic(const struct rules *rules, struct str name, const struct agent **out,
                     struct error *why)
{
    *out = rules_agent(rules, name);
    if (!*out || (*out)->auth != AGENT_BY_TOPIC)
        return fail(
            why, ERR_INVALID,
            "A message came on the topic of \"%.*s\", which is no agent with `auth: topic`.",
            STR_ARG(name));
    return true;
}

static bool by_signature(const struct rules *rules, const rd_kafka_message_t *record,
                         const struct agent **out, struct error *why)
{
    const struct str name = kafka_header(record, HEADER_AGENT);
    if (!name.ptr)
        return fail(why, ERR_INVALID,
                    "A message on the shared topic has no single " HEADER_AGENT " header.");
    *out = rules_agent(rules, name);
    if (!*out || (*out)->auth != AGENT_BY_KEY)
        return fail(why, ERR_INVALID,
                    "A message on the shared topic names \"%.*s\", which is no agent with a key.",
                    STR_ARG(text_prefix(name, 64)));
    if (!sign_verify((*out)->keys, SIGN_REQUEST, name, kafka_body(record),
                     kafka_header(record, HEADER_SIGNATURE), why))
        return fail(why, why->kind, "A message claims to be from \"%.*s\", but %s.", STR_ARG(name),
                    why->text);
    return true;
}

bool kafka_intake_authenticate(const struct rules *rules, struct str shared_topic,
                               const struct consumer_message *message, struct submission *out,
                               struct error *why)
{
    const rd_kafka_message_t *record = message->record;
    const struct str topic = str_from(rd_kafka_topic_name(record->rkt));
    out->replayable = str_equal(topic, shared_topic);
    out->raw = message->raw;
    out->raw.trace = traceparent_read(kafka_header(record, TRACE_HEADER));
    out->derived_id = result_derive_id(topic, record->partition, record->offset,
                                       rd_kafka_message_timestamp(record, NULL), out->raw.body);
    return out->replayable
               ? by_signature(rules, record, &out->agent, why)
               : by_topic(rules, str_skip(topic, shared_topic.len + 1), &out->agent, why);
}

/* What can be known of a batch without the database. */
struct prepared {
    struct judged_batch judged; /* of the messages whose sender is proved */
    struct forgery {
        const struct raw_message *raw;
        struct str sensitive, reason;
    } * forgeries;
    size_t forgery_count;
    struct request_rows unstored; /* what handle() has left for finish() */
};

static bool note_forgery(struct arena *arena, const struct rules *rules,
                         const struct raw_message *raw, const char *reason,
                         struct prepared *prepared, struct error *err)
{
    struct forgery *forgery = ARENA_PUSH(arena, prepared->forgeries, prepared->forgery_count, err);
    if (!forgery)
        return false;
    forgery->raw = raw;
    return arena_copy(arena, str_from(reason), &forgery->reason, err) &&
           sensitive_find_in_bytes(arena, rules, raw->body, &forgery->sensitive, err);
}

static bool prepare(const struct service *service, struct consumer_batch *batch, struct error *err)
{
    struct arena *arena = &batch->arena;
    const struct rules *rules = NULL;
    struct prepared *prepared = batch->prepared = ARENA_NEW(arena, struct prepared, 1, err);
    struct submission *submissions = ARENA_NEW(arena, struct submission, batch->count, err);
    if (!prepared || !submissions ||
        !active_rules_borrow(service->active_rules, arena, &rules, err))
        return false;

    const struct kafka_name shared = kafka_name(service->config, "requests", STR(""));
    size_t proved = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct consumer_message *message = &batch->messages[i];
        struct error why = {0};
        if (kafka_intake_authenticate(rules, str_from(shared.text), message, &submissions[proved],
                                      &why))
            proved++;
        else if (why.kind != ERR_INVALID)
            return fail(err, why.kind, "%s", why.text);
        else if (!note_forgery(arena, rules, &message->raw, why.text, prepared, err))
            return false;
    }
    return intake_judge(arena, rules, submissions, proved, clock_now(), &prepared->judged, err);
}

/* All forgeries share one quota. */
static bool record_forgery(const struct service *service, struct txn *txn,
                           const struct forgery *forgery, struct error *err)
{
    struct raw_message raw = *forgery->raw;
    struct error no_room = {0};
    if (!quota_take(service->quota, STR(""), raw_message_stored_size(&raw), &no_room))
        raw_message_omit_body(&raw);
    const struct audit_subject subject = {.sensitive = forgery->sensitive};
    return raw_message_forged(txn, &raw, subject, forgery->reason, err);
}

static bool handle(const struct service *service, struct txn *txn, struct consumer_batch *batch,
                   struct error *err)
{
    /* The batch may have waited long for its turn, and keys and rules may have changed since. */
    const struct rules *rules = NULL;
    struct prepared *prepared = batch->prepared;
    if (!active_rules_borrow(service->active_rules, &txn->arena, &rules, err) ||
        (rules != prepared->judged.rules && !prepare(service, batch, err)))
        return false;
    prepared = batch->prepared;

    for (size_t i = 0; i < prepared->forgery_count; i++)
        if (!record_forgery(service, txn, &prepared->forgeries[i], err))
            return false;
    struct judged_batch judged = prepared->judged;
    judged.optimistic = batch->optimistic;
    judged.unstored = batch->is_followed ? &prepared->unstored : NULL;
    return intake_record(service, txn, judged, err);
}

static bool finish(struct txn *txn, struct consumer_batch *batch, struct error *err)
{
    const struct prepared *prepared = batch->prepared;
    return !prepared->unstored.count || requests_insert_or_fail(txn, prepared->unstored, err);
}

const struct consumer_spec kafka_intake_consumer = {.group = "intake",
                                                    .takes_requests = true,
                                                    .name_topics = name_topics,
                                                    .sender = sender,
                                                    .prepare = prepare,
                                                    .handle = handle,
                                                    .finish = finish};

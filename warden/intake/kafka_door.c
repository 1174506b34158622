#include "warden/intake/kafka_door.h"
#include "common/job.h"
#include "common/text.h"
#include "warden/intake/intake.h"
#include "warden/policy/sensitive.h"

/* A pattern, since an agent that signs has no topic as a rule; if it has, we want to know of it.
 * The topic of an agent that the rules lack is left alone until they have it. */
static void name_topics(struct buf *out, const struct config *config, const struct rules *rules)
{
    buf_add_byte(out, '^');
    const struct kafka_name shared = kafka_name(config, "requests", STR(""));
    for (const char *c = shared.text; *c; c++)
        buf_printf(out, *c == '.' ? "[%c]" : "%c", *c);
    const size_t count = rules_agent_count(rules);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%.*s", i ? "|" : "([.](", STR_ARG(rules_agent_at(rules, i)->name));
    buf_add_text(out, count ? "))?$" : "$");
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

static bool authenticate(const struct rules *rules, struct str shared_topic,
                         const struct feed_message *message, struct submission *out,
                         struct error *why)
{
    const rd_kafka_message_t *record = message->record;
    const struct str topic = str_from(rd_kafka_topic_name(record->rkt));
    out->replayable = str_equal(topic, shared_topic);
    out->arrival = message->arrival;
    out->derived_id = result_derive_id(topic, record->partition, record->offset,
                                       rd_kafka_message_timestamp(record, NULL), out->arrival.body);
    return out->replayable
               ? by_signature(rules, record, &out->agent, why)
               : by_topic(rules, str_skip(topic, shared_topic.len + 1), &out->agent, why);
}

static bool handle(const struct service *service, struct txn *txn,
                   const struct feed_message *messages, size_t count, struct error *err)
{
    const struct rules *rules = NULL;
    struct submission *submissions = ARENA_NEW(&txn->arena, struct submission, count, err);
    if (!submissions || !rulebook_borrow(service->rulebook, &txn->arena, &rules, err))
        return false;

    const struct kafka_name shared = kafka_name(service->config, "requests", STR(""));
    size_t proved = 0;
    for (size_t i = 0; i < count; i++) {
        struct error why = {0};
        struct str sensitive = {0};
        if (authenticate(rules, str_from(shared.text), &messages[i], &submissions[proved], &why))
            proved++;
        else if (why.kind != ERR_INVALID)
            return fail(err, why.kind, "%s", why.text);
        else if (!sensitive_find_in_bytes(&txn->arena, rules, messages[i].arrival.body, &sensitive,
                                          err) ||
                 !arrival_forged(txn, &messages[i].arrival, sensitive, str_from(why.text), err))
            return false;
    }
    return intake_admit(service, txn, rules, submissions, proved, err);
}

const struct feed kafka_door = {.group = "intake", .name_topics = name_topics, .handle = handle};

#include "warden/recovery/topic_evidence.h"
#include "common/clock.h"
#include "common/job.h"
#include "warden/intake/judged_request.h"
#include "warden/intake/kafka_intake.h"

static bool add_topics(struct kafka_names *topics, const char *base, struct str_list names,
                       struct error *err)
{
    for (size_t i = 0; i < names.count; i++)
        if (!kafka_names_add(topics, base, names.items[i], err))
            return false;
    return true;
}

bool topic_evidence_sources(struct arena *arena, const struct installation *installation,
                            unsigned kinds, struct str_list *out, struct error *err)
{
    struct kafka_names topics = {.arena = arena, .config = installation->config};
    for (size_t i = 0; i < out->count; i++) {
        if (!ARENA_PUSH(arena, topics.items, topics.count, err))
            return false;
        topics.items[i] = out->items[i];
    }
    const struct str_list agents = rules_agent_names(installation->rules);
    const struct str_list shared = {&(struct str){0}, 1};
    if ((kinds & EVIDENCE_JOB &&
         !add_topics(&topics, "jobs", rules_pools(installation->rules), err)) ||
        (kinds & EVIDENCE_RESULT && !add_topics(&topics, "results", agents, err)) ||
        (kinds & EVIDENCE_REQUEST && !(add_topics(&topics, "requests", shared, err) &&
                                       add_topics(&topics, "requests", agents, err))))
        return false;
    *out = str_sort(topics.items, topics.count);
    return true;
}

static bool read_job(struct arena *arena, const struct installation *installation, struct str pool,
                     const rd_kafka_message_t *message, struct request_row *row, struct error *err)
{
    struct job job;
    if (!sign_verify(installation->keys, SIGN_JOB, pool, kafka_body(message),
                     kafka_header(message, HEADER_SIGNATURE), err) ||
        !job_read(arena, kafka_body(message), &job, err))
        return false;
    if (str_ends(job.request_id, job.name.id))
        return fail(err, ERR_INVALID, "it is a side job, and no agent's request");
    *row = (struct request_row){.id = job.name.id,
                                .agent = json_get_string(job.action, "agent"),
                                .request_id = job.request_id,
                                .session_id = json_get_string(job.action, "session"),
                                .tool_name = json_get_string(job.action, "tool"),
                                .attempt = job.name.attempt};
    return true;
}

static bool read_request(struct arena *arena, const struct installation *installation,
                         const rd_kafka_message_t *message, struct request_row *row,
                         struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    const struct kafka_name shared = kafka_name(installation->config, "requests", STR(""));
    const struct consumer_message record = {message, .raw.body = kafka_body(message)};
    struct submission submission = {0};
    struct judged_request *entry = ARENA_NEW(&scratch, struct judged_request, 1, err);
    if (!entry ||
        !kafka_intake_authenticate(installation->rules, str_from(shared.text), &record, &submission,
                                   err) ||
        !judged_request_make(&scratch, installation->rules, &submission, clock_now(), entry, err))
        return false;
    const struct request *request = &entry->request;
    row->agent = entry->name.agent;
    return arena_copy(arena, entry->name.request_id, &row->request_id, err) &&
           arena_copy(arena, request->session_id, &row->session_id, err) &&
           arena_copy(arena, entry->sensitive, &row->sensitive, err) &&
           (!request_is_id(request->tool_name) ||
            arena_copy(arena, request->tool_name, &row->tool_name, err)) &&
           (request->cancels ||
            arena_copy(arena, str_from(entry->fingerprint.hex), &row->fingerprint, err));
}

/* Whether it can stand in a column, in a list of names, and in an audit event. */
static bool is_storable(struct str name)
{
    return !str_has(name, '\0') && !str_has(name, '\n') && !str_has(name, ',');
}

static bool read_names(struct arena *arena, const struct json *list, struct str_list *out,
                       struct error *err)
{
    struct str *names = NULL;
    size_t count = 0;
    JSON_EACH (item, list) {
        if (!item->text.len || !is_storable(item->text))
            return fail(err, ERR_INVALID, "it lists something that is no name");
        if (!ARENA_PUSH(arena, names, count, err))
            return false;
        names[count - 1] = item->text;
    }
    *out = (struct str_list){names, count};
    return true;
}

static bool read_result(struct arena *arena, struct str agent, struct str text,
                        struct request_row *row, struct error *err)
{
    const struct json *result = NULL;
    if (!json_parse(arena, text, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    *row = (struct request_row){.request_id = json_get_string(result, "request_id"),
                                .rule = json_get_string(result, "rule"),
                                .result = text};
    if (text.len > RESULT_MAX_BYTES || !is_storable(row->rule) ||
        !status_from_name(json_get_string(result, "status"), &row->status))
        return fail(err, ERR_INVALID, "it is no result");
    return arena_copy(arena, agent, &row->agent, err) &&
           read_names(arena, json_get(result, "decided_by"), &row->decided_by, err) &&
           read_names(arena, json_get(result, "marks"), &row->marks, err);
}

/* Whether the message is on one of the topics BASE.NAME. */
static bool is_on(const struct config *config, const rd_kafka_message_t *message, const char *base,
                  struct str *name)
{
    const struct kafka_name start = kafka_name(config, base, STR(""));
    const struct str topic = str_from(rd_kafka_topic_name(message->rkt));
    *name = str_skip(topic, str_from(start.text).len + 1);
    return str_starts(topic, str_from(start.text));
}

bool topic_evidence_read(struct arena *arena, const struct installation *installation,
                         const rd_kafka_message_t *message, struct topic_evidence *out,
                         struct error *err)
{
    *out = (struct topic_evidence){0};
    if (kafka_unreadable(message).len)
        return true;
    if (!arena_copy(arena, kafka_body(message), &out->message, err))
        return false;
    struct str name;
    bool is_read = false;
    if (is_on(installation->config, message, "jobs", &name)) {
        out->kind = EVIDENCE_JOB;
        is_read = read_job(arena, installation, name, message, &out->row, err);
    } else if (is_on(installation->config, message, "results", &name)) {
        out->kind = EVIDENCE_RESULT;
        is_read = read_result(arena, name, out->message, &out->row, err);
    } else {
        out->kind = EVIDENCE_REQUEST;
        is_read = read_request(arena, installation, message, &out->row, err);
    }
    if (!is_read || !out->row.agent.len || !request_is_id(out->row.request_id))
        out->kind = 0;
    return is_read || err->kind == ERR_INVALID;
}

bool topic_evidence_is_ahead(const struct topic_evidence *evidence,
                             const struct request_row *stored)
{
    if (!stored || status_is_final(stored->status))
        return !stored;
    return evidence->kind == EVIDENCE_JOB ? evidence->row.attempt > stored->attempt
                                          : status_is_final(evidence->row.status);
}

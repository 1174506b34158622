#include "common/job.h"
#include "common/clock.h"
#include "common/kept_limits.h"
#include "common/trace.h"

static bool malformed(struct error *err, const char *key)
{
    return fail(err, ERR_INVALID, "the message's \"%s\" is missing or malformed", key);
}

static bool read_name(const struct json *message, const char *key, struct str *out,
                      struct error *err)
{
    *out = json_get_string(message, key);
    return str_is_name(*out, "_.:-", 128) || malformed(err, key);
}

static bool read_positive(const struct json *message, const char *key, int64_t *out,
                          struct error *err)
{
    return (json_get_int(message, key, out) && *out > 0) || malformed(err, key);
}

static bool read_time(const struct json *message, const char *key, int64_t *out, struct error *err)
{
    return clock_parse(json_get_string(message, key), out, err) || malformed(err, key);
}

static bool read_object(const struct json *message, const char *key, const struct json **out,
                        struct error *err)
{
    *out = json_get(message, key);
    return json_is(*out, JSON_OBJECT) || malformed(err, key);
}

/* Jobs, claims and outcomes all start with the job's name. */
static void open_message(struct buf *out, const struct job_name *name)
{
    json_open(out, NULL, '{');
    json_put_string(out, "id", name->id);
    json_put_string(out, "digest", name->digest);
    json_put_int(out, "attempt", name->attempt);
}

static bool read_message(struct arena *arena, struct str text, const struct json **message,
                         struct job_name *name, struct error *err)
{
    return json_parse(arena, text, JSON_MESSAGE_DEPTH, message, err) &&
           read_name(*message, "id", &name->id, err) &&
           read_name(*message, "digest", &name->digest, err) &&
           read_positive(*message, "attempt", &name->attempt, err);
}

void job_put(struct buf *out, const struct job *job, struct job_texts texts)
{
    open_message(out, &job->name);
    json_put_string(out, "request_id", job->request_id);
    json_put_string(out, "pool", job->pool);
    json_put_optional(out, TRACE_HEADER, job->traceparent);
    json_put_text(out, "deadline", clock_format(job->deadline).text);
    if (job->wants_findings)
        json_put_bool(out, "wants_findings", true);
    json_put_raw(out, "action", texts.action);
    if (texts.preview.len)
        json_put_raw(out, "preview", texts.preview);
    if (texts.changes.len)
        json_put_raw(out, "changes", texts.changes);
    json_close(out, '}');
}

bool job_read(struct arena *arena, struct str text, struct job *out, struct error *err)
{
    const struct json *message = NULL;
    if (!read_message(arena, text, &message, &out->name, err))
        return false;
    out->wants_findings = json_get_bool(message, "wants_findings");
    out->preview = json_get(message, "preview");
    out->changes = json_get(message, "changes");
    out->traceparent = json_get_string(message, TRACE_HEADER);
    if (!str_is(out->traceparent, traceparent_read(out->traceparent).text))
        return malformed(err, TRACE_HEADER);
    return read_name(message, "request_id", &out->request_id, err) &&
           read_name(message, "pool", &out->pool, err) &&
           read_time(message, "deadline", &out->deadline, err) &&
           read_object(message, "action", &out->action, err);
}

void job_put_claim(struct buf *out, const struct job_claim *claim, struct str printed)
{
    open_message(out, &claim->name);
    json_put_string(out, "nonce", claim->nonce);
    json_put_text(out, "issued_at", clock_format(claim->issued_at).text);
    json_put_optional(out, "workspaces", claim->workspaces);
    if (printed.len)
        json_put_raw(out, "printed", printed);
    if (claim->piece.part.len) {
        json_open(out, "piece", '{');
        json_put_string(out, "part", claim->piece.part);
        json_put_int(out, "offset", claim->piece.offset);
        json_put_int(out, "size", claim->piece.size);
        json_put_string(out, "base64", claim->piece.base64);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static bool read_piece(const struct json *piece, struct job_piece *out, struct error *err)
{
    out->part = json_get_string(piece, "part");
    out->base64 = json_get_string(piece, "base64");
    return !piece ||
           (out->part.len && out->base64.len && json_get_int(piece, "offset", &out->offset) &&
            json_get_int(piece, "size", &out->size) && out->offset >= 0 &&
            out->offset < out->size && out->size <= (int64_t)KEPT_PART_BYTES) ||
           malformed(err, "piece");
}

bool job_read_claim(struct arena *arena, struct str text, struct job_claim *out, struct error *err)
{
    const struct json *message = NULL;
    *out = (struct job_claim){0};
    return read_message(arena, text, &message, &out->name, err) &&
           read_name(message, "nonce", &out->nonce, err) &&
           read_time(message, "issued_at", &out->issued_at, err) &&
           (!json_get(message, "printed") || read_object(message, "printed", &out->printed, err)) &&
           read_piece(json_get(message, "piece"), &out->piece, err) &&
           (!json_get(message, "workspaces") ||
            read_name(message, "workspaces", &out->workspaces, err));
}

void job_put_lease(struct buf *out, const struct job_lease *lease)
{
    json_open(out, NULL, '{');
    json_put_string(out, "claim", lease->claim);
    json_put_bool(out, "run", lease->run);
    if (lease->run)
        json_put_int(out, "lease_ms", lease->lease_ms);
    json_put_optional(out, "reason", lease->reason);
    if (lease->kept_until)
        json_put_text(out, "kept_until", clock_format(lease->kept_until).text);
    json_close(out, '}');
}

bool job_read_lease(struct arena *arena, struct str text, struct job_lease *out, struct error *err)
{
    const struct json *message = NULL;
    if (!json_parse(arena, text, JSON_MESSAGE_DEPTH, &message, err))
        return false;
    *out = (struct job_lease){.run = json_get_bool(message, "run"),
                              .reason = json_get_string(message, "reason")};
    return read_name(message, "claim", &out->claim, err) &&
           (!json_get(message, "kept_until") ||
            read_time(message, "kept_until", &out->kept_until, err)) &&
           (!out->run || read_positive(message, "lease_ms", &out->lease_ms, err));
}

void job_put_outcome(struct buf *out, const struct job_outcome *outcome, struct str report)
{
    open_message(out, &outcome->name);
    json_put_string(out, "nonce", outcome->nonce);
    if (outcome->is_stale)
        json_put_bool(out, "stale", true);
    json_put_optional(out, "interrupted", outcome->interrupted);
    json_put_raw(out, "report", report);
    json_close(out, '}');
}

bool job_read_outcome(struct arena *arena, struct str text, struct job_outcome *out,
                      struct error *err)
{
    const struct json *message = NULL;
    if (!read_message(arena, text, &message, &out->name, err))
        return false;
    out->is_stale =
        json_get_bool(message, "stale") || json_get_bool(json_get(message, "report"), "stale");
    out->interrupted = json_get_string(message, "interrupted");
    return read_name(message, "nonce", &out->nonce, err) &&
           read_object(message, "report", &out->report, err);
}

/* Reads what export.c writes. The file may be anybody's work. */
#include "common/clock.h"
#include "common/io.h"
#include "warden/audit/export.h"
#include "warden/audit/render.h"
#include "warden/audit/verify.h"

#include <inttypes.h>

#define LINE_ARENA_BYTES (512 * MIB)

DEFINE_CLEANUP(FILE *, fclose)

struct reading {
    struct verifier verifier;
    struct str path;
    enum { AT_START, IN_RECORDS, IN_CHAINS, IN_EVENTS, AT_END } part;
    int64_t line_number;
    struct digest lines;          /* of an archive, so far */
    struct digest payload_digest; /* of the event before */
};

static bool get_time(const struct json *line, const char *key, int64_t *out, struct error *err)
{
    const struct str text = json_get_string(line, key);
    return clock_parse(text, out, err) && (str_is(text, clock_format(*out).text) ||
                                           fail(err, ERR_INVALID, "\"%s\" was rewritten", key));
}

static bool get_int(const struct json *line, const char *key, int64_t *out, struct error *err)
{
    return json_get_int(line, key, out) || fail(err, ERR_INVALID, "it has no \"%s\"", key);
}

static bool get_payload(struct arena *arena, const struct json *line, struct str *out,
                        struct error *err)
{
    const struct json *payload = json_get(line, "payload");
    if (!payload)
        return fail(err, ERR_INVALID, "it has no \"payload\"");
    CLEANUP(buf_release) struct buf text = buf_with_limit(RENDER_BYTES);
    json_put_value(&text, NULL, payload);
    return arena_copy_buf(arena, &text, out, err);
}

/* No hash covers another member, and one of another type would be hashed as empty text. */
static bool check_members(const struct json *line, const char *strings, const char *others,
                          struct error *err)
{
    JSON_EACH (member, line)
        if (!str_is_among(member->key, others) &&
            !(member->type == JSON_STRING && str_is_among(member->key, strings)))
            return fail(err, ERR_INVALID, "its \"%.*s\" was added or changed",
                        STR_ARG(member->key));
    return true;
}

static bool check_event_members(const struct json *line, const struct event_digests *digests,
                                struct error *err)
{
#define EVENT_STRINGS "at kind id agent actor session tool status rule approvers chain hash"
    if (json_get_bool(line, "erased"))
        return check_members(line, EVENT_STRINGS " payload_digest masked_digest",
                             "number seq payload erased", err);
    if (!json_get_bool(line, "masked"))
        return check_members(line, EVENT_STRINGS " salt", "number seq payload", err);
    return check_members(line, EVENT_STRINGS " payload_digest masked_digest",
                         "number seq payload masked", err) &&
           (str_is(json_get_string(line, "masked_digest"), digests->masked.hex) ||
            fail(err, ERR_INVALID, "its \"masked_digest\" is not that of its payload"));
}

static bool take_chain(struct reading *reading, const struct json *line, struct error *err)
{
    struct stored_chain stored = {.chain = {.id = json_get_string(line, "registers"),
                                            .writer = json_get_string(line, "writer"),
                                            .after_chain = json_get_string(line, "after_chain"),
                                            .after_hash = json_get_string(line, "after_hash")},
                                  .end.head = chain_hash_from(json_get_string(line, "head"))};
    return get_time(line, "started_at", &stored.chain.started_at, err) &&
           get_int(line, "after_seq", &stored.chain.after_seq, err) &&
           get_int(line, "length", &stored.end.length, err) &&
           verify_chain(&reading->verifier, &stored, err) &&
           check_members(line, "registers writer started_at after_chain after_hash head",
                         "after_seq length", err);
}

static bool get_erased(struct arena *arena, const struct json *line, struct event *event,
                       struct error *err)
{
    const struct str payload = json_get_string(line, "payload_digest");
    const struct str masked = json_get_string(line, "masked_digest");
    if (!str_is(event->payload, ERASED_PAYLOAD) || !chain_hash_from(payload).hex[0] ||
        (masked.len && !chain_hash_from(masked).hex[0]))
        return fail(err, ERR_INVALID, "it is not what an erased event looks like");
    return arena_printf(arena, &event->erased, err, "%.*s%.*s", STR_ARG(payload), STR_ARG(masked));
}

static bool take_event(struct reading *reading, struct arena *arena, const struct json *line,
                       struct error *err)
{
    struct stored_event stored = {.hash = json_get_string(line, "hash"),
                                  .event = {.chain = json_get_string(line, "chain"),
                                            .kind = json_get_string(line, "kind"),
                                            .request = json_get_string(line, "id"),
                                            .agent = json_get_string(line, "agent"),
                                            .actor = json_get_string(line, "actor"),
                                            .session = json_get_string(line, "session"),
                                            .tool = json_get_string(line, "tool"),
                                            .status = json_get_string(line, "status"),
                                            .rule = json_get_string(line, "rule"),
                                            .approvers = json_get_string(line, "approvers"),
                                            .salt = json_get_string(line, "salt")}};
    struct event *event = &stored.event;
    const bool is_masked = json_get_bool(line, "masked");
    if (!get_int(line, "number", &stored.number, err) || !get_int(line, "seq", &event->seq, err) ||
        !get_time(line, "at", &event->at, err) ||
        !get_payload(arena, line, is_masked ? &event->masked : &event->payload, err))
        return false;
    if (json_get_bool(line, "erased") && !get_erased(arena, line, event, err))
        return false;
    struct event_digests digests = chain_digests(event);
    if (is_masked)
        digests.payload = chain_hash_from(json_get_string(line, "payload_digest"));
    reading->payload_digest = digests.payload;
    return verify_event(&reading->verifier, &stored, &digests, err) &&
           check_event_members(line, &digests, err);
}

static bool take_unmasking(const struct reading *reading, struct arena *arena,
                           const struct json *line, struct error *err)
{
    struct event event = {.salt = json_get_string(line, "salt")};
    return get_payload(arena, line, &event.payload, err) &&
           (str_is(str_from(chain_digests(&event).payload.hex), reading->payload_digest.hex) ||
            fail(err, ERR_INVALID, "it is not the payload of the event before it"));
}

static bool take_archive_end(struct reading *reading, struct arena *arena, struct str text,
                             struct error *err)
{
    struct signed_record envelope;
    if (!signed_record_open(arena, text, &envelope, err))
        return false;
    if (!str_list_has(reading->verifier.index->keys, envelope.key))
        return fail(err, ERR_INVALID, "it was signed by %.*s, which is no accepted key",
                    STR_ARG(envelope.key));
    if (!str_is(json_get_string(envelope.record, "archive"), reading->lines.hex))
        return fail(err, ERR_INVALID, "the lines before it are not the ones that it signs");
    return get_time(envelope.record, "at", &reading->verifier.index->report->last_signed_at, err);
}

static bool take_line(struct reading *reading, struct str text, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(LINE_ARENA_BYTES);
    const bool is_archive = reading->verifier.is_partial;
    const struct json *line = NULL;
    if (reading->part == AT_END)
        return fail(err, ERR_INVALID, "it comes after the end");
    if (!json_parse(&arena, text, JSON_MESSAGE_DEPTH + 1, &line, err))
        return false;

    if (json_get(line, "record") && reading->part == IN_RECORDS) {
        char where[40];
        snprintf(where, sizeof where, "line %" PRId64, reading->line_number);
        return checkpoint_index_take(reading->verifier.index, text, where, err) &&
               check_members(line, "key signature", "record", err);
    }
    if (json_get(line, "registers") && reading->part <= IN_CHAINS) {
        reading->part = IN_CHAINS;
        return take_chain(reading, line, err);
    }
    if (is_archive ? json_get(line, "record") != NULL : str_is(text, EXPORT_ENDING)) {
        reading->part = AT_END;
        return !is_archive || take_archive_end(reading, &arena, text, err);
    }
    reading->part = IN_EVENTS;
    return is_archive && json_get(line, "unmasks") ? take_unmasking(reading, &arena, line, err)
                                                   : take_event(reading, &arena, line, err);
}

static bool take_heading(struct reading *reading, struct str text, struct error *err)
{
    reading->part = IN_RECORDS;
    reading->verifier.is_partial = str_is(text, ARCHIVE_HEADING);
    return reading->verifier.is_partial || str_is(text, EXPORT_HEADING) ||
           fail(err, ERR_INVALID, "%s is not from `warden audit export` or `warden audit prune`",
                reading->path.ptr);
}

bool export_verify(const char *path, struct checkpoint_index *index, struct error *err)
{
    CLEANUP(fclosep) FILE *in = fopen(path, "re");
    if (!in)
        return fail_errno(err, "cannot open %s", path);
    struct verify_report *report = index->report;
    struct reading reading = {.verifier.index = index, .path = str_from(path)};
    CLEANUP(buf_release) struct buf line = buf_with_limit(RENDER_BYTES);
    while (io_next_line(in, &line)) {
        reading.line_number++;
        struct str text = {0};
        const bool fits = buf_finish(&line, &text, err);
        if (reading.part == AT_START) {
            if (!take_heading(&reading, text, err))
                return false;
        } else if (!fits || !take_line(&reading, text, err)) {
            if (err->kind != ERR_INVALID)
                return false;
            verify_report_fault(report, "file", reading.path, "line %" PRId64 ": %s",
                                reading.line_number, err->text);
        }
        if (reading.verifier.is_partial)
            reading.lines = export_add_line(&reading.lines, text);
    }
    if (ferror(in))
        return fail_errno(err, "cannot read %s", path);
    if (reading.part != AT_END)
        verify_report_fault(report, "file", reading.path, "it was cut short");
    if (!verify_finish(&reading.verifier, err))
        return false;
    if (reading.verifier.is_partial) { /* its last line signs all of it */
        report->events_signed = report->events;
        report->events_witnessed = 0;
    }
    report->may_be_older_copy = false;
    return true;
}

#include "warden/audit/render.h"
#include "common/clock.h"
#include "common/document.h"
#include "common/text.h"
#include "warden/audit/csv.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SUMMARY_PART_BYTES = 100,
    COLUMN_WIDTH = 20,
    KIND_WIDTH = 20,
    ID_WIDTH = 24,
    AGENT_WIDTH = 12,
    TOOL_WIDTH = 12
};

/* A cell of a table, after a gap. */
static void add_column(struct buf *out, struct str text, size_t width)
{
    buf_add_text(out, "  ");
    text_add_visible(out, text.len ? text : STR("-"), TEXT_ONE_LINE);
    for (size_t used = text.len ?: 1; used < width; used++)
        buf_add_byte(out, ' ');
}

static void add_clipped(struct buf *out, struct str text)
{
    const struct str start = text_prefix(text, SUMMARY_PART_BYTES);
    buf_add_text(out, "  ");
    text_add_visible(out, start, TEXT_ONE_LINE);
    buf_add_text(out, start.len < text.len ? "..." : "");
}

/* A request.received has the answer in a member of its own, and that tells more than the verdict.
 */
static void add_summary(struct buf *out, const struct event *event, const struct json *payload)
{
    static const char *const telling[] = {"verdict", "status", "name",   "account",
                                          "rule",    "pool",   "reason", "note"};
    if (!payload)
        add_clipped(out, render_payload(event));
    if (json_get_bool(payload, "erased")) {
        if (event->status.len)
            add_clipped(out, event->status);
        add_clipped(out, STR("(erased)"));
    }
    const struct json *told = json_get(payload, "result") ?: payload;
    for (size_t i = 0; i < ARRAY_LEN(telling); i++)
        if (json_get_string(told, telling[i]).len)
            add_clipped(out, json_get_string(told, telling[i]));
    const struct str body = json_get_string(payload, "body");
    if (body.len && (!json_get(told, "reason") || str_is(event->kind, "request.received")))
        add_clipped(out, body);
}

static void add_actor(struct buf *out, const struct event *event)
{
    if (!event->actor.len)
        return;
    buf_add_text(out, "  by ");
    text_add_visible(out, event->actor, TEXT_ONE_LINE);
}

static void add_line(struct buf *out, const struct event *event, const struct json *payload)
{
    buf_add_text(out, clock_format(event->at).text);
    add_column(out, event->kind, KIND_WIDTH);
    add_column(out, event->request, ID_WIDTH);
    add_column(out, event->agent, AGENT_WIDTH);
    add_column(out, event->tool, TOOL_WIDTH);
    add_actor(out, event);
    add_summary(out, event, payload);
}

static void add_whole(struct buf *out, const struct stored_event *stored,
                      const struct json *payload)
{
    const struct event *event = &stored->event;
    buf_add_text(out, clock_format(event->at).text);
    add_column(out, event->kind, 0);
    add_actor(out, event);
    buf_printf(out, "  (number %" PRId64 ")", stored->number);
    if (!payload) {
        buf_add_text(out, "\n    ");
        text_add_visible(out, render_payload(event), TEXT_ONE_LINE);
    }
    JSON_EACH (member, payload) {
        buf_add_text(out, "\n    ");
        text_add_visible(out, member->key, TEXT_ONE_LINE);
        buf_add_text(out, ": ");
        if (member->type == JSON_STRING) {
            text_add_visible(out, member->text, TEXT_ONE_LINE);
            continue;
        }
        CLEANUP(buf_release) struct buf value = buf_with_limit(RENDER_BYTES);
        json_put_value(&value, NULL, member);
        struct str text;
        struct error err = {0};
        buf_add(out, buf_finish(&value, &text, &err) ? text : str_from(err.text));
    }
}

/* Byte for byte, so that the hash can be checked. What we cannot have written goes as a string. */
static void put_payload(struct buf *out, struct str text, const struct json *payload)
{
    CLEANUP(buf_release) struct buf again = buf_with_limit(RENDER_BYTES);
    if (payload)
        json_put_value(&again, NULL, payload);
    if (payload && str_equal((struct str){again.ptr, again.len}, text))
        json_put_raw(out, "payload", text);
    else
        json_put_string(out, "payload", text);
}

static void add_json(struct buf *out, const struct stored_event *stored, const struct json *payload,
                     enum render_form form)
{
    const bool is_cut = form == RENDER_CUT;
    const struct event *event = &stored->event;
    json_open(out, NULL, '{');
    json_put_int(out, "number", stored->number);
    json_put_text(out, "at", clock_format(event->at).text);
    json_put_string(out, "kind", event->kind);
    json_put_string(out, "id", event->request);
    json_put_string(out, "agent", event->agent);
    json_put_string(out, "actor", event->actor);
    json_put_string(out, "session", event->session);
    json_put_string(out, "tool", event->tool);
    json_put_string(out, "status", event->status);
    json_put_string(out, "rule", event->rule);
    json_put_string(out, "approvers", event->approvers);
    json_put_string(out, "chain", event->chain);
    json_put_int(out, "seq", event->seq);
    json_put_string(out, "hash", stored->hash);
    /* With the salt, a masked value could be guessed. */
    if (event->masked.len || event->erased.len || is_cut) {
        const struct event_digests digests = chain_digests(event);
        json_put_text(out, "payload_digest", digests.payload.hex);
        if (event->masked.len)
            json_put_bool(out, "masked", true);
        json_put_optional(out, "masked_digest", str_from(digests.masked.hex));
    } else {
        json_put_string(out, "salt", event->salt);
    }
    if (event->erased.len)
        json_put_bool(out, "erased", true);
    if (is_cut)
        json_put_bool(out, "cut", true);
    else if (form == RENDER_STORED)
        json_put_raw(out, "payload", render_payload(event));
    else
        put_payload(out, render_payload(event), payload);
    json_close(out, '}');
}

struct str render_payload(const struct event *event)
{
    return event->masked.len ? event->masked : event->payload;
}

const struct json *render_parse(struct arena *arena, const struct event *event)
{
    const struct json *payload = NULL;
    struct error ignored;
    const bool parsed =
        json_parse(arena, render_payload(event), JSON_MESSAGE_DEPTH, &payload, &ignored);
    return parsed && payload->type == JSON_OBJECT ? payload : NULL;
}

void render_heading(struct buf *out, enum render_form form)
{
    if (form == RENDER_CSV)
        buf_add_text(
            out, "number,at,kind,id,agent,actor,session,tool,status,rule,approvers,payload\r\n");
}

static void add_csv(struct buf *out, const struct stored_event *stored)
{
    const struct event *event = &stored->event;
    const struct clock_text at = clock_format(event->at);
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, stored->number);
    const struct str cells[] = {str_from(number), str_from(at.text), event->kind,
                                event->request,   event->agent,      event->actor,
                                event->session,   event->tool,       event->status,
                                event->rule,      event->approvers,  render_payload(event)};
    csv_add_row(out, cells, ARRAY_LEN(cells));
}

void render_event(struct buf *out, const struct stored_event *event, enum render_form form)
{
    if (form == RENDER_CSV) {
        add_csv(out, event);
        return;
    }
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RENDER_ARENA_BYTES);
    const bool reads_payload = form != RENDER_STORED && form != RENDER_CUT;
    const struct json *payload = reads_payload ? render_parse(&arena, &event->event) : NULL;
    if (form == RENDER_LINE)
        add_line(out, &event->event, payload);
    else if (form == RENDER_SUMMARY)
        add_summary(out, &event->event, payload);
    else if (form == RENDER_WHOLE)
        add_whole(out, event, payload);
    else
        add_json(out, event, payload, form);
    buf_add_byte(out, '\n');
}

static void add_count_row(struct buf *out, const char *events, const struct str *values,
                          size_t count, enum render_form form)
{
    if (form == RENDER_CSV) {
        struct str cells[1 + FACETS] = {str_from(events)};
        for (size_t i = 0; i < count; i++)
            cells[1 + i] = values[i];
        csv_add_row(out, cells, 1 + count);
        return;
    }
    buf_printf(out, "%9s", events);
    for (size_t i = 0; i < count; i++)
        add_column(out, values[i], i + 1 < count ? COLUMN_WIDTH : 0);
    buf_add_byte(out, '\n');
}

void render_count_heading(struct buf *out, const struct grouping *by, enum render_form form)
{
    struct str names[FACETS];
    for (size_t i = 0; i < by->count; i++)
        names[i] = str_from(search_facet_name(by->facets[i]));
    if (form != RENDER_JSON)
        add_count_row(out, "events", names, by->count, form);
}

void render_count(struct buf *out, const struct grouping *by, const struct str *values,
                  int64_t events, enum render_form form)
{
    if (form != RENDER_JSON) {
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, events);
        add_count_row(out, number, values, by->count, form);
        return;
    }
    CLEANUP(doc_release) struct doc doc = doc_new_object(RENDER_BYTES);
    doc_int(doc, "events", events);
    for (size_t i = 0; i < by->count; i++)
        doc_string(doc, search_facet_name(by->facets[i]), values[i]);
    doc_write(doc, out);
    buf_add_byte(out, '\n');
}

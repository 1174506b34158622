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
    TOOL_WIDTH = 12,
    STATUS_WIDTH = 9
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

/* alice approved:"Checked." | bob denied */
static void add_decisions(struct buf *out, const struct request_record *record)
{
    for (size_t i = 0; i < record->decision_count; i++) {
        const struct record_decision *decision = &record->decisions[i];
        buf_printf(out, "%s%.*s %s%s", i ? " | " : "", STR_ARG(decision->account),
                   decision->approves ? "approved" : "denied", decision->is_void ? " (void)" : "");
        if (!decision->note.len)
            continue;
        /* Quoted, so that a note cannot pass for somebody else's decision. */
        buf_add_text(out, ":");
        json_put_string(out, NULL, decision->note);
    }
}

static void add_request_line(struct buf *out, const struct request_record *record)
{
    const struct found_request *row = &record->row;
    const struct str who = record->cancelled_by.len ? record->cancelled_by : row->approvers;
    buf_add_text(out, clock_format(row->created_at).text);
    add_column(out, str_from(status_name(row->status)), STATUS_WIDTH);
    add_column(out, row->id, ID_WIDTH);
    add_column(out, row->agent, AGENT_WIDTH);
    add_column(out, row->session, AGENT_WIDTH);
    add_column(out, row->tool, TOOL_WIDTH);
    add_column(out, row->rule, 0);
    if (who.len) {
        buf_add_text(out, "  by ");
        text_add_visible(out, who, TEXT_ONE_LINE);
    }
    add_clipped(out, row->is_erased ? STR("(erased)") : record->summary);
    add_clipped(out, record->reason);
    buf_add_byte(out, '\n');
}

static void put_decisions(struct buf *out, const struct request_record *record)
{
    json_open(out, "decisions", '[');
    for (size_t i = 0; i < record->decision_count; i++) {
        const struct record_decision *decision = &record->decisions[i];
        json_open(out, NULL, '{');
        json_put_text(out, "at", clock_format(decision->at).text);
        json_put_string(out, "account", decision->account);
        json_put_text(out, "decision", decision->approves ? "approved" : "denied");
        json_put_optional(out, "note", decision->note);
        json_put_optional(out, "changed_to", decision->changed_to);
        json_put_optional(out, "taken_over_from", decision->taken_over_from);
        if (decision->is_void)
            json_put_bool(out, "void", true);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_request_json(struct buf *out, const struct request_record *record)
{
    const struct found_request *row = &record->row;
    json_open(out, NULL, '{');
    json_put_string(out, "id", row->id);
    json_put_text(out, "created_at", clock_format(row->created_at).text);
    json_put_text(out, "changed_at", clock_format(row->changed_at).text);
    json_put_string(out, "agent", row->agent);
    json_put_string(out, "session", row->session);
    json_put_string(out, "request_id", row->request_id);
    json_put_string(out, "tool", row->tool);
    json_put_text(out, "status", status_name(row->status));
    json_put_string(out, "reason", record->reason);
    json_put_string(out, "verdict", record->verdict);
    json_put_string(out, "rule", row->rule);
    json_put_string(out, "rule_reason", record->rule_reason);
    json_open(out, "approvers", '[');
    for (struct str rest = row->approvers, name; rest.len;) {
        str_cut(rest, ',', &name, &rest);
        json_put_string(out, NULL, name);
    }
    json_close(out, ']');
    put_decisions(out, record);
    json_put_optional(out, "cancelled_by", record->cancelled_by);
    json_put_optional(out, "replaced_by", row->replaced_by);
    json_put_string(out, "summary", record->summary);
    if (record->parameters.len)
        json_put_raw(out, "parameters", record->parameters);
    if (record->is_masked)
        json_put_bool(out, "masked", true);
    if (row->is_erased)
        json_put_bool(out, "erased", true);
    if (row->is_pruned)
        json_put_bool(out, "pruned", true);
    json_close(out, '}');
    buf_add_byte(out, '\n');
}

void render_request_heading(struct buf *out, enum render_form form)
{
    if (form == RENDER_CSV)
        buf_add_text(out, "id,created_at,changed_at,agent,session,request_id,tool,status,reason,"
                          "verdict,rule,rule_reason,approvers,decisions,cancelled_by,replaced_by,"
                          "summary,parameters\r\n");
}

static void add_request_csv(struct buf *out, const struct request_record *record)
{
    const struct found_request *row = &record->row;
    const struct clock_text created = clock_format(row->created_at);
    const struct clock_text changed = clock_format(row->changed_at);
    CLEANUP(buf_release) struct buf decisions = buf_with_limit(RENDER_BYTES);
    add_decisions(&decisions, record);
    if (decisions.state != BUF_OK)
        out->state = decisions.state;
    const struct str cells[] = {row->id,
                                str_from(created.text),
                                str_from(changed.text),
                                row->agent,
                                row->session,
                                row->request_id,
                                row->tool,
                                str_from(status_name(row->status)),
                                record->reason,
                                record->verdict,
                                row->rule,
                                record->rule_reason,
                                row->approvers,
                                {decisions.ptr, decisions.len},
                                record->cancelled_by,
                                row->replaced_by,
                                row->is_erased ? STR("(erased)") : record->summary,
                                record->parameters};
    csv_add_row(out, cells, ARRAY_LEN(cells));
}

void render_request(struct buf *out, const struct request_record *record, enum render_form form)
{
    if (form == RENDER_CSV)
        add_request_csv(out, record);
    else if (form == RENDER_LINE)
        add_request_line(out, record);
    else
        add_request_json(out, record);
}

const char *render_unit(const struct search_filter *filter)
{
    return filter->of_requests ? "requests" : "events";
}

static void add_count_row(struct buf *out, const char *total, const struct str *values,
                          size_t count, enum render_form form)
{
    if (form == RENDER_CSV) {
        struct str cells[1 + FACETS] = {str_from(total)};
        for (size_t i = 0; i < count; i++)
            cells[1 + i] = values[i];
        csv_add_row(out, cells, 1 + count);
        return;
    }
    buf_printf(out, "%9s", total);
    for (size_t i = 0; i < count; i++)
        add_column(out, values[i], i + 1 < count ? COLUMN_WIDTH : 0);
    buf_add_byte(out, '\n');
}

void render_count_heading(struct buf *out, const char *unit, const struct grouping *by,
                          enum render_form form)
{
    struct str names[FACETS];
    for (size_t i = 0; i < by->count; i++)
        names[i] = str_from(search_facet_name(by->facets[i]));
    if (form != RENDER_JSON)
        add_count_row(out, unit, names, by->count, form);
}

void render_count(struct buf *out, const char *unit, const struct grouping *by,
                  const struct str *values, int64_t count, enum render_form form)
{
    if (form != RENDER_JSON) {
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, count);
        add_count_row(out, number, values, by->count, form);
        return;
    }
    CLEANUP(doc_release) struct doc doc = doc_new_object(RENDER_BYTES);
    doc_int(doc, unit, count);
    for (size_t i = 0; i < by->count; i++)
        doc_string(doc, search_facet_name(by->facets[i]), values[i]);
    doc_write(doc, out);
    buf_add_byte(out, '\n');
}

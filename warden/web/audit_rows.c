#include "warden/web/audit_rows.h"
#include "common/text.h"
#include "warden/audit/render.h"
#include "warden/web/page.h"

enum { REASON_BYTES = 400 };

struct doc audit_rows_add_event(struct doc list, const struct stored_event *stored)
{
    const struct doc data = doc_object(list, NULL);
    const struct event *event = &stored->event;
    doc_int(data, "number", stored->number);
    page_put_time(data, "time", event->at);
    doc_string(data, "kind", event->kind);
    doc_string(data, "id", event->request);
    doc_string(data, "agent", event->agent);
    doc_string(data, "session", event->session);
    doc_string(data, "tool", event->tool);
    doc_string(data, "actor", event->actor);
    doc_string(data, "status", event->status);
    doc_bool(data, "masked", event->masked.len > 0);
    return data;
}

size_t audit_rows_put_event(void *out, const struct stored_event *event)
{
    CLEANUP(buf_release) struct buf summary = buf_with_limit(RENDER_BYTES);
    render_event(&summary, event, RENDER_SUMMARY);
    const struct doc item = audit_rows_add_event(*(const struct doc *)out, event);
    doc_string(item, "summary", str_trim(doc_built(item, &summary)));
    return doc_size(item);
}

/* Those who decided without a decision on this request did so by a grant, or on an equal one. */
static void put_deciders(struct doc data, const struct request_record *record)
{
    const struct doc decisions = doc_array(data, "decisions");
    for (size_t i = 0; i < record->decision_count; i++) {
        const struct record_decision *decision = &record->decisions[i];
        const struct doc item = doc_object(decisions, NULL);
        doc_string(item, "account", decision->account);
        doc_bool(item, "approves", decision->approves);
        doc_string(item, "note", decision->note);
        doc_string(item, "changed_to", decision->changed_to);
        doc_bool(item, "was_taken_over", decision->taken_over_from.len > 0);
        doc_bool(item, "is_void", decision->is_void);
    }
    doc_string(data, "other_deciders", record->decision_count ? STR("") : record->row.approvers);
    doc_string(data, "cancelled_by", record->cancelled_by);
}

struct doc audit_rows_add_request(struct doc list, const struct request_record *record)
{
    const struct found_request *row = &record->row;
    const struct doc data = doc_object(list, NULL);
    doc_string(data, "id", row->id);
    page_put_time(data, "time", row->created_at);
    doc_string(data, "agent", row->agent);
    doc_string(data, "session", row->session);
    doc_string(data, "tool", row->tool);
    doc_text(data, "status", status_name(row->status));
    doc_string(data, "brief", record->summary);
    doc_string(data, "changes_summary", row->changes_summary);
    doc_string(data, "verdict", record->verdict);
    doc_string(data, "rule", row->rule);
    doc_string(data, "rule_reason", record->rule_reason);
    doc_bool(data, "was_erased", row->is_erased);
    doc_bool(data, "was_pruned", row->is_pruned && !row->is_erased);
    put_deciders(data, record);

    /* A rejection's reason is its note, which stands with the decision. */
    const bool repeats = str_equal(record->reason, record->rule_reason) ||
                         (row->status == STATUS_REJECTED && record->decision_count);
    const struct str whole = repeats ? STR("") : record->reason;
    const struct str start = text_prefix(whole, REASON_BYTES);
    doc_string(data, "outcome", start);
    doc_bool(data, "outcome_goes_on", start.len < whole.len);
    return data;
}

size_t audit_rows_put_request(void *out, const struct request_record *record)
{
    return doc_size(audit_rows_add_request(*(const struct doc *)out, record));
}

void audit_rows_add_fact(struct doc facts, struct str label, const struct json *value)
{
    const struct doc fact = doc_object(facts, NULL);
    doc_string(fact, "label", label);
    if (value->type == JSON_STRING)
        doc_string(fact, "text", value->text);
    else
        doc_value(fact, "text", value); /* a template shows it as JSON text */
    doc_bool(fact, "keeps_lines", true);
}

#include "warden/audit/request_record.h"
#include "common/text.h"
#include "warden/audit/render.h"
#include "warden/present/describe.h"
#include "warden/store/request_events.h"

#include <stdlib.h>
#include <sys/param.h>

/* So that so many of the largest requests fit into the arena. */
enum { RECORDS_AT_ONCE = 128, RECORDS_WITH_OUTPUT = 16, BODY_START_BYTES = 200 };

/* An event, and whom it concerns. An approval that was taken over concerns two. */
struct place {
    int64_t number;
    struct request_record *record;
};

struct batch {
    struct arena *arena; /* not the transaction's, which a cursor stands in for */
    bool with_output;
    struct place *places; /* by number */
    size_t count, next;
};

static bool copy_json(struct batch *batch, const struct json *value, struct str *out,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(RENDER_BYTES);
    if (value)
        json_put_value(&text, NULL, value);
    return arena_copy_buf(batch->arena, &text, out, err);
}

static bool copy_member(struct batch *batch, const struct json *object, const char *key,
                        struct str *out, struct error *err)
{
    const struct str text = json_get_string(object, key);
    return !text.len || arena_copy(batch->arena, text, out, err);
}

static bool take_result(struct batch *batch, struct request_record *record,
                        const struct json *result, struct error *err)
{
    return !result || (copy_member(batch, result, "reason", &record->reason, err) &&
                       (!batch->with_output || copy_json(batch, result, &record->result, err)));
}

static bool take_verdict(struct batch *batch, struct request_record *record,
                         const struct json *payload, struct error *err)
{
    const struct json *action = json_get(payload, "action");
    return copy_member(batch, payload, "verdict", &record->verdict, err) &&
           copy_member(batch, payload, "reason", &record->rule_reason, err) &&
           (!action ||
            (describe_briefly(batch->arena, action, &record->summary, err) &&
             copy_json(batch, json_get(action, "parameters"), &record->parameters, err)));
}

static bool take_decision(struct batch *batch, struct request_record *record,
                          const struct event *event, const struct json *payload, struct error *err)
{
    if (!ARENA_PUSH(batch->arena, record->decisions, record->decision_count, err))
        return false;
    struct record_decision *decision = &record->decisions[record->decision_count - 1];
    *decision = (struct record_decision){.at = event->at,
                                         .approves = str_is(event->kind, "approval.given")};
    return arena_copy(batch->arena, event->actor, &decision->account, err) &&
           copy_member(batch, payload, "note", &decision->note, err) &&
           copy_member(batch, payload, "changed_to", &decision->changed_to, err) &&
           (str_equal(event->request, record->row.id) ||
            arena_copy(batch->arena, event->request, &decision->taken_over_from, err));
}

static bool take_event(struct batch *batch, struct request_record *record,
                       const struct event *event, struct error *err)
{
    const struct str kind = event->kind;
    record->is_masked |= event->masked.len > 0;
    if (str_is(kind, "approval.preview_changed"))
        for (size_t i = 0; i < record->decision_count; i++)
            record->decisions[i].is_void = true;
    if (record->row.status == STATUS_CANCELLED && str_is(kind, "request.finished") &&
        !arena_copy(batch->arena, event->actor, &record->cancelled_by, err))
        return false;
    if (!str_is_among(kind, "request.received request.decided request.pending request.finished "
                            "approval.given approval.denied changes.listed"))
        return true;

    CLEANUP(arena_release) struct arena scratch = arena_with_limit(RENDER_ARENA_BYTES);
    const struct json *payload = render_parse(&scratch, event);
    if (str_starts(kind, STR("approval.")))
        return take_decision(batch, record, event, payload, err);
    if (str_is(kind, "changes.listed"))
        return !batch->with_output || record->row.is_erased ||
               copy_json(batch, payload, &record->changes, err);
    if (str_is_among(kind, "request.pending request.finished"))
        return take_result(batch, record, payload, err);
    const struct str body = text_prefix(json_get_string(payload, "body"), BODY_START_BYTES);
    return (!body.len || arena_copy(batch->arena, body, &record->summary, err)) &&
           take_verdict(batch, record, payload, err) &&
           take_result(batch, record, json_get(payload, "result"), err);
}

static bool visit_event(const struct stored_event *stored, void *context, struct error *err)
{
    struct batch *batch = context;
    for (; batch->next < batch->count && batch->places[batch->next].number <= stored->number;
         batch->next++) {
        const struct place *place = &batch->places[batch->next];
        if (place->number == stored->number &&
            !take_event(batch, place->record, &stored->event, err))
            return fail_context(err, "the request %.*s", STR_ARG(place->record->row.id));
    }
    return true;
}

static bool add_places(struct batch *batch, struct request_record *record,
                       struct event_numbers numbers, struct error *err)
{
    for (size_t i = 0; i < numbers.count; i++) {
        if (!ARENA_PUSH(batch->arena, batch->places, batch->count, err))
            return false;
        batch->places[batch->count - 1] = (struct place){numbers.items[i], record};
    }
    return true;
}

static int compare_places(const void *a, const void *b)
{
    const int64_t left = ((const struct place *)a)->number;
    const int64_t right = ((const struct place *)b)->number;
    return (left > right) - (left < right);
}

static bool read_events(struct txn *txn, struct batch *batch, struct error *err)
{
    if (batch->count == 0)
        return true;
    qsort(batch->places, batch->count, sizeof *batch->places, compare_places);
    struct event_numbers all = {ARENA_NEW(batch->arena, int64_t, batch->count, err), batch->count};
    for (size_t i = 0; all.items && i < all.count; i++)
        all.items[i] = batch->places[i].number;
    return all.items && stored_event_each(txn, all, visit_event, batch, err);
}

static bool take_pruned(struct batch *batch, struct request_record *record, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(RENDER_ARENA_BYTES);
    const struct event stand_in = {.payload = record->row.pruned_result};
    return !stand_in.payload.len ||
           take_result(batch, record, render_parse(&scratch, &stand_in), err);
}

static bool visit_some(struct txn *txn, struct str_list ids, const struct record_reader *reader,
                       struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RENDER_ARENA_BYTES);
    struct batch batch = {.arena = &arena, .with_output = reader->with_output};
    struct found_request *rows = NULL;
    struct event_numbers *own = NULL;
    struct request_record *records = ARENA_NEW(&arena, struct request_record, ids.count, err);
    if (!records || !request_search_read(txn, ids, &rows, err) ||
        !request_events_of_each(txn, ids, &own, err))
        return false;
    for (size_t i = 0; i < ids.count; i++) {
        struct event_numbers taken_over = {0};
        records[i] = (struct request_record){.row = rows[i]};
        if ((rows[i].has_taken_over &&
             !request_events_taken_over(txn, reader->viewer, rows[i].id, &taken_over, err)) ||
            !take_pruned(&batch, &records[i], err) ||
            !add_places(&batch, &records[i], taken_over, err) ||
            !add_places(&batch, &records[i], own[i], err))
            return false;
    }
    if (!read_events(txn, &batch, err))
        return false;
    for (size_t i = 0; i < ids.count && !(reader->enough && *reader->enough); i++)
        if (!reader->visit(&records[i], reader->context, err))
            return false;
    return true;
}

bool request_record_each(struct txn *txn, struct str_list ids, const struct record_reader *reader,
                         struct error *err)
{
    const size_t at_once = reader->with_output ? RECORDS_WITH_OUTPUT : RECORDS_AT_ONCE;
    for (size_t i = 0; i < ids.count && !(reader->enough && *reader->enough); i += at_once)
        if (!visit_some(txn, (struct str_list){ids.items + i, MIN(ids.count - i, at_once)}, reader,
                        err))
            return false;
    return true;
}

#include "warden/audit/erase.h"
#include "common/clock.h"
#include "warden/audit/verify_database.h"
#include "warden/store/audit.h"

#include <inttypes.h>

static void add_row(int64_t group, struct str row, void *sum)
{
    (void)group;
    *(struct digest *)sum = verify_database_add_row(sum, row);
}

/* Their rows are about to be signed anew, which must not make a change to one look right. */
static bool check_prunings(const struct eraser *eraser, struct txn *txn,
                           struct event_numbers prunings, struct error *err)
{
    struct verify_report report = {.is_silent = true};
    CLEANUP(checkpoint_index_close) struct checkpoint_index index = {0};
    checkpoint_index_open_for_lengths(&index, eraser->keys, &report);
    if (prunings.count && !verify_database_read_records(txn, &index, err))
        return false;
    for (size_t i = 0; i < prunings.count; i++) {
        const struct signed_rows *recorded = signed_rows_find(&index.prunings, prunings.items[i]);
        struct digest sum = {""};
        if (!pruning_each_row(txn, prunings.items[i], add_row, &sum, err))
            return false;
        if (!recorded || !str_is(str_from(sum.hex), recorded->digest.hex))
            return fail(err, ERR_INVALID,
                        "the rows of the pruning through number %" PRId64 " are not as an "
                        "accepted key has signed them; see `warden audit verify`",
                        prunings.items[i]);
    }
    return true;
}

static bool put_hash(const struct stored_event *stored, void *record, struct error *err)
{
    (void)err;
    json_put_string(record, NULL, stored->hash);
    return true;
}

static bool put_scope(struct txn *txn, const struct erasure_plan *plan, struct buf *record,
                      struct error *err)
{
    if (plan->before != ERASURE_ANY_AGE) {
        json_put_text(record, "before", clock_format(plan->before).text);
        return true;
    }
    json_put_strings(record, "requests", plan->requests);
    json_open(record, "events", '[');
    if (!stored_event_each(txn, plan->events, put_hash, record, err))
        return false;
    json_close(record, ']');
    return true;
}

static bool put_prunings(struct txn *txn, struct event_numbers prunings, struct buf *record,
                         struct error *err)
{
    json_open(record, "prunings", '[');
    for (size_t i = 0; i < prunings.count; i++) {
        struct digest sum = {""};
        if (!pruning_each_row(txn, prunings.items[i], add_row, &sum, err))
            return false;
        json_open(record, NULL, '{');
        json_put_int(record, "through", prunings.items[i]);
        json_put_text(record, "rows", sum.hex);
        json_close(record, '}');
    }
    json_close(record, ']');
    return true;
}

static bool audit_erasure(const struct eraser *eraser, struct txn *txn, int64_t number,
                          const struct erasure_plan *plan, struct erasure_counts counts,
                          struct error *err)
{
    const bool is_by_age = plan->before != ERASURE_ANY_AGE;
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_int(&payload, "erasure", number);
    json_put_int(&payload, "requests", counts.requests);
    json_put_int(&payload, "events", counts.events);
    if (is_by_age)
        json_put_text(&payload, "before", clock_format(plan->before).text);
    json_put_optional(&payload, "reason", eraser->reason);
    json_close(&payload, '}');
    return audit_add(txn, "audit.erased", (struct audit_subject){.actor = eraser->actor}, &payload,
                     err) &&
           (is_by_age || erasure_audit_requests(txn, number, eraser->actor, err));
}

bool erase_planned(struct eraser *eraser, struct txn *txn, int64_t number,
                   const struct erasure_plan *plan, struct error *err)
{
    struct event_numbers prunings = {0};
    struct erasure_counts counts = {0};
    struct digest rows = {""};
    if (!erasure_find_prunings(txn, plan, &prunings, err) ||
        !check_prunings(eraser, txn, prunings, err) ||
        !erasure_apply(txn, number, plan, &counts, err) ||
        !erasure_each_row(txn, number, add_row, &rows, err))
        return false;
    if (!counts.events && !rows.hex[0])
        return true;
    eraser->done.requests += counts.requests;
    eraser->done.events += counts.events;

    CLEANUP(buf_release) struct buf record = buf_with_limit(SIGNED_RECORD_MAX_BYTES - KIB);
    CLEANUP(buf_release) struct buf line = buf_with_limit(SIGNED_RECORD_MAX_BYTES);
    json_open(&record, NULL, '{');
    json_put_text(&record, "type", "erase");
    json_put_int(&record, "number", number);
    json_put_text(&record, "at", clock_format(txn->now).text);
    json_put_text(&record, "rows", rows.hex);
    if (!put_scope(txn, plan, &record, err) || !put_prunings(txn, prunings, &record, err))
        return false;
    json_put_raw(&record, "chains", STR("[]"));
    json_close(&record, '}');
    struct str text = {0};
    return buf_finish(&record, &text, err) && signed_record_put(&line, eraser->key, text, err) &&
           buf_finish(&line, &text, err) && erasure_add_record(txn, number, text, err) &&
           audit_erasure(eraser, txn, number, plan, counts, err);
}

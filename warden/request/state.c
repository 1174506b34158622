#include "warden/request/state.h"
#include "warden/request/agent_state.h"
#include "warden/request/notify.h"
#include "warden/request/received_event.h"
#include "warden/store/audit.h"
#include "warden/store/counters.h"
#include "warden/store/outbox.h"

#define TO(status) (1U << STATUS_##status)
/* A job, the caller's own work, or what the warden carries out itself. */
#define GO_AHEAD (TO(QUEUED) | TO(ALLOWED) | TO(SUCCEEDED) | TO(FAILED))
#define WAIT (TO(CHECKING) | TO(PENDING))
#define REFUSE (TO(DENIED) | TO(REJECTED) | TO(CANCELLED))

/* No move leads from a final status. */
static const unsigned legal_moves[] = {
    [STATUS_NEW] = GO_AHEAD | WAIT | REFUSE | TO(INVALID),
    [STATUS_CHECKING] = GO_AHEAD | WAIT | REFUSE | TO(INVALID),
    [STATUS_PENDING] = GO_AHEAD | WAIT | REFUSE | TO(EXPIRED),
    [STATUS_QUEUED] = TO(RUNNING) | TO(EXPIRED) | TO(CANCELLED) | TO(FAILED) | TO(UNKNOWN),
    [STATUS_RUNNING] = TO(SUCCEEDED) | TO(FAILED) | TO(UNKNOWN) | TO(QUEUED) | TO(CHECKING),
};

bool request_may_move(enum status from, enum status to)
{
    return legal_moves[from] & 1U << to;
}

bool request_transition(struct txn *txn, struct request_row *row, enum status to, struct error *err)
{
    const enum status from = row->status;
    const bool recovers = row->is_being_recovered && !status_is_final(from) && status_is_final(to);
    if (!request_may_move(from, to) && !recovers)
        return fail(err, ERR_INTERNAL, "request %.*s cannot go from %s to %s", STR_ARG(row->id),
                    status_name(from), status_name(to));
    row->status = to;
    /* To change a request must not be a way to read whatever the rules let its agent read. */
    if (!row->prompt.len && !row->undoes.len && to != STATUS_CHECKING)
        row->needs = STR("");
    return agent_state_move(txn, row, from, err) && requests_save_move(txn, row, from, err) &&
           notify_move(txn, row, from, err);
}

bool request_repeat_answer(struct txn *txn, const struct request_row *row, struct error *err)
{
    if (row->parent.len || row->undoes.len ||
        (!status_is_final(row->status) && row->status != STATUS_PENDING))
        return true;
    /* Only a request that has waited for people gets two answers that differ. */
    struct outbox_message message = {
        .key = row->request_id, .payload = row->result, .in_order = row->prompt.len > 0};
    if (!arena_printf(&txn->arena, &message.topic, err, "results.%.*s", STR_ARG(row->agent)))
        return false;
    outbox_add(txn, &message);
    return true;
}

static bool audit_answer(struct txn *txn, const struct request_row *row,
                         const struct result *result, const struct buf *text, struct str actor,
                         struct error *err)
{
    struct audit_subject subject = audit_about(row, actor);
    if (!row->parent.len) /* so that a count by status is one of requests */
        subject.status = str_from(status_name(result->status));
    if (audit_withholds_output(row) && result->output) /* the reason may quote the output */
        subject.withheld = "reason stdout stdout_base64 stderr content structured files tables";
    return audit_add(txn, status_is_final(result->status) ? "request.finished" : "request.pending",
                     subject, text, err);
}

bool request_answer(struct txn *txn, struct request_row *row, struct result result,
                    struct str actor, struct error *err)
{
    result.request_id = row->request_id;
    result.rule = row->rule;
    result.decided_by = row->decided_by;
    if (status_went_ahead(result.status))
        result.marks = row->marks;
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_MAX_BYTES);
    result_put(&text, &result);
    if (!arena_copy_buf(&txn->arena, &text, &row->result, err))
        return fail_context(err, "the result");
    if (!request_transition(txn, row, result.status, err))
        return false;
    counters_answer(txn, row);
    return (row->received_event ? received_event_close(txn, row->received_event, row->result, err)
                                : audit_answer(txn, row, &result, &text, actor, err)) &&
           (!status_is_final(row->status) || agent_state_end(txn, row, err)) &&
           notify_answer(txn, row, err) && request_repeat_answer(txn, row, err);
}

bool request_adopt_answer(struct txn *txn, struct request_row *row, enum status status,
                          struct str actor, struct error *err)
{
    struct audit_subject subject = audit_about(row, actor);
    subject.status = str_from(status_name(status));
    subject.withheld = "reason parameters output"; /* what is sensitive in them may be forgotten */
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_MAX_BYTES);
    buf_add(&text, row->result);
    return request_transition(txn, row, status, err) &&
           audit_add(txn, "request.finished", subject, &text, err) &&
           agent_state_end(txn, row, err) && notify_answer(txn, row, err);
}

#include "warden/request/side_job.h"
#include "common/clock.h"
#include "warden/request/agent_state.h"
#include "warden/request/job_queue.h"
#include "warden/store/audit.h"

static bool audit_start(struct txn *txn, const struct request_row *parent,
                        const struct side_job *job, struct error *err)
{
    CLEANUP(buf_release) struct buf waits = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&waits, NULL, '{');
    json_put_text(&waits, "name", job->purpose);
    json_put_string(&waits, "side_job", parent->side);
    json_put_text(&waits, "due_at", clock_format(parent->due_at).text);
    json_close(&waits, '}');

    CLEANUP(buf_release) struct buf made = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&made, NULL, '{');
    json_put_text(&made, "name", job->purpose);
    json_put_string(&made, "parent", parent->id);
    json_put_optional(&made, "rule", job->rule);
    json_put_text(&made, "digest", job->action->digest.hex);
    json_put_raw(&made, "action", job->action->json);
    json_close(&made, '}');

    struct audit_subject subject = audit_about(parent, STR(""));
    if (!audit_add(txn, "request.checking", subject, &waits, err))
        return false;
    subject.request = parent->side;
    subject.tool = job->tool_name;
    subject.rule = job->rule;
    return audit_add(txn, "side_job.created", subject, &made, err);
}

bool side_job_start(const struct service *service, struct txn *txn, struct request_row *parent,
                    const struct side_job *job, struct error *err)
{
    REQUIRE(job->action->runs);
    struct request_row row = {
        .parent = parent->id,
        .agent = parent->agent,
        .session_id = parent->session_id,
        .tool_name = job->tool_name,
        .action = job->action->json,
        .digest = str_from(job->action->digest.hex),
        .sensitive = parent->sensitive,
        .rule = job->rule,
        .binds = job->binds,
    };
    /* Tools pass the request_id on as an idempotency key, so it is never the parent's. */
    if (!requests_new_id(txn, &row.id, err) ||
        !arena_printf(&txn->arena, &row.request_id, err, "side-%s", row.id.ptr))
        return false;
    parent->status = STATUS_CHECKING;
    parent->side = row.id;
    parent->due_at = txn->now + job->wait_ms;
    return audit_start(txn, parent, job, err) &&
           job_queue_release(service, txn, &row, job->action, STR(""), err) &&
           requests_insert(txn, (struct request_rows){&row, 1}, err) &&
           (!job->effects || agent_state_hold_shares(txn, &row, job->effects, err)) &&
           (!(row.has_shares || row.binds) || requests_update(txn, &row, err));
}

bool side_job_stop(struct txn *txn, const struct request_row *parent, struct str reason,
                   struct str actor, struct error *err)
{
    struct request_row *row = NULL;
    if (!requests_get(txn, parent->side, ROW_LOCK, &row, err))
        return false;
    return !row || status_is_final(row->status) ||
           (job_queue_cancel(txn, row, reason, actor, err) && requests_update(txn, row, err));
}

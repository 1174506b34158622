#include "warden/request/changes.h"
#include "common/job.h"
#include "warden/model/change_set.h"
#include "warden/present/changes_view.h"
#include "warden/present/describe_changes.h"
#include "warden/present/describe_rows.h"
#include "warden/request/binding.h"
#include "warden/request/state.h"
#include "warden/store/audit.h"

static bool audit_changes(struct txn *txn, const struct request_row *row,
                          const struct json *changes, struct error *err)
{
    const struct json *list = NULL;
    if (!change_set_remainder(&txn->arena, changes, NULL, &list, err))
        return false;
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_put_value(&payload, NULL, list);
    return audit_add(txn, "changes.listed", audit_about(row, STR("")), &payload, err);
}

/* For lists of requests. */
static bool summarise(struct txn *txn, struct request_row *row, const struct json *action,
                      const struct json *changes, struct error *err)
{
    struct str counts = {0};
    row->changes_summary = STR("");
    if (change_set_is_of_rows(changes))
        return describe_rows_briefly(&txn->arena, changes, &row->changes_summary, err);
    return change_set_is_empty(changes) ||
           (describe_changes_briefly(&txn->arena, changes, &counts, err) &&
            arena_printf(&txn->arena, &row->changes_summary, err, "%s%.*s",
                         change_set_is_applied_by(action) ? "" : "With staged changes in place. ",
                         STR_ARG(counts)));
}

static bool take_changes(struct txn *txn, struct request_row *row, const struct request_row *job,
                         struct error *err)
{
    const struct json *action = NULL, *report = NULL;
    struct result result = {0};
    bool ends = true;
    if (!json_parse(&txn->arena, row->action, JSON_MESSAGE_DEPTH, &action, err) ||
        (status_is_final(job->status) &&
         !json_parse(&txn->arena, job->result, JSON_MESSAGE_DEPTH, &report, err)) ||
        !change_set_settle(&txn->arena, action, report, &result, &ends, err))
        return false;
    if (ends)
        return request_answer(txn, row, result, STR(""), err);
    if (!job->findings.len)
        return fail(err, ERR_INVALID, "the executor listed changes, but gave no findings");
    row->changes = job->id;
    return summarise(txn, row, action, change_set_of(report), err) &&
           audit_changes(txn, row, change_set_of(report), err);
}

const struct trial_kind trial_changes = {"change set", "job_deadline", .awaits_session = true,
                                         .take_findings = take_changes};

bool changes_begin(const struct service *service, struct txn *txn, struct request_row *row,
                   const struct action *list, struct error *err)
{
    const struct trial trial = {&trial_changes, list, row->tool_name, .binds = true};
    /* It has approvals only if the rules have changed since, and nobody saw changes then. */
    const bool has_approvals = row->status == STATUS_PENDING || row->decided_by.count;
    return (!has_approvals || binding_void_approvals(txn, row, err)) &&
           trial_start(service, txn, row, &trial, err);
}

bool changes_evidence(struct txn *txn, const struct request_row *row, struct evidence *out,
                      struct error *err)
{
    *out = (struct evidence){.findings = row->findings};
    if (!changes_load(txn, row, &out->changes, err))
        return false;
    const struct json *omitted = json_get(out->changes, "omitted");
    return !omitted || change_set_remainder(&txn->arena, out->changes, omitted, &out->changes, err);
}

bool changes_omit(struct txn *txn, struct request_row *row, struct str_list paths,
                  struct error *err)
{
    const struct json *action = NULL, *changes = NULL;
    struct str omitted = row->omitted;
    if (!json_parse(&txn->arena, row->action, JSON_MESSAGE_DEPTH, &action, err) ||
        !changes_load(txn, row, &changes, err))
        return false;
    if (!changes || !change_set_is_applied_by(action))
        return fail(err, ERR_INVALID, "Files can be left out only where changes are applied.");
    if (!change_set_leave_out(&txn->arena, changes, paths, &omitted, err))
        return false;
    if (JOB_HEAD_BYTES + row->action.len + omitted.len > JOB_MESSAGE_BYTES)
        return fail(err, ERR_INVALID,
                    "Too many files are left out. Deny the request, and tell the agent which paths "
                    "to apply.");
    row->omitted = omitted;
    return true;
}

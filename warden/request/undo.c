#include "warden/request/undo.h"
#include "warden/model/change_set.h"
#include "warden/request/job_queue.h"
#include "warden/store/audit.h"
#include "warden/store/teams.h"

/* *action stays NULL unless the row has, or may have, applied something. */
static bool find_applied(struct txn *txn, const struct request_row *row, const struct json **action,
                         struct error *err)
{
    *action = NULL;
    const struct json *parsed = NULL, *result = NULL;
    if (!row->changes.len || (row->status != STATUS_SUCCEEDED && row->status != STATUS_UNKNOWN))
        return true;
    if (!json_parse(&txn->arena, row->action, JSON_MESSAGE_DEPTH, &parsed, err) ||
        !json_parse(&txn->arena, row->result, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    if (change_set_is_applied_by(parsed) &&
        (row->status == STATUS_UNKNOWN || !change_set_is_empty(change_set_of(result))))
        *action = parsed;
    return true;
}

bool undo_status(struct txn *txn, const struct request_row *row, const struct account *account,
                 struct undo_status *out, struct error *err)
{
    *out = (struct undo_status){0};
    const struct json *applied = NULL;
    struct str team = {0};
    if (!find_applied(txn, row, &applied, err) ||
        (applied && !(requests_find_undo(txn, row->id, &out->undone_by, err) &&
                      teams_get(txn, row->agent, &team, err))))
        return false;
    out->may_undo = applied && !out->undone_by.len && accounts_may_manage(account, team);
    return true;
}

static bool audit_undo(struct txn *txn, const struct request_row *undo,
                       const struct request_row *applied, struct str actor, struct error *err)
{
    CLEANUP(buf_release) struct buf made = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&made, NULL, '{');
    json_put_string(&made, "request_id", undo->request_id);
    json_put_string(&made, "undoes", applied->id);
    json_put_string(&made, "digest", undo->digest);
    json_put_raw(&made, "action", undo->action);
    json_close(&made, '}');

    CLEANUP(buf_release) struct buf asked = buf_with_limit(KIB);
    json_open(&asked, NULL, '{');
    json_put_string(&asked, "undo", undo->id);
    json_close(&asked, '}');
    return audit_add(txn, "changes.undo_asked", audit_about(applied, actor), &asked, err) &&
           audit_add(txn, "request.received", audit_about(undo, actor), &made, err);
}

static bool queue_undo(const struct service *service, struct txn *txn,
                       const struct request_row *applied, const struct json *applied_action,
                       const struct account *account, struct vote_answer *answer, struct error *err)
{
    struct action action = {
        .runs = true, .follows_session = applied->follows_session, .pool = applied->pool};
    if (!change_set_write_undo(&txn->arena, applied_action, applied->id, &action.json, err))
        return false;
    action.digest = digest_of(action.json);
    struct request_row row = {
        .status = STATUS_NEW,
        .undoes = applied->id,
        .agent = applied->agent,
        .session_id = applied->session_id,
        .tool_name = applied->tool_name,
        .fingerprint = str_from(action.digest.hex),
        .action = action.json,
        .action_is_recorded = true,
        .digest = str_from(action.digest.hex),
        .sensitive = applied->sensitive,
        .needs = applied->needs, /* which say who may see it */
        .decided_by = {&account->name, 1},
    };
    if (!requests_new_id(txn, &row.id, err) ||
        !arena_printf(&txn->arena, &row.request_id, err, "undo-%s", row.id.ptr) ||
        !audit_undo(txn, &row, applied, account->name, err) ||
        !requests_insert(txn, (struct request_rows){&row, 1}, err) ||
        !job_queue_release(service, txn, &row, &action, STR(""), err))
        return false;
    VOTE_SAY(answer, VOTE_COUNTED,
             "The changes are being undone, if the files are still as the request left them.");
    snprintf(answer->id.text, sizeof answer->id.text, "%.*s", STR_ARG(row.id));
    answer->status = row.status;
    return true;
}

bool undo_ask(const struct service *service, struct str id, const struct account *account,
              struct vote_answer *answer, struct error *err)
{
    *answer = (struct vote_answer){0};
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_row *row = NULL;
    const struct json *applied = NULL;
    struct str earlier = {0}, team = {0};
    /* The row is final and will not change. Its lock keeps two undos of it apart. */
    if (!txn_begin(service->store, &txn, err) ||
        !visibility_check(&txn, account, id, &answer->is_seen, err) ||
        (answer->is_seen && !requests_get(&txn, id, ROW_LOCK, &row, err)))
        return false;
    if (!row || row->parent.len) {
        VOTE_SAY(answer, VOTE_NOT_FOUND, APPROVAL_NOT_FOUND);
        return true;
    }
    snprintf(answer->id.text, sizeof answer->id.text, "%.*s", STR_ARG(row->id));
    answer->status = row->status;
    if (!find_applied(&txn, row, &applied, err) || !requests_find_undo(&txn, id, &earlier, err) ||
        !teams_get(&txn, row->agent, &team, err))
        return false;
    if (!accounts_may_act(account))
        VOTE_SAY(answer, VOTE_FORBIDDEN, "Only an approver or an admin may undo changes.");
    else if (!accounts_may_manage(account, team))
        VOTE_SAY(answer, VOTE_FORBIDDEN, "Only the team \"%.*s\" or an admin may undo this.",
                 STR_ARG(team));
    else if (!applied)
        VOTE_SAY(answer, VOTE_STALE, "This request has applied no changes that could be undone.");
    else if (earlier.len)
        VOTE_SAY(answer, VOTE_STALE, "The request %.*s has undone this, or is doing so.",
                 STR_ARG(earlier));
    else
        return queue_undo(service, &txn, row, applied, account, answer, err) &&
               txn_commit(&txn, err);
    return true;
}

#include "warden/request/tally.h"
#include "common/text.h"
#include "warden/request/agent_state.h"
#include "warden/request/approval_needs.h"
#include "warden/request/decision.h"
#include "warden/request/grant.h"
#include "warden/request/notify.h"
#include "warden/request/preview.h"
#include "warden/store/audit.h"

#include <inttypes.h>

/* Holds the request to the present rules' terms, and counts again. */
static bool adopt_needs(const struct tally *tally, const struct decision *decision,
                        struct quorum *quorum, struct error *err)
{
    const struct str before = tally->row->needs;
    if (!approval_needs_write(&tally->txn->arena, decision, &tally->row->needs, err))
        return false;
    if (str_equal(before, tally->row->needs))
        return true;
    tally->row->rule = decision->rule;

    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    approval_needs_put(&payload, "needs", decision);
    json_close(&payload, '}');
    return audit_add(tally->txn, "approval.terms_changed", audit_about(tally->row, STR("")),
                     &payload, err) &&
           quorum_load(tally->txn, tally->row, quorum, err) &&
           (quorum->missing == 0 || notify_terms(tally->txn, tally->row, err));
}

static bool release(const struct tally *tally, const struct decision *decision, struct error *err)
{
    enum preview_check next = PREVIEW_ASK_AGAIN;
    struct evaluation whole = {0};
    const bool was_partial = tally->row->omitted.len;
    if (!preview_check(tally->service, tally->txn, tally->row, decision, &next, err))
        return false;
    if (next == PREVIEW_ASK_AGAIN) {
        VOTE_SAY(tally->answer, VOTE_STALE,
                 "The rules have changed how this is previewed. Look again.");
        /* With the approvals void, no file is left out any more. */
        return (!was_partial ||
                request_reevaluate(tally->service, tally->txn, tally->row, &whole, err)) &&
               decision_apply(tally->service, tally->txn, NULL, tally->row,
                              whole.decision ?: decision, err);
    }
    VOTE_SAY(tally->answer, VOTE_COUNTED, "Approved.%s",
             tally->row->preview_digest.len ? " It goes ahead if its preview still holds."
             : tally->row->changes.len      ? " It goes ahead if the changes are still the same."
                                            : "");
    return next == PREVIEW_WAIT || request_proceed(tally->service, tally->txn, tally->row, decision,
                                                   STR(REASON_APPROVED), err);
}

bool tally_count(const struct tally *tally, struct error *err)
{
    struct quorum quorum = {0};
    if (!quorum_load(tally->txn, tally->row, &quorum, err))
        return false;

    struct evaluation evaluation = {0};
    if (quorum.missing == 0 || tally->has_new_omissions) { /* what is left may need fewer people */
        if (!request_reevaluate(tally->service, tally->txn, tally->row, &evaluation, err))
            return false;
        const struct decision *decision = evaluation.decision;
        if (decision->verdict != VERDICT_ALLOW && decision->verdict != VERDICT_ASK) {
            if (decision->changes_trial)
                VOTE_SAY(tally->answer, VOTE_STALE,
                         "The session's staged changes now have to be judged too. Look again.");
            else
                VOTE_SAY(tally->answer, VOTE_STALE,
                         "The rules no longer allow this, so it was denied. %.*s",
                         STR_ARG(text_prefix(decision->reason, 400)));
            return decision_apply(tally->service, tally->txn, NULL, tally->row, decision, err);
        }
        if (decision->verdict == VERDICT_ASK && !adopt_needs(tally, decision, &quorum, err))
            return false;
        if (decision->verdict == VERDICT_ALLOW)
            quorum.missing = 0;
    }
    if (!quorum_save(tally->txn, tally->row, &quorum, err) ||
        (tally->grant.span_ms &&
         !grant_give(tally->txn, tally->row, tally->account, tally->grant, err)))
        return false;
    if (!evaluation.decision || quorum.missing > 0) {
        VOTE_SAY(tally->answer, VOTE_COUNTED,
                 "Your approval is recorded. It needs %" PRId64 " more.", quorum.missing);
        return requests_update(tally->txn, tally->row, err);
    }
    tally->row->decided_by = quorum.approvers;
    return release(tally, evaluation.decision, err);
}

bool tally_lock_state(const struct service *service, struct txn *txn, struct str id,
                      struct error *err)
{
    const struct rules *rules = NULL;
    struct request_row *row = NULL;
    if (!active_rules_borrow(service->active_rules, &txn->arena, &rules, err))
        return false;
    return !rules_are_stateful(rules) ||
           (requests_get(txn, id, ROW_READ, &row, err) &&
            (!row || rule_state_lock(txn, (struct str_list){&row->agent, 1}, err)));
}

static bool choose_recount(const struct sweep *sweep, struct txn *txn, struct request_choice choice,
                           struct request_rows *out, struct error *err)
{
    struct str id = {0};
    if (!approvals_find_recount(txn, choice.except, &id, err) ||
        (id.len && !(tally_lock_state(sweep->service, txn, id, err) &&
                     requests_get(txn, id, ROW_LOCK, &out->items, err))))
        return false;
    out->count = out->items != NULL;
    return true;
}

static bool recount(const struct sweep *sweep, struct txn *txn, struct request_row *row,
                    struct error *err)
{
    if (row->status != STATUS_PENDING)
        return true;
    struct vote_answer unheard = {0};
    const struct tally tally = {sweep->service, txn, row, .answer = &unheard};
    return approvals_end_recount(txn, row->prompt, err) &&
           (txn->now >= row->due_at || (tally_count(&tally, err) && notify_vote(txn, row, err)));
}

struct sweep tally_sweep(const struct service *service)
{
    return (struct sweep){service, .batch_rows = 1, .choose = choose_recount, .step = recount};
}

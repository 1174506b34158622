#include "warden/request/approval_prompt.h"
#include "warden/model/change_set.h"
#include "warden/model/mask.h"
#include "warden/request/approval_needs.h"
#include "warden/request/grant.h"
#include "warden/request/notify.h"
#include "warden/request/origin.h"
#include "warden/request/preview.h"
#include "warden/request/preview_binding.h"
#include "warden/request/state.h"

#include <inttypes.h>

bool prompt_expire(struct txn *txn, struct request_row *row, struct error *err)
{
    const struct result result = {.status = STATUS_EXPIRED,
                                  .reason =
                                      STR("It was not approved in time, so nothing was done."),
                                  .retryable = true};
    return request_answer(txn, row, result, STR(""), err);
}

static bool reject_again(struct txn *txn, struct request_row *row,
                         const struct request_row *rejected, struct error *err)
{
    const struct json *earlier = NULL;
    struct str sensitive = row->sensitive; /* the note may quote what a change has added to these */
    if (!json_parse(&txn->arena, rejected->result, JSON_MESSAGE_DEPTH, &earlier, err) ||
        (!str_equal(sensitive, rejected->sensitive) &&
         !(mask_join(&txn->arena, rejected->sensitive, &sensitive, err) &&
           requests_set_sensitive(txn, row, sensitive, err))))
        return false;
    row->decided_by = rejected->decided_by;
    const struct result result = {.status = STATUS_REJECTED,
                                  .reason = json_get_string(earlier, "reason")};
    return request_answer(txn, row, result, STR(""), err);
}

/* An apply is nothing but its changes, so a no to those is not a no to others. */
static bool was_refused(const struct service *service, struct txn *txn,
                        const struct request_row *row, const struct request_row *last,
                        bool same_changes, bool *refused, struct error *err)
{
    const struct json *action = NULL;
    *refused = last->status == STATUS_REJECTED &&
               txn->now - last->changed_at < config_number(service->config, "rejection_memory");
    if (*refused && !same_changes &&
        !json_parse(&txn->arena, row->action, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    *refused &= !change_set_is_applied_by(action);
    return true;
}

static bool give_way(struct txn *txn, struct request_row *older, const struct request_row *newer,
                     struct error *err)
{
    struct result result = {.status = STATUS_CANCELLED};
    return arena_printf(&txn->arena, &result.reason, err,
                        "The request \"%.*s\" asks for the same action and has taken this one's "
                        "place; wait for its result.",
                        STR_ARG(newer->request_id)) &&
           request_answer(txn, older, result, STR(""), err);
}

/* While it waited for a side job, a later request for the same action may have got there first.
 * One that comes back with a prompt of its own cannot take another. */
static bool was_overtaken(const struct request_row *row, const struct request_row *waiting)
{
    return row->prompt.len ||
           (row->side.len && (row->created_at < waiting->created_at || row->seq < waiting->seq));
}

/* The terms stay those of the prompt. The rules are asked again before anything is released. */
static bool take_over(struct txn *txn, struct request_row *row, struct request_row *older,
                      struct error *err)
{
    row->prompt = older->prompt;
    row->seq = older->seq;
    row->due_at = older->due_at;
    row->needs = older->needs;
    row->origin = older->origin;
    older->replaced_by = row->id;
    return preview_take_over(txn, row, older, err) && give_way(txn, older, row, err);
}

/* Leaves *reason empty if there are people enough for every rule. */
static bool check_approvers(struct txn *txn, struct prompt_batch *batch, struct str needs,
                            struct str *reason, struct error *err)
{
    struct quorum quorum = {0};
    if ((!batch->accounts && !accounts_list(txn, &batch->accounts, &batch->account_count, err)) ||
        !quorum_count(txn, needs, (struct approvals){0}, &quorum, err))
        return false;
    for (size_t i = 0; i < quorum.count; i++) {
        const struct approval_need *need = &quorum.lines[i].need;
        int64_t possible = 0;
        for (size_t j = 0; j < batch->account_count && possible < need->count; j++)
            possible += quorum_counts_for(&quorum, need, &batch->accounts[j], true);
        const char *whom = need->group.len    ? "group "
                           : quorum.count > 1 ? "approvers who may see it"
                                              : "approvers";
        if (possible < need->count)
            return arena_printf(&txn->arena, reason, err,
                                "Nobody could approve this: the rule \"%.*s\" needs %" PRId64
                                " of the %s%.*s, and %" PRId64
                                " could answer; tell an operator, who can add accounts.",
                                STR_ARG(need->rule), need->count, whom, STR_ARG(need->group),
                                possible);
    }
    return true;
}

static bool open_prompt(const struct service *service, struct txn *txn, struct prompt_batch *batch,
                        struct request_row *row, const struct decision *decision,
                        struct str *approved, struct error *err)
{
    struct result result = {.status = STATUS_DENIED};
    struct str needs = {0};
    if (!approval_needs_write(&txn->arena, decision, &needs, err) ||
        !check_approvers(txn, batch, needs, &result.reason, err))
        return false;
    if (result.reason.len)
        return request_answer(txn, row, result, STR(""), err);

    bool waits = false;
    if (!preview_begin(service, txn, row, decision, &waits, err))
        return false;
    if (waits)
        return true;

    /* Once a trial has failed to hold, only people are trusted to end the matter. */
    const bool may_use_grant = !row->preview_changed && !row->prompt.len &&
                               !(decision->action.runs && decision->effects.is_at_job_cap);
    if (may_use_grant && !grant_use(txn, row, needs, err))
        return false;
    if (row->decided_by.count) {
        *approved = STR("A grant approves it.");
        return true;
    }

    row->needs = needs;
    if (row->prompt.len && !notify_again(txn, row, err))
        return false;
    row->prompt = row->prompt.len ? row->prompt : row->id;
    row->due_at = txn->now + approval_needs_wait_ms(decision);
    result = (struct result){.status = STATUS_PENDING, .reason = decision->reason};
    return origin_find(service, txn, row, decision, err) &&
           request_answer(txn, row, result, STR(""), err);
}

bool prompt_begin(const struct service *service, struct txn *txn, struct prompt_batch *batch,
                  struct request_row *row, const struct decision *decision, struct str *approved,
                  struct error *err)
{
    *approved = STR("");
    if (batch)
        return open_prompt(service, txn, batch, row, decision, approved, err);
    if (row->decided_by.count) { /* it is approved, and its preview has just been confirmed */
        struct str needs = {0};
        if (!approval_needs_write(&txn->arena, decision, &needs, err))
            return false;
        if (str_equal(needs, row->needs)) {
            *approved = STR(REASON_APPROVED);
            return true;
        }
        row->decided_by = (struct str_list){0};
    }
    struct request_row *last = NULL;
    if (!requests_lock_last_prompt(txn, row->digest, &last, err))
        return false;

    if (last && str_equal(last->id, row->id)) /* it is back from a trial that did not hold */
        last = NULL;
    bool same_changes = false, refused = false;
    if (last && !(binding_same_changes(txn, row, last, &same_changes, err) &&
                  was_refused(service, txn, row, last, same_changes, &refused, err)))
        return false;
    if (refused)
        return reject_again(txn, row, last, err);
    if (last && last->status == STATUS_PENDING && txn->now < last->due_at) {
        if (was_overtaken(row, last))
            return give_way(txn, row, last, err);
        if (!same_changes) /* it is another question, which may be for other people */
            return give_way(txn, last, row, err) &&
                   open_prompt(service, txn, &(struct prompt_batch){0}, row, decision, approved,
                               err);
        bool waits = false;
        const struct result result = {.status = STATUS_PENDING, .reason = decision->reason};
        return preview_begin(service, txn, row, decision, &waits, err) &&
               (waits ||
                (take_over(txn, row, last, err) && request_answer(txn, row, result, STR(""), err)));
    }
    if (last && last->status == STATUS_PENDING && !prompt_expire(txn, last, err))
        return false;
    return open_prompt(service, txn, &(struct prompt_batch){0}, row, decision, approved, err);
}

bool prompt_survey(struct txn *txn, struct str_list digests, struct prompt_batch *out,
                   struct error *err)
{
    *out = (struct prompt_batch){0};
    return digests.count == 0 || requests_lock_actions(txn, digests, &out->prompted, err);
}

bool prompt_is_new(struct txn *txn, struct prompt_batch *batch, struct str digest, bool *is_new,
                   struct error *err)
{
    *is_new = !str_list_has(batch->prompted, digest) &&
              !str_list_has((struct str_list){batch->seen, batch->seen_count}, digest);
    if (*is_new && !ARENA_PUSH(&txn->arena, batch->seen, batch->seen_count, err))
        return false;
    if (*is_new)
        batch->seen[batch->seen_count - 1] = digest;
    return true;
}

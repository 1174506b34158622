#include "warden/approval/approval.h"
#include "common/text.h"
#include "warden/approval/grant.h"
#include "warden/approval/needs.h"
#include "warden/intake/answer.h"
#include "warden/intake/verdict.h"
#include "warden/memory/memory.h"
#include "warden/notify/announce.h"
#include "warden/prelude/preview.h"
#include "warden/store/audience.h"
#include "warden/store/audit.h"

#include <inttypes.h>
#include <stdio.h>

/* One ballot, with its request locked. */
struct sitting {
    const struct service *service;
    struct txn *txn;
    const struct ballot *ballot;
    struct request_row *row;
    struct ballot_answer *answer;
};

static const char *const door_names[] = {
    [DOOR_API] = "api", [DOOR_WEB] = "web", [DOOR_SLACK] = "slack"};

#define SAY(answer, verdict, ...) \
    ((answer)->fate = (verdict), snprintf((answer)->text, sizeof(answer)->text, __VA_ARGS__))

bool approval_expire(struct txn *txn, struct request_row *row, struct error *err)
{
    const struct result result = {.status = STATUS_EXPIRED,
                                  .reason =
                                      STR("It was not approved in time, so nothing was done."),
                                  .retryable = true};
    return answer_give(txn, row, result, STR(""), err);
}

static bool audit_ballot(const struct sitting *s, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_text(&payload, "door", door_names[s->ballot->door]);
    json_put_string(&payload, "digest", s->row->digest);
    json_put_optional(&payload, "preview", s->row->preview_digest);
    json_put_optional(&payload, "note", s->ballot->note);
    json_close(&payload, '}');
    struct audit_subject subject = audit_about(s->row, s->ballot->account);
    subject.approvers = (struct str_list){&s->ballot->account, 1};
    return audit_add(s->txn, s->ballot->approve ? "approval.given" : "approval.denied", subject,
                     &payload, err);
}

static bool reject(const struct sitting *s, struct error *err)
{
    const struct str note = str_trim(s->ballot->note);
    struct result result = {.status = STATUS_REJECTED,
                            .reason = STR("A person said no; do not try it another way.")};
    if (note.len &&
        !arena_printf(&s->txn->arena, &result.reason, err, "A person said no: %.*s", STR_ARG(note)))
        return false;
    s->row->decided_by = (struct str_list){&s->ballot->account, 1};
    SAY(s->answer, BALLOT_COUNTED, "Denied. Nothing will run.");
    size_t revoked = 0;
    return grant_revoke(s->txn, (struct grant_choice){.digest = s->row->digest}, s->ballot->account,
                        &revoked, err) &&
           answer_give(s->txn, s->row, result, s->ballot->account, err);
}

/* The rules may be others than those that asked. */
static bool audit_second_verdict(const struct sitting *s, const struct decision *decision,
                                 struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_text(&payload, "verdict", verdict_name(decision->verdict));
    json_put_optional(&payload, "rule", decision->rule);
    json_put_string(&payload, "rule_set", decision->rule_set);
    json_close(&payload, '}');
    return audit_add(s->txn, "approval.rechecked", audit_about(s->row, STR("")), &payload, err);
}

static bool deny_after_all(const struct sitting *s, const struct decision *decision,
                           struct error *err)
{
    s->row->rule = decision->rule;
    SAY(s->answer, BALLOT_STALE, "The rules no longer allow this, so it was denied. %.*s",
        STR_ARG(text_prefix(decision->reason, 400)));
    const struct result result = {
        .status = STATUS_DENIED, .reason = decision->reason, .retryable = decision->retryable};
    return answer_give(s->txn, s->row, result, STR(""), err);
}

/* Holds the request to the present rules' terms, and counts again. */
static bool adopt_needs(const struct sitting *s, const struct decision *decision,
                        struct tally *tally, struct error *err)
{
    const struct str before = s->row->needs;
    if (!needs_write(&s->txn->arena, decision, &s->row->needs, err))
        return false;
    if (str_equal(before, s->row->needs))
        return true;
    s->row->rule = decision->rule;

    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    needs_put(&payload, "needs", decision);
    json_close(&payload, '}');
    return audit_add(s->txn, "approval.terms_changed", audit_about(s->row, STR("")), &payload,
                     err) &&
           approval_tally(s->txn, s->row, tally, err) &&
           (tally->missing == 0 || announce_terms(s->txn, s->row, err));
}

static bool release(const struct sitting *s, const struct decision *decision, struct error *err)
{
    enum preview_check next = PREVIEW_ASK_AGAIN;
    if (!preview_check(s->service, s->txn, s->row, decision, &next, err))
        return false;
    if (next == PREVIEW_ASK_AGAIN) {
        SAY(s->answer, BALLOT_STALE, "The rules have changed how this is previewed. Look again.");
        return verdict_follow(s->service, s->txn, s->row, decision, err);
    }
    SAY(s->answer, BALLOT_COUNTED, "Approved.%s",
        s->row->preview_digest.len ? " It goes ahead if its preview still holds." : "");
    return next == PREVIEW_WAIT ||
           verdict_release(s->service, s->txn, s->row, decision, STR("It was approved."), err);
}

static bool approve(const struct sitting *s, struct error *err)
{
    const struct approval approval = {s->ballot->account, s->ballot->door == DOOR_WEB};
    struct tally tally = {0};
    if (!approvals_add(s->txn, s->row->prompt, &approval, err) ||
        !approval_tally(s->txn, s->row, &tally, err))
        return false;

    struct decision decision = {0};
    if (tally.missing == 0) {
        struct request request = {0};
        if (!verdict_decide_again(s->service, s->txn, s->row, &request, &decision, err) ||
            !audit_second_verdict(s, &decision, err) ||
            !verdict_alert(s->txn, s->row, &request, &decision, err) ||
            !memory_take_verdict(s->txn, s->row, &decision, err))
            return false;
        if (decision.verdict != VERDICT_ALLOW && decision.verdict != VERDICT_ASK)
            return deny_after_all(s, &decision, err);
        if (decision.verdict == VERDICT_ASK && !adopt_needs(s, &decision, &tally, err))
            return false;
    }
    if (s->ballot->grant.span_ms &&
        !grant_give(s->txn, s->row, approval.account, s->ballot->grant, err))
        return false;
    if (tally.missing > 0) {
        SAY(s->answer, BALLOT_COUNTED, "Your approval is recorded. It needs %" PRId64 " more.",
            tally.missing);
        return true;
    }
    s->row->decided_by = tally.approvers;
    return release(s, &decision, err);
}

static bool note_is_sound(struct str note)
{
    return note.len <= APPROVAL_NOTE_BYTES && text_is_utf8(note) && !str_has(note, '\0');
}

/* Who may only deny is not shown the digest of a sensitive action, and may not test a guess. */
static bool digest_fits(const struct ballot *ballot, const struct request_row *row)
{
    return ballot->digest.len == 0 || (!ballot->approve && row->sensitive.len) ||
           str_equal(ballot->digest, row->digest);
}

/* Who names no preview means the one that they were last shown. */
static bool preview_fits(const struct ballot *ballot, const struct request_row *row)
{
    if (ballot->preview_digest.len)
        return str_equal(ballot->preview_digest, row->preview_digest);
    return !row->preview_changed || str_list_has(row->preview_readers, ballot->account);
}

static bool count_ballot(const struct sitting *s, const struct account *account, struct error *err)
{
    const struct ballot *ballot = s->ballot;
    struct request_row *row = s->row;
    if (row->status == STATUS_CHECKING) {
        SAY(s->answer, BALLOT_STALE, "This request does not wait yet: it is being checked.");
        return true;
    }
    if (row->status != STATUS_PENDING) {
        SAY(s->answer, BALLOT_STALE, "This request no longer waits: its status is %s.",
            status_name(row->status));
        return true;
    }
    if (s->txn->now >= row->due_at) {
        SAY(s->answer, BALLOT_STALE, "This request no longer waits: its status is expired.");
        return approval_expire(s->txn, row, err) && requests_update(s->txn, row, err);
    }

    struct tally tally = {0};
    if (!approval_tally(s->txn, row, &tally, err))
        return false;
    struct error why = {0};
    if (!approval_may_decide(&tally, account, ballot->door, ballot->approve, &why) ||
        (ballot->grant.span_ms && !grant_is_permitted(&tally, ballot->grant, &why)))
        SAY(s->answer, BALLOT_FORBIDDEN, "%.400s", why.text);
    else if (!digest_fits(ballot, row))
        SAY(s->answer, BALLOT_STALE, "The digest is not that of this request's action.");
    else if (ballot->approve && !preview_fits(ballot, row))
        SAY(s->answer, BALLOT_STALE,
            "The preview has changed. Look at the request again, on its page or with `warden "
            "approvals show`, before you approve it.");
    else if (!note_is_sound(ballot->note))
        SAY(s->answer, BALLOT_FORBIDDEN, "A note is at most %d bytes of text.",
            APPROVAL_NOTE_BYTES);
    else
        return audit_ballot(s, err) && (ballot->approve ? approve(s, err) : reject(s, err)) &&
               announce_ballot(s->txn, row, err) && requests_update(s->txn, row, err);
    return true;
}

/* An approval may have the rules asked again, and the lock for that comes before the row's. */
static bool lock_memory(const struct sitting *s, struct error *err)
{
    const struct rules *rules = NULL;
    struct request_row *row = NULL;
    if (!rulebook_borrow(s->service->rulebook, &s->txn->arena, &rules, err))
        return false;
    if (!s->ballot->approve || !rules_use_memory(rules))
        return true;
    return requests_get(s->txn, s->ballot->id, ROW_READ, &row, err) &&
           (!row || memory_lock(s->txn, (struct str_list){&row->agent, 1}, err));
}

bool approval_cast(const struct service *service, const struct ballot *ballot,
                   struct ballot_answer *answer, struct error *err)
{
    REQUIRE(ballot->grant.span_ms == 0 || (ballot->approve && ballot->door == DOOR_WEB));
    *answer = (struct ballot_answer){0};
    CLEANUP(txn_end) struct txn txn = {0};
    struct sitting sitting = {service, &txn, ballot, NULL, answer};
    struct account *account = NULL;
    if (!txn_begin(service->store, &txn, err) ||
        !accounts_get(&txn, ballot->account, &account, err))
        return false;
    if (!account || account->disabled) {
        SAY(answer, BALLOT_FORBIDDEN, APPROVAL_NOT_FOR_ACCOUNT);
        return true;
    }
    bool sees = false;
    if (!lock_memory(&sitting, err) ||
        !requests_get_current(&txn, ballot->id, ROW_LOCK, &sitting.row, err) ||
        (sitting.row && !audience_sees(&txn, account, sitting.row->id, &sees, err)))
        return false;
    if (!sees || sitting.row->parent.len) { /* a side job is no request */
        SAY(answer, BALLOT_NOT_FOUND, APPROVAL_NOT_FOUND);
        return true;
    }
    if (!count_ballot(&sitting, account, err) ||
        !audience_sees(&txn, account, sitting.row->id, &answer->is_seen, err) ||
        !txn_commit(&txn, err))
        return false;
    answer->status = sitting.row->status;
    snprintf(answer->id.text, sizeof answer->id.text, "%.*s", STR_ARG(sitting.row->id));
    return true;
}

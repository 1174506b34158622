#include "warden/request/approval.h"
#include "common/text.h"
#include "warden/present/changes_view.h"
#include "warden/request/approval_prompt.h"
#include "warden/request/changes.h"
#include "warden/request/grant.h"
#include "warden/request/notify.h"
#include "warden/request/state.h"
#include "warden/request/tally.h"
#include "warden/store/audit.h"
#include "warden/store/frozen_agents.h"
#include "warden/store/visibility.h"

/* One vote, with its request locked. */
struct vote_context {
    const struct service *service;
    struct txn *txn;
    const struct vote *vote;
    struct request_row *row;
    struct vote_answer *answer;
    struct str changes_digest;   /* of the row's change set, if it has one */
    struct request_row *amended; /* the request that the vote's edit has made */
};

static const char *const channel_names[] = {
    [CHANNEL_API] = "api", [CHANNEL_WEB] = "web", [CHANNEL_SLACK] = "slack"};

static bool omits(const struct vote *vote)
{
    return vote->approve && vote->omit.count;
}

static bool edits(const struct vote *vote)
{
    return vote->approve && !edit_is_empty(vote->edit);
}

static int64_t signin_age(const struct vote_context *context)
{
    return quorum_signin_age(context->vote->signed_in_at, context->txn->now);
}

static bool audit_vote(const struct vote_context *context, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_text(&payload, "door", channel_names[context->vote->channel]);
    if (signin_age(context))
        json_put_int(&payload, "signin_age_ms", signin_age(context));
    json_put_string(&payload, "digest", context->row->digest);
    json_put_optional(&payload, "preview", context->row->preview_digest);
    json_put_optional(&payload, "changes", context->changes_digest);
    if (omits(context->vote))
        json_put_strings(&payload, "omit", context->vote->omit);
    if (context->amended)
        json_put_string(&payload, "changed_to", context->amended->id);
    json_put_optional(&payload, "note", context->vote->note);
    json_close(&payload, '}');
    struct audit_subject subject = audit_about(context->row, context->vote->account);
    subject.approvers = (struct str_list){&context->vote->account, 1};
    return audit_add(context->txn,
                     context->vote->approve && !context->amended ? "approval.given"
                                                                 : "approval.denied",
                     subject, &payload, err);
}

static bool reject(const struct vote_context *context, struct error *err)
{
    const struct str note = str_trim(context->vote->note);
    struct result result = {.status = STATUS_REJECTED,
                            .reason = STR("A person said no; do not try it another way.")};
    if (context->amended ? !amend_explain(context->txn, context->amended, context->vote->edit, note,
                                          &result, err)
                         : note.len && !arena_printf(&context->txn->arena, &result.reason, err,
                                                     "A person said no: %.*s", STR_ARG(note)))
        return false;
    context->row->decided_by = (struct str_list){&context->vote->account, 1};
    VOTE_SAY(context->answer, VOTE_COUNTED, "Denied. Nothing will run.");
    size_t revoked = 0;
    return grant_revoke(context->txn, (struct grant_choice){.digest = context->row->digest},
                        context->vote->account, &revoked, err) &&
           request_answer(context->txn, context->row, result, context->vote->account, err);
}

static bool approve(const struct vote_context *context, struct error *err)
{
    const struct approval approval = {context->vote->account,
                                      .on_web = context->vote->channel == CHANNEL_WEB,
                                      .signin_age_ms = signin_age(context)};
    const struct tally tally = {context->service,    context->txn,     context->row,
                                context->answer,     approval.account, context->vote->grant,
                                omits(context->vote)};
    return approvals_add(context->txn, context->row->prompt, &approval, err) &&
           tally_count(&tally, err);
}

bool approval_check_note(struct str note, struct error *why)
{
    return (note.len <= APPROVAL_NOTE_BYTES && text_is_utf8(note) && !str_has(note, '\0')) ||
           fail(why, ERR_INVALID, "A note is at most %d bytes of text.", APPROVAL_NOTE_BYTES);
}

/* Who may only deny is not shown the digest of a sensitive action, and may not test a guess. */
static bool digest_fits(const struct vote *vote, const struct request_row *row)
{
    return vote->digest.len == 0 || (!vote->approve && row->sensitive.len) ||
           str_equal(vote->digest, row->digest);
}

/* Who names no preview, or no change set, means the one that they were last shown. */
static bool saw(const struct vote_context *context, struct str named, struct str digest)
{
    const struct request_row *row = context->row;
    if (named.len)
        return str_equal(named, digest);
    return !row->preview_changed || str_list_has(row->preview_readers, context->vote->account);
}

/* The name of what is no longer as the person saw it, or NULL. */
static const char *unseen_part(const struct vote_context *context)
{
    const struct vote *vote = context->vote;
    const struct request_row *row = context->row;
    if ((row->changes.len || vote->changes_digest.len) &&
        !saw(context, vote->changes_digest, context->changes_digest))
        return "change set";
    const bool has_preview = row->preview.len || vote->preview_digest.len || !row->changes.len;
    return has_preview && !saw(context, vote->preview_digest, row->preview_digest) ? "preview"
                                                                                   : NULL;
}

/* ERR_INVALID has a sentence for the person. */
static bool take_omissions(const struct vote_context *context, struct error *err)
{
    const struct vote *vote = context->vote;
    if (vote->grant.span_ms && (omits(vote) || context->row->omitted.len))
        return fail(err, ERR_INVALID, "An approval cannot stand if files are left out of it.");
    return !omits(vote) || changes_omit(context->txn, context->row, vote->omit, err);
}

static bool wants_signin(const struct vote_context *context, const struct quorum *quorum,
                         const struct account *account)
{
    const struct vote *vote = context->vote;
    context->answer->wants_signin = vote->approve && vote->channel == CHANNEL_WEB &&
                                    quorum_wants_signin(quorum, account, signin_age(context));
    return context->answer->wants_signin;
}

static bool cast(const struct vote_context *context, struct error *err)
{
    return audit_vote(context, err) &&
           (context->vote->approve ? approve(context, err) : reject(context, err)) &&
           notify_vote(context->txn, context->row, err);
}

/* Whoever made the change approves it, unless it has a preview, a change set or a tool's definition
 * that they have not seen, or is not theirs to approve. */
static bool approve_own_change(struct vote_context *context, const struct account *account,
                               bool has_same_tool, struct error *err)
{
    struct vote plain = *context->vote;
    plain.edit = (struct edit){0};
    struct vote_answer answer = {0};
    struct vote_context next = {context->service, context->txn, &plain, .answer = &answer};
    struct quorum quorum = {0};
    if (!requests_get(context->txn, context->amended->id, ROW_LOCK, &next.row, err) ||
        !quorum_load(context->txn, next.row, &quorum, err))
        return false;
    const struct request_row *row = context->row = next.row;
    if (row->status == STATUS_PENDING && has_same_tool && !row->preview.len && !row->changes.len &&
        quorum_may_decide(&quorum, account, plain.channel, true, &(struct error){0}) &&
        !wants_signin(&next, &quorum, account) && !cast(&next, err))
        return false;
    VOTE_SAY(context->answer, VOTE_COUNTED, "The changed request is %.*s. %.400s", STR_ARG(row->id),
             answer.text[0] ? answer.text
             : row->status == STATUS_PENDING || row->status == STATUS_CHECKING
                 ? "Your approval does not count for it yet: look at it."
                 : "It needs no approval, and goes ahead.");
    return true;
}

static bool change(struct vote_context *context, const struct account *account, struct error *err)
{
    const struct vote *vote = context->vote;
    if (omits(vote) || vote->grant.span_ms)
        return fail(err, ERR_INVALID, "A change cannot leave files out, or be given as a grant.");
    bool has_same_tool = false;
    return amend_prepare(context->service, context->txn, context->row, vote->edit,
                         &context->amended, &has_same_tool, err) &&
           /* The note may quote a new value. */
           requests_set_sensitive(context->txn, context->row, context->amended->sensitive, err) &&
           audit_vote(context, err) && reject(context, err) &&
           amend_submit(context->service, context->txn, context->row, context->amended,
                        vote->account, err) &&
           approve_own_change(context, account, has_same_tool, err);
}

static bool count_vote(struct vote_context *context, const struct account *account,
                       struct error *err)
{
    const struct vote *vote = context->vote;
    struct request_row *row = context->row;
    if (row->status == STATUS_CHECKING) {
        VOTE_SAY(context->answer, VOTE_STALE,
                 "This request does not wait yet: it is being checked.");
        return true;
    }
    if (row->status != STATUS_PENDING) {
        VOTE_SAY(context->answer, VOTE_STALE, "This request no longer waits: its status is %s.",
                 status_name(row->status));
        return true;
    }
    if (context->txn->now >= row->due_at) {
        VOTE_SAY(context->answer, VOTE_STALE,
                 "This request no longer waits: its status is expired.");
        return prompt_expire(context->txn, row, err);
    }

    struct quorum quorum = {0};
    const struct json *changes = NULL;
    if (!quorum_load(context->txn, row, &quorum, err) ||
        !changes_load(context->txn, row, &changes, err))
        return false;
    context->changes_digest = json_get_string(changes, "digest");
    const char *unseen = vote->approve ? unseen_part(context) : NULL;
    struct error why = {0};
    if (!quorum_may_decide(&quorum, account, vote->channel, vote->approve, &why) ||
        (vote->grant.span_ms && !grant_is_permitted(&quorum, vote->grant, &why)) ||
        !approval_check_note(vote->note, &why))
        VOTE_SAY(context->answer, VOTE_FORBIDDEN, "%.400s", why.text);
    else if (wants_signin(context, &quorum, account))
        VOTE_SAY(
            context->answer, VOTE_FORBIDDEN,
            "A rule demands a recent sign-in, and the time of yours is too long ago or unknown.");
    else if (!digest_fits(vote, row))
        VOTE_SAY(context->answer, VOTE_STALE, "The digest is not that of this request's action.");
    else if (unseen)
        VOTE_SAY(context->answer, VOTE_STALE,
                 "The %s has changed. Look at the request again, on its page or with `warden "
                 "approvals show`, before you approve it.",
                 unseen);
    else if (edits(vote) ? change(context, account, err) : take_omissions(context, err))
        return edits(vote) || cast(context, err);
    else if (err->kind == ERR_INVALID)
        VOTE_SAY(context->answer, VOTE_INVALID, "%.400s", err->text);
    else
        return false;
    return true;
}

bool approval_stands(struct txn *txn, const struct request_row *row, struct str account,
                     bool approve, bool *stands, struct error *err)
{
    struct approvals given = {0};
    if (approve && row->prompt.len && !approvals_of(txn, row->prompt, &given, err))
        return false;
    *stands = !approve && row->status == STATUS_REJECTED && str_list_has(row->decided_by, account);
    for (size_t i = 0; i < given.count; i++)
        *stands |= str_equal(given.items[i].account, account);
    return true;
}

/* One that asks for more than a plain vote may not have been cast before. */
static bool is_plain(const struct vote *vote)
{
    return !omits(vote) && !edits(vote) && vote->grant.span_ms == 0;
}

bool approval_cast(const struct service *service, const struct vote *vote,
                   struct vote_answer *answer, struct error *err)
{
    REQUIRE(vote->grant.span_ms == 0 || (vote->approve && vote->channel == CHANNEL_WEB));
    *answer = (struct vote_answer){0};
    CLEANUP(txn_end) struct txn txn = {0};
    struct vote_context context = {service, &txn, vote, .answer = answer};
    struct account *account = NULL;
    if (!txn_begin(service->store, &txn, err) || !accounts_get(&txn, vote->account, &account, err))
        return false;
    if (!account || account->disabled) {
        VOTE_SAY(answer, VOTE_FORBIDDEN, QUORUM_NOT_FOR_ACCOUNT);
        return true;
    }
    if (!accounts_may_enter(account, txn.now)) {
        VOTE_SAY(answer, VOTE_FORBIDDEN,
                 "Sign in on the web page first, so that the provider confirms your groups.");
        return true;
    }
    bool sees = false;
    if ((edits(vote) && !frozen_hold(&txn, err)) ||
        (vote->approve && !tally_lock_state(service, &txn, vote->id, err)) ||
        !requests_get_current(&txn, vote->id, ROW_LOCK, &context.row, err) ||
        (context.row && !visibility_check(&txn, account, context.row->id, &sees, err)))
        return false;
    if (!sees || context.row->parent.len) { /* a side job is no request */
        VOTE_SAY(answer, VOTE_NOT_FOUND, APPROVAL_NOT_FOUND);
        return true;
    }
    bool stood = false;
    if (!approval_stands(&txn, context.row, vote->account, vote->approve, &stood, err) ||
        !count_vote(&context, account, err))
        return false;
    if (answer->outcome == VOTE_INVALID) { /* a change may be half made, so nothing is committed */
        answer->is_seen = true;
        answer->status = STATUS_PENDING;
        snprintf(answer->id.text, sizeof answer->id.text, "%.*s", STR_ARG(vote->id));
        return true;
    }
    if (!visibility_check(&txn, account, context.row->id, &answer->is_seen, err) ||
        !txn_commit(&txn, err))
        return false;
    answer->status = context.row->status;
    answer->is_repeat = stood && is_plain(vote) && answer->outcome != VOTE_COUNTED &&
                        (answer->status != STATUS_PENDING || answer->outcome == VOTE_FORBIDDEN);
    snprintf(answer->id.text, sizeof answer->id.text, "%.*s", STR_ARG(context.row->id));
    return true;
}

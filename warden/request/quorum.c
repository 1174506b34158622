#include "warden/request/quorum.h"
#include "warden/request/approval_needs.h"

#include <sys/param.h>

/* A rule with no group asks those whom the others ask: nobody else may see the request. */
static bool in_group(const struct quorum *quorum, const struct approval_need *need,
                     const struct account *account)
{
    if (need->group.len)
        return accounts_is_member(account, need->group);
    bool any_named = false;
    for (size_t i = 0; i < quorum->count; i++) {
        const struct str group = quorum->lines[i].need.group;
        if (group.len && accounts_is_member(account, group))
            return true;
        any_named |= group.len > 0;
    }
    return !any_named;
}

static bool is_barred(const struct account *account, const struct approval_need *need)
{
    for (size_t i = 0; i < need->barred.count; i++)
        if (str_is_caseless(account->name, need->barred.items[i].ptr))
            return true;
    return false;
}

bool quorum_counts_for(const struct quorum *quorum, const struct approval_need *need,
                       const struct account *account, bool on_web)
{
    return accounts_may_act(account) && in_group(quorum, need, account) &&
           !is_barred(account, need) && (on_web || !need->web_only);
}

static bool is_recent(const struct approval_need *need, int64_t signin_age_ms)
{
    return need->signed_in_within_ms == 0 ||
           (signin_age_ms > 0 && signin_age_ms <= need->signed_in_within_ms);
}

int64_t quorum_signin_age(int64_t signed_in_at, int64_t now)
{
    return signed_in_at ? MAX(now - signed_in_at, 1) : 0;
}

bool quorum_wants_signin(const struct quorum *quorum, const struct account *account,
                         int64_t signin_age_ms)
{
    for (const struct quorum_line *line = quorum->lines; line < quorum->lines + quorum->count;
         line++)
        if (!is_recent(&line->need, signin_age_ms) &&
            quorum_counts_for(quorum, &line->need, account, true) &&
            !str_list_has(line->approvers, account->name))
            return true;
    return false;
}

static bool add_name(struct txn *txn, struct str_list *list, struct str name, struct error *err)
{
    if (str_list_has(*list, name))
        return true;
    struct str *items = arena_grow(&txn->arena, (void *)list->items, list->count, sizeof name, err);
    if (!items)
        return false;
    items[list->count++] = name;
    list->items = items;
    return true;
}

static bool read_lines(struct txn *txn, struct str text, struct quorum *quorum, struct error *err)
{
    const struct json *needs = NULL;
    if (text.len && !json_parse(&txn->arena, text, JSON_MESSAGE_DEPTH, &needs, err))
        return false;
    JSON_EACH (need, needs) {
        struct quorum_line *line = ARENA_PUSH(&txn->arena, quorum->lines, quorum->count, err);
        if (!line || !approval_needs_read(&txn->arena, need, &line->need, err))
            return false;
    }
    return true;
}

/* Of an approval from before that was noted, it is known only that it met some rule. */
static bool met_rule(const struct quorum *quorum, struct approval approval, struct str rule,
                     bool counts_now)
{
    if (!approval.counted_for.ptr)
        return counts_now || quorum->count == 1;
    for (struct str rest = approval.counted_for, one; rest.len;) {
        str_cut(rest, ',', &one, &rest);
        if (str_equal(one, rule))
            return true;
    }
    return false;
}

static bool count(struct txn *txn, struct str needs, struct approvals given, bool is_over,
                  struct quorum *out, struct error *err)
{
    *out = (struct quorum){0};
    if (!read_lines(txn, needs, out, err))
        return false;

    for (size_t i = 0; i < given.count; i++) {
        struct account *account = NULL;
        if (!accounts_get(txn, given.items[i].account, &account, err))
            return false;
        for (size_t j = 0; j < out->count; j++) {
            const bool counts =
                quorum_counts_for(out, &out->lines[j].need, account, given.items[i].on_web) &&
                is_recent(&out->lines[j].need, given.items[i].signin_age_ms);
            if ((is_over ? met_rule(out, given.items[i], out->lines[j].need.rule, counts)
                         : counts) &&
                !(add_name(txn, &out->lines[j].approvers, account->name, err) &&
                  add_name(txn, &out->approvers, account->name, err)))
                return false;
        }
    }
    for (size_t j = 0; j < out->count; j++) {
        const struct quorum_line *line = &out->lines[j];
        out->missing = MAX(out->missing, line->need.count - (int64_t)line->approvers.count);
    }
    return true;
}

bool quorum_count(struct txn *txn, struct str needs, struct approvals given, struct quorum *out,
                  struct error *err)
{
    return count(txn, needs, given, false, out, err);
}

bool quorum_load(struct txn *txn, const struct request_row *row, struct quorum *out,
                 struct error *err)
{
    struct approvals given = {0};
    return approvals_of(txn, row->prompt, &given, err) &&
           count(txn, row->needs, given, row->status != STATUS_PENDING, out, err);
}

bool quorum_save(struct txn *txn, const struct request_row *row, const struct quorum *quorum,
                 struct error *err)
{
    struct approvals given = {0};
    if (!approvals_of(txn, row->prompt, &given, err))
        return false;
    for (size_t i = 0; i < given.count; i++) {
        struct str_list rules = {0};
        for (size_t j = 0; j < quorum->count; j++)
            if (str_list_has(quorum->lines[j].approvers, given.items[i].account) &&
                !add_name(txn, &rules, quorum->lines[j].need.rule, err))
                return false;
        if (!approvals_note_rules(txn, row->prompt, given.items[i].account, rules, err))
            return false;
    }
    return true;
}

bool quorum_may_decide(const struct quorum *quorum, const struct account *account,
                       enum approval_channel channel, bool approve, struct error *why)
{
    if (!accounts_may_act(account))
        return fail(why, ERR_INVALID, QUORUM_NOT_FOR_ACCOUNT);

    /* The cause that is named is the one closest to a yes. */
    const struct quorum_line *outside = NULL;
    bool wrong_channel = false;
    bool has_approved = false;
    bool is_owner = false;
    for (size_t i = 0; i < quorum->count; i++) {
        const struct quorum_line *line = &quorum->lines[i];
        const bool met = (int64_t)line->approvers.count >= line->need.count;
        if (!in_group(quorum, &line->need, account)) {
            if (line->need.group.len && !(outside && met))
                outside = line;
            continue;
        }
        if (!approve)
            return true; /* saying no is safe through any channel */
        if (is_barred(account, &line->need))
            is_owner = true;
        else if (str_list_has(line->approvers, account->name) && quorum->missing > 0)
            has_approved = true;
        else if (!quorum_counts_for(quorum, &line->need, account, channel == CHANNEL_WEB))
            wrong_channel = true;
        else
            return true;
    }
    if (wrong_channel)
        return fail(why, ERR_INVALID, "This request can be approved only on the web page.");
    if (has_approved)
        return fail(why, ERR_INVALID, "You have approved this already; it needs somebody else.");
    if (is_owner)
        return fail(why, ERR_INVALID, "You own this agent, so somebody else has to approve.");
    if (!outside)
        return fail(why, ERR_INVALID, "Nobody was asked about this request.");
    return fail(why, ERR_INVALID, "Only members of the group \"%.*s\" may decide this request.",
                STR_ARG(outside->need.group));
}

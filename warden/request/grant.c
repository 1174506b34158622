#include "warden/request/grant.h"
#include "common/clock.h"
#include "warden/request/binding.h"
#include "warden/request/decision.h"
#include "warden/store/audit.h"

#include <inttypes.h>
#include <sys/param.h>

enum { ID_DIGITS = 16 };

struct grant_terms grant_limit(const struct quorum *quorum)
{
    struct grant_terms limit =
        quorum->count ? quorum->lines[0].need.grant : (struct grant_terms){0};
    for (size_t i = 1; i < quorum->count; i++) {
        const struct grant_terms other = quorum->lines[i].need.grant;
        limit.span_ms = MIN(limit.span_ms, other.span_ms);
        limit.uses =
            limit.uses && other.uses ? MIN(limit.uses, other.uses) : limit.uses + other.uses;
    }
    return limit.span_ms ? limit : (struct grant_terms){0};
}

bool grant_is_permitted(const struct quorum *quorum, struct grant_terms terms, struct error *why)
{
    const struct grant_terms limit = grant_limit(quorum);
    if (limit.span_ms == 0)
        return fail(why, ERR_INVALID, "The rules do not permit a grant for this request.");
    if (terms.span_ms <= 0 || terms.span_ms > limit.span_ms)
        return fail(why, ERR_INVALID, "A grant for this request may last %s at most.",
                    clock_format_span(limit.span_ms).text);
    if (terms.uses < 0 || (limit.uses && (terms.uses == 0 || terms.uses > limit.uses)))
        return fail(why, ERR_INVALID, "A grant for this request may have 1 to %" PRId64 " uses.",
                    limit.uses);
    return true;
}

static void put_members(struct buf *out, const struct grant *grant)
{
    json_put_string(out, "grant", grant->id);
    json_put_string(out, "account", grant->account);
    json_put_string(out, "agent", grant->agent);
    json_put_string(out, "digest", grant->digest);
    json_put_string(out, "given_on", grant->request);
    json_put_text(out, "expires_at", clock_format(grant->expires_at).text);
    if (grant->uses)
        json_put_int(out, "uses", grant->uses);
    json_put_int(out, "used", grant->used);
}

static bool audit_grant(struct txn *txn, const char *kind, const struct grant *grant,
                        const struct request_row *row, struct str actor, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    put_members(&payload, grant);
    json_close(&payload, '}');
    return audit_add(txn, kind, audit_about(row, actor), &payload, err);
}

bool grant_revoke(struct txn *txn, struct grant_choice choice, struct str actor, size_t *count,
                  struct error *err)
{
    struct grants removed = {0};
    if (!grants_remove(txn, choice, &removed, err))
        return false;
    for (size_t i = 0; i < removed.count; i++) {
        struct request_row *row = NULL;
        if (!requests_get(txn, removed.items[i].request, ROW_READ, &row, err))
            return false;
        if (!row)
            return fail(err, ERR_INTERNAL, "the request of a grant is missing");
        if (!audit_grant(txn, "grant.revoked", &removed.items[i], row, actor, err))
            return false;
    }
    *count = removed.count;
    return true;
}

bool grant_give(struct txn *txn, const struct request_row *row, struct str account,
                struct grant_terms terms, struct error *err)
{
    const struct digest random = digest_random();
    struct grant grant = {.id = {random.hex, ID_DIGITS},
                          .request = row->id,
                          .digest = row->digest,
                          .agent = row->agent,
                          .account = account,
                          .uses = terms.uses,
                          .expires_at = txn->now + terms.span_ms};
    size_t replaced = 0;
    return binding_findings(txn, row, &grant.findings, err) &&
           grant_revoke(txn, (struct grant_choice){.digest = row->digest, .account = account},
                        account, &replaced, err) &&
           grants_add(txn, &grant, err) &&
           audit_grant(txn, "grant.given", &grant, row, account, err);
}

/* The rules may permit less now than when it was given. */
static bool is_within(const struct grant *grant, struct grant_terms limit, int64_t now)
{
    return limit.span_ms && now - grant->created_at < limit.span_ms &&
           (limit.uses == 0 || grant->used < limit.uses);
}

bool grant_use(struct txn *txn, struct request_row *row, struct str needs, struct error *err)
{
    struct quorum quorum = {0};
    if (!quorum_count(txn, needs, (struct approvals){0}, &quorum, err))
        return false;
    const struct grant_terms limit = grant_limit(&quorum);
    struct grants grants = {0};
    struct str findings = {0};
    if (limit.span_ms && !(grants_lock_for(txn, row->digest, &grants, err) &&
                           binding_findings(txn, row, &findings, err)))
        return false;

    struct approvals given = {ARENA_NEW(&txn->arena, struct approval, grants.count, err), 0};
    if (!given.items)
        return false;
    for (size_t i = 0; i < grants.count; i++)
        if (is_within(&grants.items[i], limit, txn->now) &&
            str_equal(grants.items[i].findings, findings))
            given.items[given.count++] = (struct approval){grants.items[i].account, .on_web = true};
    if (!quorum_count(txn, needs, given, &quorum, err))
        return false;
    if (quorum.missing > 0)
        return true;

    for (struct grant *grant = grants.items; grant < grants.items + grants.count; grant++) {
        if (!str_list_has(quorum.approvers, grant->account))
            continue;
        if (!grants_count_use(txn, grant, err))
            return false;
        grant->used++;
        if (!audit_grant(txn, "grant.used", grant, row, grant->account, err))
            return false;
    }
    row->decided_by = quorum.approvers;
    return true;
}

bool grant_find_obstacle(const struct service *service, const struct grant *grant, const char **out,
                         struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct outlook outlook = {0};
    struct quorum quorum = {0};
    struct approval approval = {grant->account, .on_web = true};
    if (!txn_begin(service->store, &txn, err) ||
        !request_foresee(service, &txn, grant->request, &outlook, err) ||
        !quorum_count(&txn, outlook.needs, (struct approvals){&approval, 1}, &quorum, err))
        return false;
    *out = NULL;
    if (outlook.denial.len)
        *out = "The rules now deny this action, or its tool has changed.";
    else if (quorum.count && !is_within(grant, grant_limit(&quorum), txn.now))
        *out = "The rules no longer permit such a grant.";
    else if (quorum.count && quorum.approvers.count == 0)
        *out = "The account that gave it may no longer approve this action.";
    return true;
}

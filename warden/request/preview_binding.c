#include "warden/request/preview_binding.h"
#include "common/digest.h"
#include "common/job.h"
#include "warden/present/preview_view.h"

bool preview_binding_job(struct txn *txn, const struct request_row *row, struct request_row **out,
                         struct error *err)
{
    return binding_job(txn, row->preview_digest.len ? row->preview : STR(""), out, err);
}

static bool preview_findings(struct txn *txn, const struct request_row *row, struct str *out,
                             struct error *err)
{
    struct request_row *side = NULL;
    if (!preview_binding_job(txn, row, &side, err))
        return false;
    *out = side ? side->findings : STR("");
    return true;
}

bool preview_take(struct txn *txn, struct request_row *row, const struct request_row *side,
                  struct error *err)
{
    struct str before = {0};
    if (!preview_findings(txn, row, &before, err))
        return false;
    if (before.len && str_equal(before, side->findings))
        return true;
    row->preview = status_is_final(side->status) ? side->id : STR(PREVIEW_LATE);
    row->preview_digest = STR("");
    const struct digest salted = DIGEST_OF_LINES(side->claim_nonce, side->findings);
    return (!side->findings.len ||
            arena_copy(&txn->arena, str_from(salted.hex), &row->preview_digest, err)) &&
           (!row->decided_by.count || binding_void_approvals(txn, row, err));
}

bool preview_take_over(struct txn *txn, struct request_row *row, const struct request_row *older,
                       struct error *err)
{
    struct str ours = {0}, theirs = {0};
    if (!preview_findings(txn, row, &ours, err) || !preview_findings(txn, older, &theirs, err))
        return false;
    if (ours.len && !str_equal(ours, theirs))
        return binding_void_approvals(txn, row, err);
    row->omitted = older->omitted;
    row->preview_changed = older->preview_changed;
    row->preview_readers = older->preview_readers;
    if (theirs.len || !str_equal(row->preview, row->side) || !row->side.len) {
        row->preview = older->preview;
        row->preview_digest = older->preview_digest;
    }
    return true;
}

bool preview_write_check(struct txn *txn, struct str pool, struct str action,
                         const struct request_row *side, struct str *out, struct error *err)
{
    *out = STR("");
    const struct json *dry_run = NULL;
    if (!side || !str_equal(pool, side->pool))
        return true;
    if (!json_parse(&txn->arena, side->action, JSON_MESSAGE_DEPTH, &dry_run, err))
        return false;
    CLEANUP(buf_release) struct buf json = buf_with_limit(2 * JOB_MESSAGE_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "findings", side->findings);
    json_open(&json, "action", '{');
    JSON_EACH (member, dry_run)
        if (!str_is(member->key, "parameters")) /* `run` has all that is needed of them */
            json_put_value(&json, member->key.ptr, member);
    json_close(&json, '}');
    json_close(&json, '}');
    return JOB_HEAD_BYTES + action.len + json.len > JOB_MESSAGE_BYTES ||
           arena_copy_buf(&txn->arena, &json, out, err);
}

bool preview_for_job(struct txn *txn, const struct request_row *row, struct str *out,
                     struct error *err)
{
    struct request_row *side = NULL;
    return (!row->decided_by.count || preview_binding_job(txn, row, &side, err)) &&
           preview_write_check(txn, row->pool, row->action, side, out, err);
}

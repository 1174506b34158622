#include "warden/request/binding.h"
#include "common/digest.h"
#include "warden/model/change_set.h"
#include "warden/store/approvals.h"
#include "warden/store/audit.h"

bool binding_job(struct txn *txn, struct str id, struct request_row **out, struct error *err)
{
    *out = NULL;
    return !id.len || (requests_get(txn, id, ROW_READ, out, err) &&
                       (*out || fail(err, ERR_INTERNAL, "the side job of a request is missing")));
}

static bool findings_of(struct txn *txn, struct str id, struct str *out, struct error *err)
{
    struct request_row *side = NULL;
    if (!binding_job(txn, id, &side, err))
        return false;
    *out = side ? side->findings : STR("");
    return true;
}

bool binding_findings(struct txn *txn, const struct request_row *row, struct str *out,
                      struct error *err)
{
    struct str changes = {0};
    return findings_of(txn, row->preview_digest.len ? row->preview : STR(""), out, err) &&
           findings_of(txn, row->changes, &changes, err) &&
           (!changes.len ||
            arena_copy(&txn->arena, str_from(DIGEST_OF_LINES(*out, changes).hex), out, err));
}

bool binding_same_changes(struct txn *txn, const struct request_row *a, const struct request_row *b,
                          bool *same, struct error *err)
{
    struct str ours = {0}, theirs = {0};
    if (!findings_of(txn, a->changes, &ours, err) || !findings_of(txn, b->changes, &theirs, err))
        return false;
    *same = str_equal(ours, theirs);
    return true;
}

bool binding_changes_for_job(struct txn *txn, const struct request_row *row, struct str *out,
                             struct error *err)
{
    *out = STR("");
    struct request_row *side = NULL;
    return binding_job(txn, row->changes, &side, err) &&
           (!side || change_set_write_binding(&txn->arena, side->action, side->findings,
                                              row->omitted, out, err));
}

bool binding_void_approvals(struct txn *txn, struct request_row *row, struct error *err)
{
    row->decided_by = row->preview_readers = (struct str_list){0};
    row->omitted = STR("");
    row->preview_changed = true;
    return approvals_void(txn, row->prompt, err) &&
           audit_add(txn, "approval.preview_changed", audit_about(row, STR("")), NULL, err);
}

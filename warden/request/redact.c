#include "warden/request/redact.h"
#include "warden/model/mask.h"

bool redact_could_approve(struct txn *txn, const struct request_row *row,
                          const struct account *account, bool *out, struct error *err)
{
    struct quorum quorum = {0};
    struct error why;
    if (!quorum_count(txn, row->needs, (struct approvals){0}, &quorum, err))
        return false;
    *out = quorum_may_decide(&quorum, account, CHANNEL_WEB, true, &why);
    return true;
}

bool redact_row(struct txn *txn, struct request_row *row, struct request *request,
                const struct account *account, bool *concealed, struct error *err)
{
    *concealed = false;
    if (row->sensitive.len == 0)
        return true;
    bool could_approve = false;
    if (!redact_could_approve(txn, row, account, &could_approve, err))
        return false;
    if (could_approve)
        return true;

    *concealed = true;
    if (row->digest.len)
        row->digest = STR(MASKED_DIGEST);
    struct arena *arena = &txn->arena;
    struct str *const parts[] = {&row->action, &row->result, &row->origin, &row->needs};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (!mask_json(arena, row->sensitive, parts[i], err))
            return false;
    return !request || (mask_text(arena, row->sensitive, &request->justification, err) &&
                        mask_text(arena, row->sensitive, &request->source_log_line, err));
}

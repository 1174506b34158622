#include "warden/approval/conceal.h"
#include "warden/audit/mask.h"

bool conceal_row(struct txn *txn, struct request_row *row, struct request *request,
                 const struct account *account, bool *concealed, struct error *err)
{
    *concealed = false;
    if (row->sensitive.len == 0)
        return true;
    struct tally tally = {0};
    struct error why;
    if (!approval_count(txn, row->needs, (struct approvals){0}, &tally, err))
        return false;
    if (approval_may_decide(&tally, account, DOOR_WEB, true, &why))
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

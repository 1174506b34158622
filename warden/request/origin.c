#include "warden/request/origin.h"
#include "warden/policy/sources/origin.h"
#include "warden/store/session_history.h"
#include "warden/store/session_tasks.h"

bool origin_find(const struct service *service, struct txn *txn, struct request_row *row,
                 const struct decision *decision, struct error *err)
{
    if (!row->session_is_tied && decision->origin_value_count == 0)
        return true;
    const struct state_owner owner = {row->agent, row->session_id, row->session_is_tied};
    const struct rules *rules = NULL;
    struct history history = {0};
    struct str task = {0};
    return active_rules_borrow(service->active_rules, &txn->arena, &rules, err) &&
           session_tasks_get(txn, &owner, &task, err) &&
           (decision->origin_value_count == 0 ||
            session_history_get(txn, rules, &owner, true, &history, err)) &&
           origin_write(&txn->arena, rules, &owner, task, history, decision, &row->origin, err);
}

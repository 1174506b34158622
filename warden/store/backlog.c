#include "warden/store/backlog.h"
#include "warden/store/sql.h"

#include <sys/param.h>

bool backlog_read(struct txn *txn, struct backlog *out, struct error *err)
{
    struct rows open = {0}, rest = {0};
    if (!SQL(txn, &open, err,
             "SELECT status, count(*), to_ms(min(created_at)) FROM requests"
             " WHERE " SQL_REQUEST_IS_OPEN " AND " SQL_REQUEST_IS_OWN " GROUP BY status") ||
        !SQL(txn, &rest, err,
             "SELECT (SELECT count(*) FROM outbox), (SELECT count(*) FROM parcels),"
             " (SELECT count(*) FROM notices), (SELECT count(*) FROM frozen_agents)"))
        return false;
    *out = (struct backlog){.outbox_messages = sql_int(&rest, 0, 0),
                            .outbox_batches = sql_int(&rest, 0, 1),
                            .notifications = sql_int(&rest, 0, 2),
                            .frozen_agents = sql_int(&rest, 0, 3)};
    for (size_t i = 0; i < open.count; i++) {
        enum status status = STATUS_CHECKING;
        if (status_from_name(sql_text(&open, i, 0), &status))
            out->stages[status] = (struct backlog_stage){sql_int(&open, i, 1),
                                                         MAX(txn->now - sql_int(&open, i, 2), 0)};
    }
    return true;
}

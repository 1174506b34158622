#include "warden/store/audit_topic.h"
#include "warden/store/sql.h"

bool audit_topic_lock(struct txn *txn, bool *is_ours, int64_t *sent, struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(txn, &rows, err, "SELECT sent FROM audit_topic FOR UPDATE SKIP LOCKED"))
        return false;
    *is_ours = rows.count > 0;
    *sent = *is_ours ? sql_int(&rows, 0, 0) : 0;
    return true;
}

bool audit_topic_advance(struct txn *txn, int64_t sent, struct error *err)
{
    return SQL_OFTEN(txn, NULL, err, "UPDATE audit_topic SET sent = $1", SQL_INT(sent));
}

/* A writer locks the table before it draws a number, and until its commit shows. So whoever has a
 * smaller number than the newest that we see is among those who hold that lock now. */
#include "warden/store/audit_watermark.h"
#include "common/clock.h"
#include "warden/store/audit_summary.h"
#include "warden/store/sql.h"

#define WRITERS                                                            \
    " FROM pg_locks WHERE relation = 'audit_blocks'::regclass AND granted" \
    " AND mode = 'RowExclusiveLock'"                                       \
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

bool audit_watermark_find(struct store *store, int64_t known, int64_t *watermark, struct error *err)
{
    *watermark = known;
    CLEANUP(txn_end) struct txn txn = {0};
    struct rows rows = {0};
    if (!txn_begin_snapshot(store, &txn, err) ||
        !SQL_OFTEN(&txn, &rows, err, "SELECT " SQL_NEWEST_EVENT ", pg_is_in_recovery()"))
        return false;
    if (sql_bool(&rows, 0, 1))
        return fail(err, ERR_INVALID, "following the trail needs the primary, not a standby");
    const int64_t newest = sql_int(&rows, 0, 0);
    if (newest <= known)
        return true;

    if (!SQL_OFTEN(&txn, &rows, err, "SELECT string_agg(virtualtransaction, ',')" WRITERS))
        return false;
    for (int64_t pause_ms = 2; sql_text(&rows, 0, 0).len; pause_ms *= 2) {
        if (pause_ms > SECOND_MS)
            return true;
        clock_sleep(pause_ms);
        const struct str writers = sql_text(&rows, 0, 0);
        if (!SQL_OFTEN(&txn, &rows, err,
                       "SELECT string_agg(virtualtransaction, ',')" WRITERS
                       " AND virtualtransaction = ANY (string_to_array($1, ','))",
                       writers))
            return false;
    }
    *watermark = newest;
    return true;
}

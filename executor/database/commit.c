#include "executor/database/commit.h"

#include "common/clock.h"

#define ANSWER_MS (5 * SECOND_MS) /* beyond the job's own time */
#define ASKING_MS (10 * SECOND_MS)
#define PAUSE_MS 100

/* A crash resets the statistics, and a standby has its own. */
#define SERVER_LIFE "extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())::text"

static const char identity[] = "SELECT pg_current_xact_id(), " SERVER_LIFE;

/* The old session may not have noticed yet, and a COMMIT may still reach it: so end it first. An id
 * that the server has not got to is of a transaction that it has lost. */
static const char status[] =
    "SELECT CASE WHEN $1::xid8 < pg_current_xact_id() THEN pg_xact_status($1) ELSE 'aborted' END,"
    " " SERVER_LIFE " IS NOT DISTINCT FROM $2, (SELECT count(pg_terminate_backend(pid))"
    " FROM pg_stat_activity WHERE backend_xid = $1::xid8::xid AND pid <> pg_backend_pid()"
    " AND state LIKE 'idle%' AND " SERVER_LIFE " IS NOT DISTINCT FROM $2)";

/* False if the server cannot tell yet. */
static bool ask(struct db_connection *db, const PGresult *ours, enum commit_outcome *out,
                struct error *err)
{
    CLEANUP(PQclearp) PGresult *answer = NULL;
    if (!db_begin(db, "", err) ||
        !DB_QUERY(db, &answer, err, status, PQgetvalue(ours, 0, 0), db_text(ours, 0, 1).ptr))
        return false;
    const struct str word = db_text(answer, 0, 0);
    if (str_is(word, "aborted")) {
        *out = COMMIT_FAILED;
        error_set(err, ERR_RETRY,
                  "The connection was lost, and the database says that it did not commit. The "
                  "statement can be sent again.");
        return true;
    }
    if (!str_is(word, "committed"))
        return fail(err, ERR_RETRY, "The database is still at work on it.");
    /* After a crash, an id that had not reached the disk is given out again. */
    *out = db_bool(answer, 0, 1) ? COMMIT_DONE : COMMIT_UNKNOWN;
    error_set(err, ERR_RETRY, "The database has crashed or failed over, and can no longer tell.");
    return true;
}

enum commit_outcome commit_once(struct db_connection *db, struct error *err)
{
    CLEANUP(PQclearp) PGresult *ours = NULL;
    struct db_terms *terms = db->terms;
    if (!db_script(db, "SET CONSTRAINTS ALL IMMEDIATE", err) || !DB_QUERY(db, &ours, err, identity))
        return COMMIT_FAILED;
    terms->stop_fd = -1;
    terms->deadline += ANSWER_MS;
    if (db_script(db, "COMMIT", err))
        return COMMIT_DONE;
    if (!db->is_spent) /* the server has said no */
        return COMMIT_FAILED;

    enum commit_outcome outcome = COMMIT_UNKNOWN;
    terms->deadline = clock_monotonic_ms() + ASKING_MS;
    while (!ask(db, ours, &outcome, err) && clock_monotonic_ms() < terms->deadline)
        clock_sleep(PAUSE_MS);
    terms->trouble = DB_LOST;
    if (outcome == COMMIT_UNKNOWN)
        error_set(err, ERR_RETRY,
                  "The connection was lost around COMMIT, so the statement may have taken effect; "
                  "check that before you ask again. %s It was the transaction %s.",
                  err->text, PQgetvalue(ours, 0, 0));
    return outcome;
}

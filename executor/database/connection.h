/* connection - sessions with a tool's PostgreSQL, kept between jobs, and queries that end in time.
 *
 * Trust:   no error holds any part of the connection string. A session carries nothing from one job
 *          to the next: it is discarded whole, or closed.
 * Errors:  a sentence for the agent, which may quote the server and has yet to pass the filter.
 * Threads: any may take a connection, and one at a time may use it.
 */
#pragma once
#include "common/arena.h"
#include "common/digest.h"

#include <libpq-fe.h>

DEFINE_CLEANUP(PGresult *, PQclear)

/* OIDs below this are of what PostgreSQL comes with. */
#define DB_FIRST_USER_OID "16384"

/* What all connections of one job share. */
struct db_terms {
    struct str address; /* the connection string, with a NUL after it */
    int64_t deadline;   /* by clock_monotonic_ms() */
    int64_t lock_ms;
    int stop_fd;
    bool hides_values; /* the server's messages may quote what is masked */
    /* Of the latest failure. */
    enum { DB_REFUSED, DB_LOST, DB_CONFLICT, DB_LATE, DB_TOO_LARGE } trouble;
};

struct db_connection {
    PGconn *pg;
    struct db_terms *terms;
    int64_t opened_at;
    struct digest address;
    bool is_spent; /* it is not to be used again */
};

/* Set `terms`, and declare it with CLEANUP(db_release). This takes a session if it has none, ends
 * any transaction, and begins one with the job's limits. `mode` goes after BEGIN. */
MUST_CHECK bool db_begin(struct db_connection *db, const char *mode, struct error *err);
/* Rolls back whatever is open, and gives the session back. */
void db_release(struct db_connection *db);

/* Parameters are text or NULL. *out gets the rows, in place of those that it had. */
#define DB_QUERY(db, out, err, sql, ...)                              \
    db_query(db, sql, (const char *const[]){NULL, ##__VA_ARGS__} + 1, \
             ARRAY_LEN(((const char *const[]){NULL, ##__VA_ARGS__})) - 1, out, err)
MUST_CHECK bool db_query(struct db_connection *db, const char *sql, const char *const *values,
                         size_t count, PGresult **out, struct error *err);
/* For statements of our own, which give no rows. */
MUST_CHECK bool db_script(struct db_connection *db, const char *sql, struct error *err);
/* Has the server check a statement, without running it. */
MUST_CHECK bool db_prepare(struct db_connection *db, const char *sql, struct error *err);

/* For reading row by row. After a row comes another result, and after the last one comes NULL. */
MUST_CHECK bool db_send(struct db_connection *db, const char *sql, const char *const *values,
                        size_t count, struct error *err);
MUST_CHECK bool db_next(struct db_connection *db, PGresult **out, struct error *err);

/* These point into the result. NULL gives the zeroed str, 0 and false. */
struct str db_text(const PGresult *result, int row, int column);
int64_t db_int(const PGresult *result, int row, int column);
bool db_bool(const PGresult *result, int row, int column);
/* Lets the result live as long as the arena. */
MUST_CHECK bool db_keep(struct arena *arena, PGresult *result, struct error *err);
/* An array of texts, as a parameter. */
MUST_CHECK bool db_array(struct arena *arena, struct str_list items, struct str *out,
                         struct error *err);

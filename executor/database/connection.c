#include "executor/database/connection.h"

#include "common/clock.h"
#include "common/sql/parse.h"
#include "common/text.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum { IDLE_MAX = 16, CONNECT_SECONDS = 10, OLDEST_SERVER = 140000 };
/* Then a session is not used again: a firewall may have forgotten it, or its role has changed. */
#define LIFE_MS MINUTE_MS
#define GRACE_MS SECOND_MS /* for the server to say that the time is up, and for cleaning up */
#define RESULT_BYTES (64 * MIB)

static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static struct db_connection idle[IDLE_MAX]; /* the latest is last */
static size_t idle_count;

static bool give_up(struct db_connection *db, int trouble, const char *why, struct error *err)
{
    db->is_spent = true;
    db->terms->trouble = trouble;
    return fail(err, ERR_RETRY, "%s", why);
}

static bool fail_lost(struct db_connection *db, struct error *err)
{
    return give_up(db, DB_LOST, "The connection to the database was lost.", err);
}

/* libpq holds a whole row in memory, however large, so count what comes in for one. */
static bool await_result(struct db_connection *db, struct error *err)
{
    size_t received = 0;
    for (int unsent; (unsent = PQflush(db->pg)) != 0 || PQisBusy(db->pg);) {
        struct pollfd fds[] = {{PQsocket(db->pg), unsent ? POLLIN | POLLOUT : POLLIN, 0},
                               {db->terms->stop_fd, POLLIN, 0}};
        const int64_t left = db->terms->deadline + GRACE_MS - clock_monotonic_ms();
        int waiting = 0;
        if (unsent < 0)
            return fail_lost(db, err);
        if (left <= 0)
            return give_up(db, DB_LATE, "The database did not answer in time.", err);
        if (poll(fds, ARRAY_LEN(fds), (int)MIN(left, MINUTE_MS)) <= 0)
            continue;
        if (fds[1].revents)
            return give_up(db, DB_REFUSED, "The job was stopped.", err);
        if (ioctl(fds[0].fd, FIONREAD, &waiting) == 0 &&
            (received += (size_t)waiting) > RESULT_BYTES)
            return give_up(db, DB_TOO_LARGE, "A row is too large to be read.", err);
        if (!PQconsumeInput(db->pg))
            return fail_lost(db, err);
    }
    return true;
}

static void add_field(struct buf *out, const char *label, const PGresult *result, int field)
{
    const struct str text = text_prefix(str_from(PQresultErrorField(result, field)), 300);
    if (text.len)
        buf_printf(out, "%s%.*s%s", label, STR_ARG(text), str_ends(text, STR(".")) ? "" : ".");
}

/* Constraints, rights, conflicts and limits: their first line names no value, unless a function
 * has raised it. */
static bool quotes_no_value(const PGresult *result, struct str code)
{
    return (str_is_among(str_slice(code, 0, 2), "23 25 40 57") ||
            str_is_among(code, "42501 55P03")) &&
           !str_is(str_from(PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION)),
                   "exec_stmt_raise");
}

/* A bound value is read before any row is. */
static bool is_of_bound_value(const PGresult *result)
{
    return str_starts(str_from(PQresultErrorField(result, PG_DIAG_CONTEXT)),
                      STR("unnamed portal parameter $"));
}

static bool fail_as_server(struct db_connection *db, const PGresult *result, struct error *err)
{
    const struct str code = str_from(PQresultErrorField(result, PG_DIAG_SQLSTATE));
    const char *position = PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    if (!code.len ||
        str_is_among(str_from(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED)),
                     "FATAL PANIC"))
        return fail_lost(db, err);
    db->terms->trouble = str_is_among(code, "40001 40P01") ? DB_CONFLICT
                         : str_is(code, "57014") && clock_monotonic_ms() >= db->terms->deadline
                             ? DB_LATE
                             : DB_REFUSED;
    CLEANUP(buf_release) struct buf text = buf_with_limit(2 * KIB);
    buf_printf(&text, "The database gave the error %.*s%s%s", STR_ARG(code),
               position ? " at position " : "", position ?: "");
    if (!db->terms->hides_values || quotes_no_value(result, code) || is_of_bound_value(result))
        add_field(&text, ": ", result, PG_DIAG_MESSAGE_PRIMARY);
    else
        buf_add_text(&text, ". Its message is withheld, since it may quote a masked column.");
    if (!db->terms->hides_values) {
        add_field(&text, " Detail: ", result, PG_DIAG_MESSAGE_DETAIL);
        add_field(&text, " Hint: ", result, PG_DIAG_MESSAGE_HINT);
    }
    struct str sentence;
    return buf_finish(&text, &sentence, err) && fail(err, ERR_INVALID, "%s", sentence.ptr);
}

bool db_next(struct db_connection *db, PGresult **out, struct error *err)
{
    PQclear(TAKE(*out));
    if (!await_result(db, err))
        return false;
    *out = PQgetResult(db->pg);
    const ExecStatusType status = *out ? PQresultStatus(*out) : PGRES_COMMAND_OK;
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE)
        return true;
    /* The end of the query follows its error. */
    if (status == PGRES_FATAL_ERROR && await_result(db, err))
        PQclear(PQgetResult(db->pg));
    return fail_as_server(db, *out, err);
}

/* *out gets the last of them. */
static bool take_results(struct db_connection *db, PGresult **out, struct error *err)
{
    CLEANUP(PQclearp) PGresult *next = NULL;
    while (db_next(db, &next, err)) {
        if (!next)
            return true;
        PQclear(*out);
        *out = TAKE(next);
    }
    return false;
}

static bool send_query(struct db_connection *db, const char *sql, const char *const *values,
                       size_t count, struct error *err)
{
    return PQsendQueryParams(db->pg, sql, (int)count, NULL, values, NULL, NULL, 0) ||
           fail_lost(db, err);
}

bool db_send(struct db_connection *db, const char *sql, const char *const *values, size_t count,
             struct error *err)
{
    return send_query(db, sql, values, count, err) &&
           (PQsetSingleRowMode(db->pg) || fail_lost(db, err));
}

bool db_query(struct db_connection *db, const char *sql, const char *const *values, size_t count,
              PGresult **out, struct error *err)
{
    return send_query(db, sql, values, count, err) && take_results(db, out, err);
}

bool db_script(struct db_connection *db, const char *sql, struct error *err)
{
    CLEANUP(PQclearp) PGresult *result = NULL;
    return PQsendQuery(db->pg, sql) ? take_results(db, &result, err) : fail_lost(db, err);
}

bool db_prepare(struct db_connection *db, const char *sql, struct error *err)
{
    CLEANUP(PQclearp) PGresult *result = NULL;
    return PQsendPrepare(db->pg, "", sql, 0, NULL) ? take_results(db, &result, err)
                                                   : fail_lost(db, err);
}

/* libpq names the server before the cause, and puts whatever else it was given in quotes. */
static bool fail_to_connect(struct db_connection *db, struct error *err)
{
    struct str cause, piece, rest;
    str_cut(str_from(PQerrorMessage(db->pg)), '\n', &cause, &rest);
    if (str_starts(cause, STR("connection to server")))
        cause = str_skip(cause, str_find(cause, STR(" failed: ")) + strlen(" failed: "));
    CLEANUP(buf_release) struct buf text = buf_with_limit(4 * KIB);
    str_cut(cause, '"', &piece, &rest);
    buf_printf(&text, "Cannot connect to the database: %.*s", STR_ARG(piece));
    if (rest.len) {
        const char *last = memrchr(rest.ptr, '"', rest.len);
        buf_printf(&text, "\"...\"%.*s",
                   STR_ARG(str_skip(rest, last ? (size_t)(last - rest.ptr) + 1 : rest.len)));
    }
    buf_add_byte(&text, '.');
    return buf_finish(&text, &cause, err) && give_up(db, DB_LOST, cause.ptr, err);
}

static void drop_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static bool open_session(struct db_connection *db, struct error *err)
{
    char seconds[24];
    const int64_t left = (db->terms->deadline - clock_monotonic_ms()) / SECOND_MS;
    snprintf(seconds, sizeof seconds, "%" PRId64, MAX(MIN(left, CONNECT_SECONDS), 2));
    /* The string overrides what stands before it, but not the encoding. */
    const char *const keys[] = {"connect_timeout", "fallback_application_name", "dbname",
                                "client_encoding", NULL};
    const char *const values[] = {seconds, "warden", db->terms->address.ptr, "UTF8", NULL};
    db->pg = PQconnectdbParams(keys, values, true);
    db->opened_at = clock_monotonic_ms();
    db->is_spent = false;
    if (PQstatus(db->pg) != CONNECTION_OK || PQsetnonblocking(db->pg, true) != 0)
        return fail_to_connect(db, err);
    PQsetNoticeProcessor(db->pg, drop_notice, NULL); /* else they would go to our log */
    return PQserverVersion(db->pg) >= OLDEST_SERVER ||
           give_up(db, DB_REFUSED, "The database has to be PostgreSQL 14 or later.", err);
}

static void remove_idle(size_t index)
{
    memmove(&idle[index], &idle[index + 1], (--idle_count - index) * sizeof *idle);
}

static bool take_idle(struct db_connection *db)
{
    pthread_mutex_lock(&idle_lock);
    for (size_t i = idle_count; i-- > 0;) {
        if (clock_monotonic_ms() - idle[i].opened_at > LIFE_MS) {
            PQfinish(idle[i].pg);
            remove_idle(i);
        } else if (!db->pg && strcmp(idle[i].address.hex, db->address.hex) == 0) {
            db->pg = idle[i].pg;
            db->opened_at = idle[i].opened_at;
            db->is_spent = false;
            remove_idle(i);
        }
    }
    pthread_mutex_unlock(&idle_lock);
    return db->pg != NULL;
}

static bool start_transaction(struct db_connection *db, const char *mode, struct error *err)
{
    const int64_t left = MAX(db->terms->deadline - clock_monotonic_ms(), 1);
    CLEANUP(buf_release) struct buf script = buf_with_limit(2 * KIB);
    struct str sql;
    /* The server reads strings as our parser did. Closing the connection ends what it runs. */
    buf_printf(
        &script,
        "%sBEGIN %s; SET LOCAL standard_conforming_strings = on;"
        " SET LOCAL client_encoding = 'UTF8'; SET LOCAL DateStyle = ISO;"
        " SET LOCAL extra_float_digits = 1; SET LOCAL client_connection_check_interval = 200;"
        " SET LOCAL statement_timeout = %" PRId64 "; SET LOCAL lock_timeout = %" PRId64 ";"
        " SET LOCAL idle_in_transaction_session_timeout = %" PRId64,
        PQtransactionStatus(db->pg) == PQTRANS_IDLE ? "" : "ROLLBACK; ", mode, left,
        MIN(db->terms->lock_ms, INT32_MAX), left + GRACE_MS);
    return buf_finish(&script, &sql, err) && db_script(db, sql.ptr, err);
}

bool db_begin(struct db_connection *db, const char *mode, struct error *err)
{
    if (db->pg && !db->is_spent)
        return start_transaction(db, mode, err);
    PQfinish(TAKE(db->pg));
    db->address = digest_of(db->terms->address);
    /* One that was idle has yet to confirm its DISCARD, and the server may have ended it. */
    CLEANUP(PQclearp) PGresult *discarded = NULL;
    if (take_idle(db) && take_results(db, &discarded, err) && start_transaction(db, mode, err))
        return true;
    PQfinish(TAKE(db->pg));
    return open_session(db, err) && start_transaction(db, mode, err);
}

void db_release(struct db_connection *db)
{
    struct error ignored;
    db->terms = &(struct db_terms){.deadline = clock_monotonic_ms(), .stop_fd = -1};
    if (db->pg && !db->is_spent &&
        (PQtransactionStatus(db->pg) == PQTRANS_IDLE || db_script(db, "ROLLBACK", &ignored)) &&
        PQsendQuery(db->pg, "DISCARD ALL")) {
        pthread_mutex_lock(&idle_lock);
        if (idle_count < IDLE_MAX)
            idle[idle_count++] = (struct db_connection){
                .pg = TAKE(db->pg), .opened_at = db->opened_at, .address = db->address};
        pthread_mutex_unlock(&idle_lock);
    }
    PQfinish(db->pg);
    *db = (struct db_connection){0};
}

struct str db_text(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column)
               ? (struct str){0}
               : (struct str){PQgetvalue(result, row, column),
                              (size_t)PQgetlength(result, row, column)};
}

int64_t db_int(const PGresult *result, int row, int column)
{
    int64_t number = 0;
    return str_to_int(db_text(result, row, column), &number) ? number : 0;
}

bool db_bool(const PGresult *result, int row, int column)
{
    return str_is(db_text(result, row, column), "t");
}

static void clear_result(void *result)
{
    PQclear(result);
}

bool db_keep(struct arena *arena, PGresult *result, struct error *err)
{
    return arena_own(arena, clear_result, result, err);
}

bool db_array(struct arena *arena, struct str_list items, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_BYTES);
    buf_add_byte(&text, '{');
    for (size_t i = 0; i < items.count; i++) {
        buf_add_text(&text, i ? "," : "");
        sql_add_array_item(&text, items.items[i]);
    }
    buf_add_byte(&text, '}');
    return arena_copy_buf(arena, &text, out, err);
}

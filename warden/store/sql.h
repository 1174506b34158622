/* sql - running statements. For warden/store/ alone.
 *
 * Trust:   values travel as parameters, never in a statement's text. One that is not UTF-8 or
 *          holds NUL is ERR_INVALID. The zeroed str is '', and NULL reads as the zeroed str.
 */
#pragma once
#include "warden/store/bulk_copy.h"

#include <libpq-fe.h>

#define SQL_REQUEST_IS_OPEN "status IN ('checking', 'pending', 'queued', 'running')"
/* An agent asked for it: it is no side job of another request. */
#define SQL_REQUEST_IS_OWN "parent = ''"

/* For the index requests_asked. */
#define SQL_REQUEST_HOLDS_PROMPT "prompt <> '' AND replaced_by = ''"
#define SQL_REQUEST_WAITS SQL_REQUEST_HOLDS_PROMPT " AND status = 'pending'"
/* For the index requests_by_name. */
#define SQL_HAS_REQUEST_ID(id) \
    "name_key(request_id) = name_key(" id ") AND request_id = " id " AND " SQL_REQUEST_IS_OWN
/* For the index requests_of_session. */
#define SQL_IS_IN_SESSION(session)                                                                 \
    "hashtext(session_id) = hashtext(" session ") AND session_id = " session " AND session_id <> " \
    "''"

struct rows {
    PGresult *result;
    size_t count; /* returned or, for a statement that returns none, changed */
};

enum { SQL_MAX_VALUES = 48 };

/* The values for $1, $2 ... follow the statement, each a struct str. `rows` may be NULL. */
#define SQL(txn, rows, err, statement, ...) \
    sql_run(txn, rows, err, statement, SQL_VALUES(__VA_ARGS__))
/* The same for a literal statement on the way of every request: it is prepared once. With `rows`
 * NULL it is not waited for, and its failure is reported by a later statement or by the commit. */
#define SQL_OFTEN(txn, rows, err, statement, ...) \
    sql_run_often(txn, rows, err, statement, SQL_VALUES(__VA_ARGS__))
/* SQL() for one answer: whether any row was returned or changed, or the first column of the first
 * row. That is zeroed if there is none. */
#define SQL_ANY(txn, any, err, statement, ...) \
    sql_run_any(txn, any, err, statement, SQL_VALUES(__VA_ARGS__))
#define SQL_FIRST_TEXT(txn, text, err, statement, ...) \
    sql_run_text(txn, text, err, statement, SQL_VALUES(__VA_ARGS__))
#define SQL_FIRST_INT(txn, number, err, statement, ...) \
    sql_run_int(txn, number, err, statement, SQL_VALUES(__VA_ARGS__))
#define SQL_VALUES(...)                         \
    (const struct str[]){{0}, __VA_ARGS__} + 1, \
        ARRAY_LEN(((const struct str[]){{0}, __VA_ARGS__})) - 1
MUST_CHECK bool sql_run(struct txn *txn, struct rows *rows, struct error *err,
                        const char *statement, const struct str *values, size_t count);
MUST_CHECK bool sql_run_often(struct txn *txn, struct rows *rows, struct error *err,
                              const char *statement, const struct str *values, size_t count);
MUST_CHECK bool sql_run_any(struct txn *txn, bool *any, struct error *err, const char *statement,
                            const struct str *values, size_t count);
MUST_CHECK bool sql_run_text(struct txn *txn, struct str *text, struct error *err,
                             const char *statement, const struct str *values, size_t count);
MUST_CHECK bool sql_run_int(struct txn *txn, int64_t *number, struct error *err,
                            const char *statement, const struct str *values, size_t count);
/* Runs statements that take no values; `rows` gets the last one's. */
MUST_CHECK bool sql_script(struct txn *txn, struct rows *rows, struct error *err,
                           const char *statements);

/* For the rest of the transaction. Without it, a plan that was prepared while a table was empty
 * goes on scanning the table when it is not. */
MUST_CHECK bool sql_keep_to_indexes(struct txn *txn, struct error *err);

/* A list of names, for SQL_OFTEN(). If the planner saw its length, it would plan for each call
 * anew. */
#define SQL_LIST(parameter) "string_to_array((SELECT " parameter "::text), ',')"

#define SQL_INT(number) sql_format_int((char[24]){0}, number)
#define SQL_BOOL(truth) ((truth) ? STR("t") : STR("f"))
struct str sql_format_int(char room[static 24], int64_t number);

struct str sql_text(const struct rows *rows, size_t row, int column); /* a NUL follows */
int64_t sql_int(const struct rows *rows, size_t row, int column);
bool sql_bool(const struct rows *rows, size_t row, int column);

/* Lists of names travel joined by commas: string_to_array($1, ','), array_to_string(x, ','). */
MUST_CHECK bool sql_join(struct txn *txn, struct str_list names, struct str *out,
                         struct error *err);
MUST_CHECK bool sql_join_numbers(struct txn *txn, const int64_t *numbers, size_t count,
                                 struct str *out, struct error *err);
MUST_CHECK bool sql_split(struct txn *txn, struct str joined, struct str_list *out,
                          struct error *err);

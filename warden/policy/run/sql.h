/* sql - the kind of `run` that sends a statement to PostgreSQL, and its tool's key `database`.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "common/sql/statement.h"
#include "warden/policy/run/template.h"

struct sql_run {
    const struct parameter *parameter; /* that has the statement; or else it is fixed: */
    struct str text;
    struct sql_statement statement;

    const struct parameter *value_list; /* that has all the values; or else one for each: */
    struct template *values;
    size_t value_count;

    struct str secret;
    int64_t rows, lock_ms;
    struct str_list mask, trust;
};

/* `tool` is its whole map. */
MUST_CHECK bool sql_run_load_database(struct arena *arena, const struct node *tool,
                                      struct sql_run *run, struct error *err);
/* Of a request's parameters. */
const struct sql_statement *sql_run_statement(const struct sql_run *run,
                                              const struct value *parameters);

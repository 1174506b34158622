/* reach - refuse a statement that could act where no rollback reaches.
 *
 * A read-only transaction still ends sessions, reads and writes files and calls other servers. So
 * before a statement runs, the catalogue is asked for all that it can reach: through views, row
 * security, functions, aggregates, operators, casts and domains, at any depth. Functions in SQL and
 * PL/pgSQL are read. Compiled ones are taken at their word unless they are volatile. Triggers,
 * rules and defaults are the database's own doing, and are not looked at.
 *
 * Trust:   the statement is hostile. Whoever defines things in the database is careless at worst.
 * Errors:  as in connection.h.
 */
#pragma once
#include "common/sql/statement.h"
#include "executor/database/definition.h"
#include "executor/database/masks.h"

struct reach_terms {
    const struct json *trusted; /* names of functions and foreign tables; may be NULL */
    const struct masks *masks;
};

struct reached {
    struct name_list set_functions; /* the names of those that return several rows */
    struct column_writes writes;    /* any, to each table that a function names */
};

/* For a read or a write. *out is zeroed at first. */
MUST_CHECK bool reach_check(struct db_connection *db, struct arena *arena,
                            const struct sql_statement *statement, struct reach_terms terms,
                            struct reached *out, struct error *err);

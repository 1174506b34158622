#include "warden/store/connection.h"

#include <stdlib.h>
#include <string.h>

/* Few enough that their answers fit the socket, so that neither side blocks the other. */
enum { MAX_QUEUED = 200 };

static void clear_result(void *result)
{
    PQclear(result);
}

PGconn *wire_pg(const struct txn *txn)
{
    REQUIRE(txn->connection && txn->connection->wire.pg);
    return txn->connection->wire.pg;
}

struct vigil_post *wire_wait(const struct txn *txn)
{
    struct wire *wire = &txn->connection->wire;
    return wire->patient ? NULL : vigil_wait(&wire->post);
}

bool wire_be_patient(struct txn *txn, struct error *err)
{
    txn->connection->wire.patient = true;
    return SQL(txn, NULL, err, "SET LOCAL statement_timeout = 0");
}

bool wire_lost(struct error *err)
{
    return fail(err, ERR_RETRY, "the connection to Postgres was lost");
}

/* Classes 22 and 54 are about the data; 42 and 0A about our SQL or the server's set-up. */
static enum error_kind kind_of(const char *sqlstate)
{
    const struct str class = str_slice(str_from(sqlstate), 0, 2);
    if (str_is(class, "22") || str_is(class, "54"))
        return ERR_INVALID;
    return str_is(class, "42") || str_is(class, "0A") ? ERR_INTERNAL : ERR_RETRY;
}

bool wire_accept(struct txn *txn, PGresult *result, struct rows *rows, struct error *err)
{
    if (result && !arena_own(&txn->arena, clear_result, result, err))
        return false;
    const ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_COPY_IN) {
        const char *why = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        why = why ? why : PQerrorMessage(wire_pg(txn));
        return fail(err, kind_of(PQresultErrorField(result, PG_DIAG_SQLSTATE)), "Postgres: %.*s",
                    (int)strcspn(why, "\n"), why);
    }
    if (rows)
        *rows = (struct rows){result, status == PGRES_TUPLES_OK
                                          ? (size_t)PQntuples(result)
                                          : strtoul(PQcmdTuples(result), NULL, 10)};
    return true;
}

static struct wire_name name_of(size_t index)
{
    struct wire_name name;
    snprintf(name.text, sizeof name.text, "s%zu", index);
    return name;
}

struct wire_name wire_find(const struct txn *txn, const void *key)
{
    const struct wire *wire = &txn->connection->wire;
    for (size_t i = 0; i < wire->prepared_count; i++)
        if (wire->prepared[i] == key)
            return name_of(i);
    return (struct wire_name){0};
}

bool wire_prepare(struct txn *txn, const void *key, const char *statement, struct wire_name *name,
                  struct error *err)
{
    struct wire *wire = &txn->connection->wire;
    WIRE_WAITS(txn);
    const void **grown = reallocarray(wire->prepared, wire->prepared_count + 1, sizeof *grown);
    if (!grown)
        return fail(err, ERR_RETRY, "out of memory");
    wire->prepared = grown;
    *name = name_of(wire->prepared_count);
    if (!wire_settle(txn, NULL, err) ||
        !wire_accept(txn, PQprepare(wire_pg(txn), name->text, statement, 0, NULL), NULL, err))
        return false;
    wire->prepared[wire->prepared_count++] = key;
    return true;
}

bool wire_queue(struct txn *txn, const struct wire_name *name, int count, const char *const *values,
                const int *lengths, struct error *err)
{
    struct wire *wire = &txn->connection->wire;
    WIRE_WAITS(txn);
    if (wire->queued == MAX_QUEUED && !wire_settle(txn, NULL, err))
        return false;
    int formats[SQL_MAX_VALUES];
    REQUIRE(count <= SQL_MAX_VALUES);
    for (int i = 0; i < count; i++)
        formats[i] = lengths != NULL;
    if (!PQenterPipelineMode(wire_pg(txn)) ||
        !PQsendQueryPrepared(wire->pg, name->text, count, values, lengths, formats, 0))
        return wire_lost(err);
    wire->queued++;
    return true;
}

bool wire_settle(struct txn *txn, struct rows *rows, struct error *err)
{
    PGconn *pg = wire_pg(txn);
    if (PQpipelineStatus(pg) == PQ_PIPELINE_OFF)
        return true;
    WIRE_WAITS(txn);
    size_t left = txn->connection->wire.queued;
    txn->connection->wire.queued = 0;
    if (!PQpipelineSync(pg))
        return wire_lost(err);

    /* After a failure the server skips the rest. A NULL follows each statement's result. */
    bool ok = true;
    for (; left && PQstatus(pg) == CONNECTION_OK; left--) {
        PGresult *result = PQgetResult(pg);
        const bool wanted = rows && left == 1;
        if (ok && (wanted || PQresultErrorMessage(result)[0] || !result))
            ok = wire_accept(txn, result, wanted ? rows : NULL, err);
        else
            PQclear(result);
        PQclear(PQgetResult(pg));
    }
    PGresult *end = PQgetResult(pg);
    const bool in_step = PQresultStatus(end) == PGRES_PIPELINE_SYNC && PQexitPipelineMode(pg);
    PQclear(end);
    return ok && (in_step || wire_lost(err));
}

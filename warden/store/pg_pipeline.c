#include "warden/store/connection.h"

#include <stdlib.h>
#include <string.h>

/* Few enough that their answers fit the socket, so that neither side blocks the other. */
enum { MAX_QUEUED = 200 };

static void clear_result(void *result)
{
    PQclear(result);
}

PGconn *pg_pipeline_pg(const struct txn *txn)
{
    REQUIRE(txn->connection && txn->connection->pipeline.pg);
    return txn->connection->pipeline.pg;
}

struct watchdog_entry *pg_pipeline_wait(const struct txn *txn)
{
    struct pg_pipeline *pipeline = &txn->connection->pipeline;
    return pipeline->no_timeout ? NULL : watchdog_wait(&pipeline->watched);
}

bool pg_pipeline_lift_timeout(struct txn *txn, struct error *err)
{
    txn->connection->pipeline.no_timeout = true;
    return SQL(txn, NULL, err, "SET LOCAL statement_timeout = 0");
}

bool pg_pipeline_lost(struct error *err)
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

bool pg_pipeline_accept(struct txn *txn, PGresult *result, struct rows *rows, struct error *err)
{
    if (result && !arena_own(&txn->arena, clear_result, result, err))
        return false;
    const ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_COPY_IN) {
        const char *why = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        why = why ? why : PQerrorMessage(pg_pipeline_pg(txn));
        return fail(err, kind_of(PQresultErrorField(result, PG_DIAG_SQLSTATE)), "Postgres: %.*s",
                    (int)strcspn(why, "\n"), why);
    }
    if (rows)
        *rows = (struct rows){result, status == PGRES_TUPLES_OK
                                          ? (size_t)PQntuples(result)
                                          : strtoul(PQcmdTuples(result), NULL, 10)};
    return true;
}

static struct pg_pipeline_name name_of(size_t index)
{
    struct pg_pipeline_name name;
    snprintf(name.text, sizeof name.text, "s%zu", index);
    return name;
}

struct pg_pipeline_name pg_pipeline_find(const struct txn *txn, const void *key)
{
    const struct pg_pipeline *pipeline = &txn->connection->pipeline;
    for (size_t i = 0; i < pipeline->prepared_count; i++)
        if (pipeline->prepared[i] == key)
            return name_of(i);
    return (struct pg_pipeline_name){0};
}

bool pg_pipeline_prepare(struct txn *txn, const void *key, const char *statement,
                         struct pg_pipeline_name *name, struct error *err)
{
    struct pg_pipeline *pipeline = &txn->connection->pipeline;
    PG_PIPELINE_WAITS(txn);
    const void **grown =
        reallocarray(pipeline->prepared, pipeline->prepared_count + 1, sizeof *grown);
    if (!grown)
        return fail(err, ERR_RETRY, "out of memory");
    pipeline->prepared = grown;
    *name = name_of(pipeline->prepared_count);
    if (!pg_pipeline_sync(txn, NULL, err) ||
        !pg_pipeline_accept(txn, PQprepare(pg_pipeline_pg(txn), name->text, statement, 0, NULL),
                            NULL, err))
        return false;
    pipeline->prepared[pipeline->prepared_count++] = key;
    return true;
}

bool pg_pipeline_queue(struct txn *txn, const struct pg_pipeline_name *name, int count,
                       const char *const *values, const int *lengths, struct error *err)
{
    struct pg_pipeline *pipeline = &txn->connection->pipeline;
    PG_PIPELINE_WAITS(txn);
    if (pipeline->queued == MAX_QUEUED && !pg_pipeline_sync(txn, NULL, err))
        return false;
    int formats[SQL_MAX_VALUES];
    REQUIRE(count <= SQL_MAX_VALUES);
    for (int i = 0; i < count; i++)
        formats[i] = lengths != NULL;
    if (!PQenterPipelineMode(pg_pipeline_pg(txn)) ||
        !PQsendQueryPrepared(pipeline->pg, name->text, count, values, lengths, formats, 0))
        return pg_pipeline_lost(err);
    pipeline->queued++;
    return true;
}

bool pg_pipeline_sync(struct txn *txn, struct rows *rows, struct error *err)
{
    PGconn *pg = pg_pipeline_pg(txn);
    if (PQpipelineStatus(pg) == PQ_PIPELINE_OFF)
        return true;
    PG_PIPELINE_WAITS(txn);
    size_t left = txn->connection->pipeline.queued;
    txn->connection->pipeline.queued = 0;
    if (!PQpipelineSync(pg))
        return pg_pipeline_lost(err);

    /* After a failure the server skips the rest. A NULL follows each statement's result. */
    bool ok = true;
    for (; left && PQstatus(pg) == CONNECTION_OK; left--) {
        PGresult *result = PQgetResult(pg);
        const bool wanted = rows && left == 1;
        if (ok && (wanted || PQresultErrorMessage(result)[0] || !result))
            ok = pg_pipeline_accept(txn, result, wanted ? rows : NULL, err);
        else
            PQclear(result);
        PQclear(PQgetResult(pg));
    }
    PGresult *end = PQgetResult(pg);
    const bool in_step = PQresultStatus(end) == PGRES_PIPELINE_SYNC && PQexitPipelineMode(pg);
    PQclear(end);
    return ok && (in_step || pg_pipeline_lost(err));
}

#include "warden/store/postgres_info.h"
#include "warden/store/sql.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

enum { ANSWER_MS = 10000, SHARING_TRIES = 3 };

DEFINE_CLEANUP(PGconn *, PQfinish)
DEFINE_CLEANUP(PGresult *, PQclear)
DEFINE_CLEANUP(PQconninfoOption *, PQconninfoFree)

static bool fail_as_told(PGconn *pg, struct error *err)
{
    const char *why = PQerrorMessage(pg);
    return fail(err, ERR_RETRY, "%.*s", (int)strcspn(why, "\n"), why);
}

static bool verifies_name(PGconn *pg)
{
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = PQconninfo(pg);
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (strcmp(option->keyword, "sslmode") == 0)
            return option->val && strcmp(option->val, "verify-full") == 0;
    return false;
}

/* Takes the server that a warden would, or else any. */
static PGconn *connect_to(const char *address)
{
    const char *const keys[] = {"connect_timeout", "target_session_attrs", "dbname", NULL};
    PGconn *pg =
        PQconnectdbParams(keys, (const char *const[]){"10", "read-write", address, NULL}, 1);
    if (PQstatus(pg) == CONNECTION_OK)
        return pg;
    PQfinish(pg);
    return PQconnectdbParams(keys, (const char *const[]){"10", "any", address, NULL}, 1);
}

/* The process that serves the connection now, or 0 if no answer comes soon. */
static int64_t ask_backend(PGconn *pg)
{
    struct pollfd answer = {.fd = PQsocket(pg), .events = POLLIN};
    if (!PQsendQuery(pg, "SELECT pg_backend_pid()") || poll(&answer, 1, ANSWER_MS) != 1)
        return 0;
    CLEANUP(PQclearp) PGresult *result = PQgetResult(pg);
    PQclear(PQgetResult(pg));
    return PQresultStatus(result) == PGRES_TUPLES_OK ? sql_int(&(struct rows){result, 1}, 0, 0) : 0;
}

/* A pooler makes up the process id that it tells a client. One that lends its connections for a
 * transaction at a time gives ours to a second client, or gives us another. */
static bool is_shared(PGconn *pg, const char *address)
{
    const int64_t ours = ask_backend(pg);
    if (!ours || ours == PQbackendPID(pg))
        return false;
    CLEANUP(PQfinishp) PGconn *other = connect_to(address);
    for (int i = 0; i < SHARING_TRIES; i++) {
        const int64_t theirs = ask_backend(other);
        if (theirs == ours || ask_backend(pg) != ours)
            return true;
        if (!theirs)
            break;
    }
    return false;
}

bool postgres_info_read(const char *address, struct postgres_info *out, struct error *err)
{
    CLEANUP(PQfinishp) PGconn *pg = connect_to(address);
    if (PQstatus(pg) != CONNECTION_OK)
        return fail_as_told(pg, err);
    CLEANUP(PQclearp)
    PGresult *result =
        PQexec(pg, "SELECT (SELECT min(name) FROM pg_settings WHERE setting = 'off'"
                   "  AND name IN ('fsync', 'synchronous_commit', 'full_page_writes')),"
                   " pg_is_in_recovery(), current_setting('transaction_read_only') = 'on'");
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        return fail_as_told(pg, err);

    const struct rows rows = {result, 1};
    *out = (struct postgres_info){
        .version = PQserverVersion(pg),
        .is_local = !*PQhostaddr(pg), /* a Unix socket */
        .has_tls = PQsslInUse(pg),
        .is_verified = PQsslInUse(pg) && verifies_name(pg),
        .is_standby = sql_bool(&rows, 0, 1),
        .is_read_only = sql_bool(&rows, 0, 2),
        .is_shared = is_shared(pg, address),
    };
    snprintf(out->lax_setting, sizeof out->lax_setting, "%s", PQgetvalue(result, 0, 0));
    return true;
}

bool postgres_info_ping(const char *address)
{
    const char *const keys[] = {"dbname", "connect_timeout", NULL};
    const char *const values[] = {address, "2", NULL};
    return PQpingParams(keys, values, 1) == PQPING_OK;
}

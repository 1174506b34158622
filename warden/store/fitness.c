#include "warden/store/fitness.h"
#include "warden/store/sql.h"

#include <stdio.h>
#include <string.h>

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

bool fitness_read(const char *address, struct fitness *out, struct error *err)
{
    const char *const keys[] = {"connect_timeout", "dbname", NULL};
    const char *const values[] = {"10", address, NULL};
    CLEANUP(PQfinishp) PGconn *pg = PQconnectdbParams(keys, values, 1);
    if (PQstatus(pg) != CONNECTION_OK)
        return fail_as_told(pg, err);
    CLEANUP(PQclearp)
    PGresult *result =
        PQexec(pg, "SELECT (SELECT min(name) FROM pg_settings WHERE setting = 'off'"
                   "  AND name IN ('fsync', 'synchronous_commit', 'full_page_writes')),"
                   " pg_is_in_recovery()");
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        return fail_as_told(pg, err);

    const struct rows rows = {result, 1};
    *out = (struct fitness){
        .version = PQserverVersion(pg),
        .is_local = !*PQhostaddr(pg), /* a Unix socket */
        .has_tls = PQsslInUse(pg),
        .is_verified = PQsslInUse(pg) && verifies_name(pg),
        .is_standby = sql_bool(&rows, 0, 1),
    };
    snprintf(out->lax_setting, sizeof out->lax_setting, "%s", PQgetvalue(result, 0, 0));
    return true;
}

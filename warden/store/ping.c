#include "warden/store/ping.h"

#include <libpq-fe.h>

bool ping_postgres(const char *postgres)
{
    const char *const keys[] = {"dbname", "connect_timeout", NULL};
    const char *const values[] = {postgres, "2", NULL};
    return PQpingParams(keys, values, 1) == PQPING_OK;
}

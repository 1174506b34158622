/* ping - does a Postgres take connections? It needs no login and no schema. */
#pragma once
#include "common/base.h"

/* `postgres` is a libpq connection string. Waits two seconds at most. */
bool ping_postgres(const char *postgres);

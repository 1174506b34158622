/* postgres_info - how Postgres and the connection to it are set up, whatever the schema's version.
 */
#pragma once
#include "common/error.h"

struct postgres_info {
    int version; /* 150004 for 15.4 */
    bool is_local, has_tls, is_verified;
    char lax_setting[64]; /* one that is off, so that a commit can be lost; or empty */
    bool is_standby, is_read_only;
    bool is_shared; /* a pooler lends the connection to others between transactions */
};

/* `address` is the setting `postgres`. The error is libpq's own first line. */
MUST_CHECK bool postgres_info_read(const char *address, struct postgres_info *out,
                                   struct error *err);
/* Whether it takes connections. Needs no login, and waits two seconds at most. */
bool postgres_info_ping(const char *address);

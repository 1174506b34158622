/* door - a credential proxy: a port on the job's loopback that leads to one server, and adds a
 * credential that the job never sees. This says which requests pass, and what is added and dropped.
 *
 * Memory:  a door ends with its arena, which wipes the credential.
 * Errors:  ERR_INVALID.
 * Threads: a door never changes once opened.
 */
#pragma once
#include "executor/egress/forward.h"
#include "executor/host/secrets.h"

struct door {
    const struct network_door *spec;
    struct buf credential; /* a header line */
    struct str secrets[2]; /* as it is sent, and as it is kept */
    size_t secret_count;
};

/* Fails if the secret may not go there, or `ca` cannot be read. */
MUST_CHECK bool door_open(struct arena *arena, const struct network_door *spec,
                          const struct secrets *secrets, struct door *out, struct error *err);
/* `target` is the path and the query that the job asked for. */
MUST_CHECK bool door_admit(struct arena *arena, const struct door *door, const char *method,
                           struct str target, struct forward_plan *out, struct error *err);

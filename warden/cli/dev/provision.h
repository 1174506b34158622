/* provision - fill a private Kafka and Postgres, for `warden dev` and `warden setup`.
 *
 * It runs our own commands, as an operator would, with the settings in the environment. Each step
 * is safe to repeat.
 *
 * Errors:  a command that failed has had the end of its output shown.
 * Threads: changes the environment, so no other thread may run.
 */
#pragma once
#include "warden/cli/dev/child.h"

struct provision {
    struct str warden;    /* the program */
    const char *log_name; /* NULL to keep no log */
};

/* Runs a command to its end. `printed` gets its standard output, and may be NULL with `arena`. */
MUST_CHECK bool provision_run(const struct provision *provision, struct arena *arena,
                              const char *const argv[], struct str *printed, struct error *err);

/* The tables, and the warden's role. `owner` is the connection string of their owner. */
MUST_CHECK bool provision_database(const struct provision *provision, struct str owner,
                                   struct error *err);
/* The topics and ACLs. Leaves the operator's login in the environment. */
MUST_CHECK bool provision_topics(const struct provision *provision, struct error *err);

MUST_CHECK bool provision_join_pools(struct arena *arena, struct str_list pools, struct str *joined,
                                     struct error *err);
MUST_CHECK bool provision_executor(const struct provision *provision, const char *name,
                                   const char *key_path, const char *joined_pools,
                                   struct error *err);

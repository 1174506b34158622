/* executor_secrets - how `warden dev` gives the tools' secrets to its executor and to no other
 * child.
 *
 * Threads: changes the environment, so no other thread may run.
 */
#pragma once
#include "warden/policy/policy.h"

/* Starts zeroed. */
struct executor_secrets {
    struct str *variables; /* "NAME=value", no longer in our environment */
    size_t count;
    struct str setting; /* executor.secrets as the user gave it */
};

/* Before the first child starts. Fails if a secret cannot be read. */
MUST_CHECK bool executor_secrets_open(struct executor_secrets *secrets, struct arena *arena,
                                      const struct rules *rules, struct error *err);
/* Puts the secrets of reloaded rules into the executor's settings. Refuses one that cannot be read,
 * and one in a variable that executor_secrets_open() left to every child. */
MUST_CHECK bool executor_secrets_reload(const struct executor_secrets *secrets,
                                        const struct rules *rules, bool *changed,
                                        struct error *err);

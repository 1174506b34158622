/* landlock - a second wall around files, behind the mounts: what is not allowed is refused.
 *
 * Every right that the running kernel can withhold is withheld, up to Landlock version 9.
 */
#pragma once
#include "common/error.h"

enum landlock_access {
    LANDLOCK_READ,    /* and execute */
    LANDLOCK_DEVICES, /* read and write what is there, but change no folder */
    LANDLOCK_WRITE,
};

/* Fails, naming the fix, if this kernel has no Landlock. */
MUST_CHECK bool landlock_probe(struct error *err);

MUST_CHECK bool landlock_begin(int *ruleset, struct error *err);
MUST_CHECK bool landlock_allow(int ruleset, const char *path, enum landlock_access access,
                               struct error *err);
/* Binds this process and its descendants. Needs no_new_privs. */
MUST_CHECK bool landlock_enforce(int ruleset, struct error *err);

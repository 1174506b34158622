/* identity - who a job is on the host. Inside, it is always SANDBOX_ID. */
#pragma once
#include "common/error.h"

#include <sys/types.h>

struct identity {
    bool by_root; /* the launcher is root, and the job a user of its own */
    uid_t uid;
    gid_t gid;
};

/* As root, also drops the launcher's supplementary groups, which the job would inherit. */
MUST_CHECK bool identity_choose(struct identity *out, struct error *err);
/* Gives a process's new user namespace its one user and group. */
MUST_CHECK bool identity_map(const struct identity *identity, pid_t pid, struct error *err);
/* Moves us into a new user namespace, and those in `others`, where our id `outside` is `inside`.
 * On failure errno is set. */
MUST_CHECK bool identity_nest(unsigned inside, unsigned outside, int others);
/* For an id-mapped mount: a user namespace in which the job and this owner trade places.
 * Takes root. Returns -1 on failure. */
int identity_open_swap(const struct identity *identity, uid_t owner, gid_t group);
/* Adds to the error why this system may forbid user namespaces, and the fix. Returns false. */
bool identity_explain_refusal(struct error *err);

/* link_trust - which of the host's folders a job may have changed, and so which links can be
 * trusted.
 *
 * Nothing tells a link that a job made from the operator's, and that job may have been another
 * tool's, under rules that are gone. So what counts is where any job could be given a writable
 * mount: beneath `executor.mounts`, or anywhere under `executor.trust_rules`. The folders that lead
 * to those in `executor.mounts` are kept out of that.
 *
 * Memory:  it lives in the arena.
 * Errors:  ERR_INVALID, with the fix.
 */
#pragma once
#include "common/arena.h"
#include "common/config.h"
#include "common/path_walk.h"

struct link_trust;

/* By the settings and the file system as they are now. */
MUST_CHECK bool link_trust_new(struct arena *arena, const struct config *config,
                               struct link_trust **out, struct error *err);
/* Follows only links that no job could have made or moved. */
MUST_CHECK bool link_trust_resolve(struct link_trust *trust, const char *path, char real[PATH_MAX],
                                   struct error *err);
/* These two take a resolved path. Whether it lies beneath `executor.mounts`: */
bool link_trust_is_listed(const struct link_trust *trust, struct str real);
/* Fails if a job that wrote there could make a link that link_trust_resolve() follows. */
MUST_CHECK bool link_trust_check_writable(const struct link_trust *trust, struct str real,
                                          struct error *err);

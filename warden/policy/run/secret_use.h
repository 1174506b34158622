/* secret_use - the secrets that a rule file names: in a tool's `sandbox.secrets`, and in an `auth`.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/secret.h"

/* Checks the form of a sandbox's `secrets`, which is then kept as it is. NULL is fine. */
MUST_CHECK bool secret_use_load(const struct node *sandbox, const struct node **out,
                                struct error *err);
void secret_use_put(struct buf *out, const struct node *secrets);

/* Holds each name in a loaded rule file against `list`, its top-level `secrets`. */
MUST_CHECK bool secret_use_check(struct arena *arena, const struct node *root,
                                 struct secret_list list, struct error *err);

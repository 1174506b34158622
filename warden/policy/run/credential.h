/* credential - the keys `auth` and `ca`: which secret opens a server, and who vouches for it.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"

/* What was not given is empty. */
struct credential {
    struct str secret, user, header;
    struct str ca; /* absolute */
};

/* `map` is what holds the two keys: a door, or a `run`. */
MUST_CHECK bool credential_load(struct arena *arena, const struct node *map, struct credential *out,
                                struct error *err);
/* Refuses a `ca` for a URL without TLS. */
MUST_CHECK bool credential_check_url(const struct node *map, struct str url, struct error *err);
/* Writes the members "auth" and "ca", each if it was given. */
void credential_put(struct buf *out, const struct credential *credential);

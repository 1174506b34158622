/* variables - a sandbox's `env`: fixed variables for its jobs.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"

/* For both, `map` is NULL if there are none. */
MUST_CHECK bool variables_check(const struct node *map, struct error *err);
void variables_put(struct buf *out, const struct node *map);

/* network - a sandbox's `network`: the tunnels and doors that its jobs get (docs/network.md).
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"

struct network_grant;

/* `list` is NULL for no network. */
MUST_CHECK bool network_grant_load(struct arena *arena, const struct node *list,
                                   struct network_grant **out, struct error *err);
/* Adds a tunnel, unless it is there. The host is spelled as host_parse() spells it. */
MUST_CHECK bool network_grant_add(struct arena *arena, struct network_grant *grant, struct str host,
                                  uint16_t port, struct error *err);
/* Writes the member "network". */
void network_grant_put(struct buf *out, const struct network_grant *grant);

/* network - a sandbox's `network`: the tunnels and doors that its jobs get (docs/network.md).
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"

struct network_spec;

/* `list` is NULL for no network. */
MUST_CHECK bool network_load(struct arena *arena, const struct node *list,
                             struct network_spec **out, struct error *err);
/* Adds a tunnel, unless it is there. The host is spelled as host_parse() spells it. */
MUST_CHECK bool network_add_tunnel(struct arena *arena, struct network_spec *network,
                                   struct str host, uint16_t port, struct error *err);
bool network_is_empty(const struct network_spec *network);
/* Writes the member "network". */
void network_put(struct buf *out, const struct network_spec *network);

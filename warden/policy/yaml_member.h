/* yaml_member - going through, finding and copying the members of a rule file's lists and maps.
 *
 * Memory:  copies live in the arena, and share all that is inside them with their originals.
 */
#pragma once
#include "common/yaml_node.h"

/* For a key that takes one value or a list of them. `given` may be NULL. */
#define ONE_OR_EACH(item, given)                                                          \
    for (const struct node *item = (given) && (given)->kind == NODE_LIST ? (given)->first \
                                                                         : (given);       \
         (item); (item) = (item) == (given) ? NULL : (item)->next)

/* The first value of a map whose key is among `keys`, which are separated by spaces; or NULL. */
const struct node *member_among(const struct node *map, const char *keys);
/* Fails if there is one, with its place, its key and `why`. */
MUST_CHECK bool member_refuse(const struct node *map, const char *keys, const char *why,
                              struct error *err);

/* A node that can be given other members. */
struct member_copy {
    struct node node;
    struct node *last; /* NULL until one has been appended */
};

/* Takes all members away, so that others can be appended. */
void member_clear(struct member_copy *parent);
/* Appends a copy, since a node knows its successor, and returns that or NULL. */
MUST_CHECK struct member_copy *member_append(struct arena *arena, struct member_copy *parent,
                                             const struct node *member, struct error *err);

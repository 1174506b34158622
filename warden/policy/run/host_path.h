/* host_path - a path on an executor's host, as a mount or an input names it.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"
#include "warden/policy/scope.h"

struct host_path {
    struct str start; /* the folder that a relative one starts from */
    struct str text;
};

/* A relative one starts from the folder of the file that it is in. */
MUST_CHECK bool host_path_load(struct arena *arena, const struct node *node, struct host_path *out,
                               struct error *err);
/* Absolute, with ${agent} and ${session} filled in. */
MUST_CHECK bool host_path_fill(struct arena *arena, const struct host_path *path,
                               const struct scope *scope, struct str *out, struct error *err);

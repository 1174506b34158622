/* path_condition - the conditions of a path parameter, for paths that stand elsewhere. */
#pragma once
#include "common/yaml_node.h"
#include "warden/policy/scope.h"

struct condition;

MUST_CHECK bool path_condition_load(struct arena *arena, const struct node *node,
                                    const struct condition **out, struct error *err);
/* `path` is absolute but not yet folded. ERR_INVALID if it is no valid path. */
MUST_CHECK bool path_condition_holds(struct arena *arena, const struct condition *condition,
                                     struct str path, const struct scope *scope, bool *holds,
                                     struct error *err);

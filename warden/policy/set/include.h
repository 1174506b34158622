/* include - a rule file or a folder of them, with all that they include, as one tree.
 *
 * Lists are joined and maps are merged. Every node keeps its own file, line and column.
 *
 * Errors:  ERR_INVALID, starting with the place in a file.
 */
#pragma once
#include "warden/policy/set/source.h"

/* `keys` are those that a file may have at its top, separated by spaces. The tree has neither
 * `version` nor `include`. */
MUST_CHECK bool include_tree(struct sources *sources, const char *path, const char *keys,
                             const struct node **out, struct error *err);

/* bind_tree - show the entries of one folder in another, in init.
 *
 * Links are copied; files and folders are bind mounts, with the restrictions of their source.
 *
 * Errors:  false, with errno set.
 */
#pragma once
#include "common/base.h"

/* Every entry of the open folder `from` that `wanted` accepts (or all, for NULL) and that the
 * absolute path `to` does not have yet. Changes the working directory to `from`. */
MUST_CHECK bool bind_tree_entries(int from, const char *to, bool (*wanted)(const char *name));

/* path - file paths as text. The file system is never asked, and nothing is decoded.
 *
 * Trust:   paths are hostile.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/arena.h"

bool path_is_absolute(struct str path);

/* The absolute path without ".", "//" or a last "/". A relative one starts from `base`, and is
 * refused if that is empty. So are an empty path, ".." and control characters. */
MUST_CHECK bool path_fold(struct arena *arena, struct str base, struct str path, struct str *out,
                          struct error *err);

/* By whole segments; a folder is under itself. Both are folded, but `path` may end in "/". */
bool path_is_under(struct str path, struct str folder);

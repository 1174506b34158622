/* paths - the names by which rules should know a file that an agent is about to use.
 *
 * Rules judge paths as text, so this is where links are followed. The file need not exist.
 *
 * Trust:   the path is hostile.
 * Memory:  results live in the arena, and a NUL follows each.
 */
#pragma once
#include "common/arena.h"

/* The path from the folder `from`, with "~" for the home folder. Nothing else is resolved. */
MUST_CHECK bool paths_join(struct arena *arena, struct str from, struct str path, struct str *out,
                           struct error *err);
/* An absolute path with no link, "." or ".." in it. */
MUST_CHECK bool paths_resolve(struct arena *arena, struct str path, struct str *out,
                              struct error *err);

/* *out is where `word` leads from the folder `from`, if it is a path in `project` with a link on
 * its way, and else zeroed. A link to a program outside, such as a virtualenv's python, does not
 * count. Both folders are resolved. */
MUST_CHECK bool paths_behind_link(struct arena *arena, struct str project, struct str from,
                                  struct str word, struct str *out, struct error *err);

/* For an absolute path: the file that it leads to; the link by its own name, if it is one; and the
 * same for a program that drops ".." before it follows links. Mostly all four are equal. */
enum { PATHS_NAMES = 4 };
MUST_CHECK bool paths_names(struct arena *arena, struct str path, struct str out[PATHS_NAMES],
                            struct error *err);

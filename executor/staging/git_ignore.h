/* git_ignore - the patterns of one .gitignore file.
 *
 * Trust:   the text is hostile. A pattern takes at most the product of its and the path's lengths.
 * Memory:  all belongs to the arena.
 */
#pragma once
#include "common/arena.h"

struct git_ignore {
    struct git_pattern *patterns;
    size_t count;
};

enum git_verdict { GIT_UNSAID, GIT_EXCLUDES, GIT_INCLUDES };

MUST_CHECK bool git_ignore_parse(struct str text, struct arena *arena, struct git_ignore *out,
                                 struct error *err);
/* What the last matching pattern says of a path from the file's folder, whatever is above it. */
enum git_verdict git_ignore_judge(const struct git_ignore *ignore, struct str path, bool is_folder);

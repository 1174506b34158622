/* glob - patterns for paths: "*" within a segment, and "**" for any segments or none.
 *
 * Trust:   patterns come from operators, paths are hostile. Matching takes at most the product of
 *          their lengths.
 * Errors:  ERR_INVALID, with a phrase that goes after the name of the value.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

MUST_CHECK bool glob_check(struct str pattern, struct error *err);
/* The paths that a word of a command may stand for. */
struct path_set {
    struct str text;
    bool is_pattern;   /* a "*" in the text stands for any part of a name, but for a first dot */
    bool matches_dots; /* for that too */
    bool is_tree;      /* all that is under them belongs to the set */
    bool is_search;    /* they are searched, as a whole folder could be */
};

/* Whether the pattern could match one of the paths. A pattern that starts with "**" could match in
 * any folder, so for a tree or a search it counts only where the set's own text points to it. */
bool glob_may_match(struct str pattern, const struct path_set *paths);
/* Whether the pattern, or something under it, could be among the paths or under them. */
bool glob_shares_branch(struct str pattern, const struct path_set *paths);
/* Both are folded, and are taken from "/" whether or not they start with it. */
bool glob_matches(struct str pattern, struct str path);

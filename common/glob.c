#include "common/glob.h"

static struct str take_segment(struct str *rest)
{
    struct str segment;
    str_cut(*rest, '/', &segment, rest);
    return segment;
}

bool glob_check(struct str pattern, struct error *err)
{
    /* Other globs give these a meaning. Read as plain text they would quietly never match. */
    if (str_has(pattern, '?') || str_has(pattern, '[') || str_has(pattern, '{'))
        return fail(err, ERR_INVALID,
                    "knows only * and **; in place of ?, [] or {} list several, or use matches");
    if (!str_starts(pattern, STR("/")) && !str_starts(pattern, STR("**")))
        return fail(err, ERR_INVALID,
                    "is held against the whole path, so it must start with / or **/");
    for (struct str rest = pattern; rest.len > 0;) {
        const struct str segment = take_segment(&rest);
        if (segment.len > 2 && str_find(segment, STR("**")) < segment.len)
            return fail(err, ERR_INVALID, "must have ** as a whole segment, as in **/*.pem");
    }
    return true;
}

/* Here and below only the last star is ever tried again: whatever an earlier one could take more,
 * the last can take as well. */
static bool segment_matches(struct str pattern, struct str name)
{
    size_t at = 0, after_star = 0, retry = 0;
    for (size_t i = 0; i < name.len;) {
        if (at < pattern.len && pattern.ptr[at] == '*') {
            after_star = ++at;
            retry = i;
        } else if (at < pattern.len && pattern.ptr[at] == name.ptr[i]) {
            at++;
            i++;
        } else if (after_star > 0) {
            at = after_star;
            i = ++retry;
        } else {
            return false;
        }
    }
    while (at < pattern.len && pattern.ptr[at] == '*')
        at++;
    return at == pattern.len;
}

/* The text before the first star, and after the last. */
static void cut_ends(struct str pattern, struct str *head, struct str *tail)
{
    str_cut(pattern, '*', head, tail);
    for (struct str before, after; str_cut(*tail, '*', &before, &after);)
        *tail = after;
}

/* Whether some name matches both. */
static bool patterns_overlap(struct str a, struct str b)
{
    if (!str_has(a, '*') || !str_has(b, '*'))
        return str_has(a, '*') ? segment_matches(a, b) : segment_matches(b, a);
    struct str head_a, tail_a, head_b, tail_b;
    cut_ends(a, &head_a, &tail_a);
    cut_ends(b, &head_b, &tail_b);
    return (str_starts(head_a, head_b) || str_starts(head_b, head_a)) &&
           (str_ends(tail_a, tail_b) || str_ends(tail_b, tail_a));
}

static bool segment_may_match(struct str pattern, struct str name, const struct path_set *how)
{
    if (!how || !how->is_pattern || !str_has(name, '*') || str_is(pattern, "*"))
        return segment_matches(pattern, name);
    /* Neither "*" nor "test_*" points to "*.pem". */
    if (how->is_search &&
        (str_is(name, "*") || (str_starts(pattern, STR("*")) && !str_has(name, '.'))))
        return false;
    if (!str_starts(name, STR("*")) || !str_starts(pattern, STR(".")))
        return patterns_overlap(pattern, name);
    /* Nor does "*.c" point to ".env.*". */
    return how->matches_dots && patterns_overlap(pattern, str_skip(name, str_has(pattern, '*')));
}

static bool matches(struct str pattern, struct str path, const struct path_set *how)
{
    struct str after_stars = {0}, retry = {0};
    bool seen_stars = false;
    str_take_byte(&pattern, '/');
    str_take_byte(&path, '/');
    while (path.len > 0) {
        const struct str wanted = take_segment(&pattern);
        if (str_is(wanted, "**")) {
            seen_stars = true;
            after_stars = pattern;
            retry = path;
        } else if (!segment_may_match(wanted, take_segment(&path), how)) {
            if (!seen_stars)
                return false;
            take_segment(&retry);
            pattern = after_stars;
            path = retry;
        }
    }
    while (pattern.len > 0)
        if (!str_is(take_segment(&pattern), "**"))
            return false;
    return true;
}

bool glob_matches(struct str pattern, struct str path)
{
    return matches(pattern, path, NULL);
}

bool glob_shares_branch(struct str pattern, const struct path_set *paths)
{
    struct str path = paths->text;
    str_take_byte(&pattern, '/');
    str_take_byte(&path, '/');
    while (pattern.len > 0 && path.len > 0) {
        const struct str wanted = take_segment(&pattern), name = take_segment(&path);
        if (str_is(wanted, "**"))
            return true;
        if (paths->is_pattern ? !patterns_overlap(wanted, name) : !segment_matches(wanted, name))
            return false;
    }
    return true;
}

bool glob_may_match(struct str pattern, const struct path_set *paths)
{
    const bool is_anywhere = str_starts(pattern, STR("**")) || str_starts(pattern, STR("/**"));
    if (paths->is_tree && !is_anywhere)
        return glob_shares_branch(pattern, paths);
    struct path_set how = *paths;
    how.is_search &= is_anywhere;
    return matches(pattern, paths->text, &how);
}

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

bool glob_matches(struct str pattern, struct str path)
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
        } else if (!segment_matches(wanted, take_segment(&path))) {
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

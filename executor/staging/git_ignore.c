#include "executor/staging/git_ignore.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

struct git_pattern {
    struct str segments; /* each followed by a NUL */
    bool is_negated, is_for_folders;
    bool is_anchored; /* else it is one segment, for a name at any depth */
};

static struct str without_last_spaces(struct str line)
{
    size_t end = 0;
    for (size_t i = 0; i < line.len; i++) {
        const bool is_kept = line.ptr[i] != ' ';
        i += line.ptr[i] == '\\';
        end = is_kept ? i + 1 : end;
    }
    return str_slice(line, 0, end);
}

/* Puts a NUL for each slash outside brackets. False if one is left open: to git such a pattern
 * matches nothing, where fnmatch() takes the bracket as it is. */
static bool split_segments(char *text)
{
    const char *first = NULL; /* of a set's members */
    for (char *at = text; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (!first && *at == '/')
            *at = '\0';
        else if (!first && *at == '[')
            first = at + 1 + (at[1] == '!' || at[1] == '^');
        else if (first && *at == ']' && at > first)
            first = NULL;
    }
    return !first;
}

bool git_ignore_parse(struct str text, struct arena *arena, struct git_ignore *out,
                      struct error *err)
{
    *out = (struct git_ignore){0};
    if (str_starts(text, STR("\xEF\xBB\xBF")))
        text = str_skip(text, 3);
    while (text.len) {
        struct str line, rest;
        str_cut(text, '\n', &line, &text);
        str_cut(str_slice(line, 0, line.len - str_ends(line, STR("\r"))), '\0', &line, &rest);
        line = without_last_spaces(line);
        if (!line.len || line.len >= PATH_MAX || line.ptr[0] == '#')
            continue;
        struct git_pattern *pattern = ARENA_PUSH(arena, out->patterns, out->count, err);
        if (!pattern)
            return false;
        pattern->is_negated = str_take_byte(&line, '!');
        pattern->is_for_folders = str_ends(line, STR("/"));
        line.len -= pattern->is_for_folders;
        pattern->is_anchored = str_has(line, '/');
        str_take_byte(&line, '/');
        if (!arena_copy(arena, line, &line, err))
            return false;
        pattern->segments = split_segments((char *)line.ptr) ? (struct str){line.ptr, line.len + 1}
                                                             : (struct str){"", 1};
    }
    return true;
}

static bool name_matches(const char *segment, struct str name)
{
    char text[NAME_MAX + 1];
    if (!name.len || name.len > NAME_MAX)
        return false;
    *(char *)mempcpy(text, name.ptr, name.len) = '\0';
    return fnmatch(segment, text, 0) == 0;
}

/* As in common/glob.c, but "**" at the end stands for one segment at least. */
static bool path_matches(struct str segments, struct str path)
{
    struct str after_stars = {0}, retry = {0}, wanted, name;
    while (path.len) {
        str_cut(segments, '\0', &wanted, &segments);
        if (wanted.len > 1 && strspn(wanted.ptr, "*") == wanted.len) {
            if (!segments.len)
                return true;
            after_stars = segments;
            retry = path;
            continue;
        }
        str_cut(path, '/', &name, &path);
        if (wanted.len && name_matches(wanted.ptr, name))
            continue;
        if (!after_stars.len)
            return false;
        str_cut(retry, '/', &name, &retry);
        segments = after_stars;
        path = retry;
    }
    return !segments.len;
}

enum git_verdict git_ignore_judge(const struct git_ignore *ignore, struct str path, bool is_folder)
{
    struct str name = path;
    for (struct str above, rest; str_cut(name, '/', &above, &rest);)
        name = rest;
    for (size_t i = ignore->count; i-- > 0;) {
        const struct git_pattern *pattern = &ignore->patterns[i];
        if ((is_folder || !pattern->is_for_folders) &&
            (pattern->is_anchored ? path_matches(pattern->segments, path)
                                  : name_matches(pattern->segments.ptr, name)))
            return pattern->is_negated ? GIT_INCLUDES : GIT_EXCLUDES;
    }
    return GIT_UNSAID;
}

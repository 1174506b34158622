/* Makes absolute paths of words, from each folder that may be the current one. */
#include "warden/policy/files/finder.h"

#include "common/text.h"
#include "warden/policy/syntax/path.h"

#include <limits.h>
#include <string.h>

#define MAX_BYTES (2 * MIB)

enum { BYTES_EACH = 128, MAX_FOLDERS = 16, MAX_CHOICES = 8 };

bool paths_spend(struct finder *f, size_t bytes)
{
    f->bytes += bytes + BYTES_EACH;
    return f->bytes <= MAX_BYTES || !finder_give_up(f);
}

/* Every wildcard becomes a "*", which matches no less. Returns the length. */
static size_t copy_pattern(char *to, struct str segment)
{
    const char *close = memrchr(segment.ptr, ']', segment.len);
    size_t len = 0;
    for (const char *at = segment.ptr; at < segment.ptr + segment.len; at++) {
        const bool is_set = *at == '[' && close && close > at;
        if (is_set)
            at = close;
        if (!is_set && *at != '*' && *at != '?')
            to[len++] = *at;
        else if (len == 0 || to[len - 1] != '*')
            to[len++] = '*';
    }
    return len;
}

/* *out stays empty if the path cannot be told. */
static bool resolve(struct finder *f, struct str folder, struct word word, struct str *out)
{
    *out = (struct str){0};
    if (path_is_absolute(word.text) || str_is(folder, "/"))
        folder = STR("");
    const size_t most = folder.len + word.text.len + 1;
    if (most > PATH_MAX || text_has_control(word.text) || !paths_spend(f, most))
        return finder_give_up(f);
    char *path = ARENA_NEW(f->arena, char, most, f->err);
    if (!path)
        return false;
    memcpy(path, folder.ptr, folder.len);
    size_t len = folder.len;
    for (struct str segment, rest = word.text; rest.len > 0;) {
        str_cut(rest, '/', &segment, &rest);
        if (str_is(segment, "..")) {
            if (str_is((struct str){path, len}, FILE_USE_HOME))
                finder_give_up(f);
            while (len > 0 && path[--len] != '/')
                continue;
        } else if (segment.len > 0 && !str_is(segment, ".")) {
            path[len++] = '/';
            if (word.expands & EXPANDS_GLOB) {
                len += copy_pattern(path + len, segment);
            } else {
                memcpy(path + len, segment.ptr, segment.len);
                len += segment.len;
            }
            /* To some shells these match "..". */
            if (rest.len > 0 && (str_ends((struct str){path, len}, STR("/.*")) ||
                                 str_ends((struct str){path, len}, STR("/.*."))))
                finder_give_up(f);
        }
    }
    *out = len > 0 ? (struct str){path, len} : STR("/");
    return true;
}

static bool is_no_file(struct str path, enum file_access access)
{
    return str_is_among(path, access == ACCESS_WRITE
                                  ? "/dev/null /dev/stdout /dev/stderr"
                                  : "/dev/null - /dev/stdin /dev/zero /dev/urandom");
}

static bool add_use(struct finder *f, struct word word, enum file_access access, bool is_search)
{
    if (word.text.len == 0 || (is_no_file(word.text, access) && !(word.expands & EXPANDS_OTHER)))
        return true;
    const size_t count = path_is_absolute(word.text) ? 1 : f->folders.count;
    for (size_t i = 0; i < count; i++) {
        struct path_set paths = {.is_pattern = word.expands & EXPANDS_GLOB,
                                 .matches_dots = word.expands & EXPANDS_FILTER,
                                 .is_search = is_search,
                                 .is_tree = word.expands & EXPANDS_TREE};
        if (!resolve(f, f->folders.items[i].text, word, &paths.text))
            return false;
        if (paths.text.len == 0)
            continue;
        if (access != ACCESS_NAME && path_is_under(paths.text, STR(FILE_USE_HOME)))
            finder_give_up(f);
        if (!ARENA_PUSH(f->arena, f->out->items, f->out->count, f->err))
            return false;
        f->out->items[f->out->count - 1] = (struct file_use){access, paths};
    }
    return true;
}

static bool has_blank(struct str text)
{
    return str_has(text, ' ') || str_has(text, '\t') || str_has(text, '\n');
}

/* "*.[ch]" is "*.c" and "*.h", which says more than "*.*". */
static bool add_choices(struct finder *f, struct word word, bool is_search)
{
    struct str head, set, tail;
    if (!(word.expands & EXPANDS_GLOB) || word.text.len > PATH_MAX ||
        !str_cut(word.text, '[', &head, &set) || !str_cut(set, ']', &set, &tail) ||
        !str_is_name(set, "", MAX_CHOICES))
        return add_use(f, word, ACCESS_READ, is_search);
    for (size_t i = 0; i < set.len && paths_spend(f, word.text.len); i++)
        if (!arena_printf(f->arena, &word.text, f->err, "%.*s%c%.*s", STR_ARG(head), set.ptr[i],
                          STR_ARG(tail)) ||
            !add_use(f, word, ACCESS_READ, is_search))
            return false;
    return true;
}

/* "**" may stand for any depth, so all under the folder before it counts too. */
static bool add_read(struct finder *f, struct word word, bool is_search)
{
    const size_t stars = word.expands & EXPANDS_GLOB ? str_find(word.text, STR("**")) : SIZE_MAX;
    if (stars < word.text.len) {
        struct str folder = str_slice(word.text, 0, stars);
        folder.len -= word_base_name(folder).len;
        const struct word tree = {.text = folder.len > 0 ? folder : STR("."),
                                  .expands = EXPANDS_GLOB | EXPANDS_TREE};
        if (!add_use(f, tree, ACCESS_READ, is_search))
            return false;
    }
    return add_choices(f, word, is_search);
}

/* The text from the last of the `separators` on, as in "HEAD:.env" or "file=@.env". */
static struct word word_after(struct word word, const char *separators)
{
    size_t at = word.text.len;
    while (at > 0 && !strchr(separators, word.text.ptr[at - 1]))
        at--;
    word.text = at > 0 ? str_skip(word.text, at) : STR("");
    return word;
}

static bool add_filter(struct finder *f, struct word word)
{
    const struct words here = {&(struct word){.text = STR(".")}, 1};
    struct words found = {0};
    if (!str_starts(word.text, STR("!")) && !paths_add_found(f, here, word.text, &found))
        return false;
    for (size_t i = 0; i < found.count; i++) {
        if (found.items[i].expands & EXPANDS_OTHER)
            finder_give_up(f);
        if (!add_read(f, found.items[i], true))
            return false;
    }
    return true;
}

bool paths_add(struct finder *f, struct word word, enum role role)
{
    if (word.expands & EXPANDS_OTHER)
        return has_blank(word.text) || add_use(f, word, ACCESS_NAME, false);
    if (role == ROLE_FILTER)
        return add_filter(f, word);
    if (role == ROLE_REVISION) {
        if (str_has(word.text, '*') || str_has(word.text, '?') || str_has(word.text, '['))
            word.expands |= EXPANDS_GLOB | EXPANDS_FILTER;
        return add_read(f, word, true) && add_read(f, word_after(word, ":)"), true);
    }
    if (role == ROLE_READ || role == ROLE_SEARCH)
        return add_read(f, word, role == ROLE_SEARCH);
    if (role != ROLE_WRITE)
        return add_use(f, (struct word){.text = word.text}, ACCESS_NAME, false);
    if (word.expands & (EXPANDS_GLOB | EXPANDS_TREE))
        finder_give_up(f);
    return (word.expands & (EXPANDS_TREE | EXPANDS_FILTER)) ||
           add_use(f, word, ACCESS_WRITE, false);
}

bool paths_guess(struct finder *f, struct words words)
{
    for (size_t i = 1; i < words.count; i++) {
        const struct word word = words.items[i];
        const bool is_url =
            str_find(word.text, STR("://")) < word.text.len && !str_starts(word.text, STR("file:"));
        if (!is_url && !has_blank(word.text) &&
            !(paths_add(f, word, ROLE_NAME) && paths_add(f, word_after(word, "=@:"), ROLE_NAME)))
            return false;
    }
    return finder_give_up(f);
}

bool paths_change_folder(struct finder *f, struct word folder)
{
    if (folder.expands || str_starts(folder.text, STR("-")) || f->folders.count > MAX_FOLDERS)
        return finder_give_up(f);
    struct words changed = {0};
    const size_t count = path_is_absolute(folder.text) ? 1 : f->folders.count;
    for (size_t i = 0; i < count; i++) {
        struct word path = {0};
        if (!resolve(f, f->folders.items[i].text, folder, &path.text))
            return false;
        if (path.text.len == 0)
            return true;
        if (!words_add(f->arena, &changed, path, f->err))
            return false;
    }
    if (!paths_add(f, folder, ROLE_NAME))
        return false;
    f->folders = changed;
    return true;
}

static bool drop_backslashes(struct finder *f, struct str *text)
{
    char *bytes = ARENA_NEW(f->arena, char, text->len, f->err);
    size_t len = 0;
    for (size_t i = 0; bytes && i < text->len; i++)
        if (text->ptr[i] != '\\')
            bytes[len++] = text->ptr[i];
    *text = (struct str){bytes, len};
    return bytes != NULL;
}

bool paths_add_found(struct finder *f, struct words roots, struct str filter, struct words *found)
{
    struct words filters = {0};
    if (!drop_backslashes(f, &filter) ||
        !arguments_expand_braces(f, (struct word){.text = filter}, &filters))
        return false;
    for (size_t i = 0; i < roots.count * filters.count; i++) {
        const struct word *root = &roots.items[i / filters.count];
        const struct word *name = &filters.items[i % filters.count];
        struct word word = {.expands =
                                root->expands | name->expands | EXPANDS_GLOB | EXPANDS_FILTER};
        if (!paths_spend(f, root->text.len + name->text.len))
            return true;
        if (!arena_printf(f->arena, &word.text, f->err, "%.*s/%.*s", STR_ARG(root->text),
                          STR_ARG(name->text)) ||
            !words_add(f->arena, found, word, f->err))
            return false;
    }
    return true;
}

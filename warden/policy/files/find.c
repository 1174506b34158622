/* find, whose arguments are an expression and not flags. These are the words of GNU's. */
#include "warden/policy/files/finder.h"

#include <ctype.h>

#define OPTIONS "-H -L -P -E"
#define ALONE                                                                                 \
    "( ) -a -and -d -daystart -depth -empty -executable -false -follow -ignore_readdir_race " \
    "-mount -nogroup -noignore_readdir_race -noleaf -nouser -nowarn -prune -quit -readable "  \
    "-true -warn -writable -xdev ! -not -o -or , -print -print0 -ls -help --help -version "   \
    "--version"
#define FILTERS "-name -iname -path -ipath -wholename -iwholename"
#define WITH_A_VALUE                                                                           \
    FILTERS " -amin -anewer -atime -cmin -cnewer -context -ctime -fstype -gid -group -ilname " \
            "-inum -iregex -links -lname -maxdepth -mindepth -mmin -mtime -newer -newerat "    \
            "-newerct -newermt -perm -printf -regex -regextype -samefile -size -type -uid "    \
            "-used -user -xtype"
#define WRITERS "-fls -fprint -fprint0 -fprintf"
#define RUNNERS "-exec -execdir -ok -okdir"

struct search {
    struct words roots;
    struct words found; /* what an action so far may be given */
    bool has_branches;  /* so no one test limits that */
    bool is_limited;    /* by a filter that every file has passed */
    bool is_unlimited;  /* `found` has any file */
    bool prints_text;
};

static bool add_filter(struct finder *f, struct search *search, struct str test, struct str filter)
{
    if (str_starts(test, STR("-i"))) {
        char *lower = ARENA_NEW(f->arena, char, filter.len, f->err);
        if (!lower)
            return false;
        for (size_t i = 0; i < filter.len; i++)
            lower[i] = (char)tolower((unsigned char)filter.ptr[i]);
        filter.ptr = lower;
    }
    search->is_limited |= !search->has_branches && str_ends(test, STR("name"));
    return paths_add_found(f, search->roots, filter, &search->found);
}

static bool settle_found(struct finder *f, struct search *search)
{
    if (search->is_limited || search->is_unlimited)
        return true;
    search->is_unlimited = true;
    return paths_add_found(f, search->roots, STR("*"), &search->found);
}

static bool ends_command(struct words words, size_t at)
{
    return str_is(words.items[at].text, ";") ||
           (str_is(words.items[at].text, "+") && str_is(words.items[at - 1].text, "{}"));
}

/* Leaves *at on the command's last word. */
// NOLINTNEXTLINE(misc-no-recursion): program_find_files() caps the depth
static bool add_command(struct finder *f, struct search *search, struct words words, size_t *at)
{
    if (!str_is(words.items[*at].text, "-exec"))
        finder_give_up(f);
    const size_t first = ++*at;
    while (*at < words.count && !ends_command(words, *at))
        ++*at;
    struct words filled = {0};
    search->prints_text = true;
    return settle_found(f, search) &&
           arguments_fill(f, (struct words){words.items + first, *at - first}, STR("{}"),
                          search->found, &filled) &&
           program_find_files(f, filled);
}

/* No word of an expression has a dot, so a glob with one cannot turn into any. */
static bool may_be_syntax(const struct word *word)
{
    if (word->expands == EXPANDS_GLOB)
        return !str_is_name(str_slice(word->text, 0, 1), "_/", 1) &&
               (!str_has(word->text, '.') || str_has(word->text, '['));
    return arguments_may_be_flag(word);
}

static bool is_at(struct words words, size_t at, const char *choices)
{
    return at < words.count && str_is_among(words.items[at].text, choices);
}

// NOLINTNEXTLINE(misc-no-recursion): program_find_files() caps the depth
static bool read_expression(struct finder *f, struct search *search, struct words words, size_t at)
{
    for (size_t i = at; i < words.count; i++) {
        search->has_branches |= is_at(words, i, "-o -or , (");
        if (words.items[i].expands & EXPANDS_VARIABLE)
            finder_give_up(f);
    }
    for (; at < words.count; at++) {
        const struct str text = words.items[at].text;
        bool ok = true;
        search->prints_text |= str_is_among(text, "-ls -printf -help --help -version --version");
        if (str_is_among(text, RUNNERS)) {
            ok = add_command(f, search, words, &at);
        } else if (str_is_among(text, "-print -print0")) {
            ok = settle_found(f, search);
        } else if (at + 1 < words.count && str_is_among(text, WRITERS)) {
            ok = paths_add(f, words.items[++at], ROLE_WRITE) && finder_give_up(f);
        } else if (at + 1 < words.count && str_is_among(text, WITH_A_VALUE)) {
            const bool excludes = is_at(words, at - 1, "! -not") || is_at(words, at + 2, "-prune");
            at++;
            ok = excludes || !str_is_among(text, FILTERS) ||
                 add_filter(f, search, text, words.items[at].text);
        } else if (!str_is_among(text, ALONE)) {
            finder_give_up(f);
        }
        if (!ok)
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): program_find_files() caps the depth
bool find_find_files(struct finder *f, struct words words)
{
    for (size_t i = 1; i < words.count; i++)
        if (may_be_syntax(&words.items[i]))
            finder_give_up(f);

    struct search search = {0};
    size_t at = 1;
    while (is_at(words, at, OPTIONS))
        at++;
    for (; at < words.count && !str_starts(words.items[at].text, STR("-")) &&
           !is_at(words, at, "( !");
         at++)
        if (!words_add(f->arena, &search.roots, words.items[at], f->err))
            return false;
    if (search.roots.count == 0 &&
        !words_add(f->arena, &search.roots, (struct word){.text = STR(".")}, f->err))
        return false;
    for (size_t i = 0; i < search.roots.count; i++) {
        struct word root = search.roots.items[i];
        root.expands |= EXPANDS_TREE;
        if (!paths_add(f, root, ROLE_NAME) || !words_add(f->arena, &search.found, root, f->err))
            return false;
    }
    if (!read_expression(f, &search, words, at) || !settle_found(f, &search))
        return false;
    f->output = search.prints_text ? (struct words){0} : search.found;
    return true;
}

#include "executor/staging/hide.h"

#include "common/glob.h"
#include "common/path_walk.h"
#include "executor/sandbox/sandbox_spec.h"
#include "executor/staging/git_settings.h"
#include "executor/staging/git_tracked.h"
#include "executor/staging/hide_search.h"
#include "executor/system/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_HIDDEN = 10000, MAX_LINKED_FOLDERS = 256 };
#define FOUND_BYTES (32 * MIB)

struct paths {
    struct str *items;
    size_t count;
};

/* All its paths are the host's, so that a file is the same in every mount that has it. */
struct finder {
    struct arena arena;
    struct str_list patterns, globs; /* the second: without the exceptions */
    struct hide_mount *mounts;
    size_t mount_count;
    struct paths files, folders; /* to hide */
    struct paths shown;          /* the folders above what is tracked or excepted */
    struct paths ways;           /* what a link leads through */
    struct hide_inode *inodes;   /* of hidden files that have several names */
    size_t inode_count, linked_folders;
    struct paths settings; /* files that may be git's settings */
    struct hide_stand_in *stand_ins;
    size_t stand_in_count;
};

void hide_start_watching(void)
{
    hide_search_start_watching();
}

static bool add(struct arena *arena, struct paths *paths, struct str path, struct error *err)
{
    struct str *item = ARENA_PUSH(arena, paths->items, paths->count, err);
    return item && arena_copy(arena, path, item, err);
}

static bool add_parents(struct arena *arena, struct paths *paths, struct str path,
                        struct error *err)
{
    while ((path = git_path_parent(path)).len)
        if (!add(arena, paths, path, err))
            return false;
    return true;
}

static struct str_list sorted(struct paths *paths)
{
    const struct str_list list = str_sort(paths->items, paths->count);
    paths->count = list.count;
    return list;
}

static bool is_in_any(struct str path, struct str_list folders)
{
    for (; path.len; path = git_path_parent(path))
        if (str_sorted_has(folders, path))
            return true;
    return str_sorted_has(folders, path);
}

bool hide_has(const struct hide_mount *mount, struct str path)
{
    return is_in_any(path, mount->hidden);
}

/* To match a folder is to match all in it, so "**" at the end adds nothing. */
static struct str shortened(struct str glob)
{
    while (str_ends(glob, STR("/**")) || str_ends(glob, STR("/")))
        glob = git_path_parent(glob);
    return glob.len && !str_is(glob, "**") ? glob : STR("/*");
}

static bool covers(struct str glob, struct str path)
{
    for (; path.len; path = git_path_parent(path))
        if (glob_matches(glob, path))
            return true;
    return false;
}

static bool matches(struct str_list patterns, struct str path,
                    bool (*test)(struct str glob, struct str path))
{
    for (size_t i = 0; i < patterns.count; i++) {
        struct str glob, rest;
        str_cut(patterns.items[i], HIDE_EXCEPT, &glob, &rest);
        bool holds = test(shortened(glob), path);
        while (holds && rest.len) {
            str_cut(rest, HIDE_EXCEPT, &glob, &rest);
            holds = !test(glob, path);
        }
        if (holds)
            return true;
    }
    return false;
}

bool hide_matches(struct str_list globs, struct str path)
{
    return matches(globs, path, covers);
}

/* Gives the path from the folder, if it lies in that. */
static bool from_top(struct str path, struct str folder, struct str *out)
{
    *out = str_skip(path, folder.len + (folder.len > 1));
    return sandbox_spec_lies_in(path, folder);
}

static bool is_mounted(const struct finder *finder, struct str path, bool as_writable)
{
    for (size_t i = 0; i < finder->mount_count; i++)
        if (sandbox_spec_lies_in(path, finder->mounts[i].host) &&
            (!as_writable || finder->mounts[i].use == HIDE_WRITABLE))
            return true;
    return false;
}

static bool is_tracked(const struct finder *finder, struct str path)
{
    for (size_t i = 0; i < finder->mount_count; i++) {
        const struct hide_mount *mount = &finder->mounts[i];
        const bool by_name = mount->use == HIDE_STAGED && !is_mounted(finder, path, true);
        struct str inside;
        if (from_top(path, mount->host, &inside) && git_tracks(mount->host.ptr, inside, by_name))
            return true;
    }
    return false;
}

static bool add_file(struct finder *finder, struct str path, const struct stat *status,
                     struct error *err)
{
    if (is_tracked(finder, path))
        return add_parents(&finder->arena, &finder->shown, path, err);
    if (S_ISREG(status->st_mode) && status->st_nlink > 1) {
        struct hide_inode *inode =
            ARENA_PUSH(&finder->arena, finder->inodes, finder->inode_count, err);
        if (!inode)
            return false;
        *inode = (struct hide_inode){status->st_dev, status->st_ino};
    }
    return add(&finder->arena, &finder->files, path, err);
}

/* From a path of the job's, like /work/a, to the host's. */
static void translate(void *context, char target[PATH_MAX])
{
    const struct finder *finder = context;
    const struct git_path seen = git_path_join(str_from(target), STR(""));
    struct str inside;
    for (size_t i = 0, longest = 0; i < finder->mount_count; i++) {
        const struct hide_mount *mount = &finder->mounts[i];
        if (from_top(str_from(seen.text), mount->at, &inside) && mount->at.len > longest) {
            longest = mount->at.len;
            memcpy(target, git_path_join(mount->host, inside).text, PATH_MAX);
        }
    }
}

static bool note_way(void *context, const char *path, struct error *err)
{
    struct finder *finder = context;
    if (add(&finder->arena, &finder->ways, str_from(path), err))
        return true;
    errno = ENOMEM;
    return false;
}

/* Gives "" for a link that leads nowhere. */
static bool resolve(struct finder *finder, struct str link, bool as_job, struct git_path *real,
                    struct error *err)
{
    const struct path_walk_steps steps = {note_way, note_way, finder, as_job ? translate : NULL};
    if (path_walk(link.ptr, steps, real->text, err))
        return note_way(finder, real->text, err);
    real->text[0] = '\0';
    return errno != ENOMEM;
}

static bool search(struct finder *finder, struct hide_query query, struct error *err);

/* `seen` is the job's path of the link. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_LINKED_FOLDERS
static bool follow(struct finder *finder, const char *real, struct str seen, struct error *err)
{
    struct stat status;
    if (lstat(real, &status) < 0)
        return true;
    const struct str target = str_from(real);
    if (!S_ISDIR(status.st_mode))
        return !hide_matches(finder->patterns, seen) || add_file(finder, target, &status, err);
    if (!is_mounted(finder, target, false) ||
        str_list_has((struct str_list){finder->folders.items, finder->folders.count}, target))
        return true;
    if (++finder->linked_folders > MAX_LINKED_FOLDERS)
        return fail(err, ERR_INVALID, "`hide` would have to follow over %d links to folders",
                    MAX_LINKED_FOLDERS);
    return (!hide_matches(finder->patterns, seen) ||
            add(&finder->arena, &finder->folders, target, err)) &&
           search(finder, (struct hide_query){.host = target, .at = seen, .is_rare = true}, err);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_LINKED_FOLDERS
static bool take_find(struct finder *finder, const struct hide_query *query, enum hide_find what,
                      struct str path, struct error *err)
{
    struct stat status;
    struct str inside;
    if ((what == HIDE_FOUND_INODE) != (query->inode_count > 0) ||
        !from_top(path, query->host, &inside))
        return true;
    if (what == HIDE_FOUND_SETTINGS)
        return add(&finder->arena, &finder->settings, path, err);
    const struct git_path joined = git_path_join(query->at, inside);
    const struct str seen = str_from(joined.text);
    const bool is_excepted = (what == HIDE_FOUND_FILE || what == HIDE_FOUND_FOLDER) &&
                             !hide_matches(finder->patterns, seen);
    if (is_excepted && !add_parents(&finder->arena, &finder->shown, path, err))
        return false;
    if (what == HIDE_FOUND_FOLDER)
        return is_excepted || add(&finder->arena, &finder->folders, path, err);
    if (lstat(path.ptr, &status) < 0)
        return errno == ENOENT ||
               fail(err, ERR_INVALID, "`hide` cannot look at %s: %s", path.ptr, strerror(errno));
    if (what == HIDE_FOUND_INODE)
        return is_tracked(finder, path) || add(&finder->arena, &finder->files, path, err);
    if (what == HIDE_FOUND_FILE && !is_excepted && !add_file(finder, path, &status, err))
        return false;
    if (!S_ISLNK(status.st_mode))
        return true;
    struct git_path ours, theirs;
    return resolve(finder, path, false, &ours, err) && resolve(finder, path, true, &theirs, err) &&
           follow(finder, ours.text, seen, err) &&
           (strcmp(ours.text, theirs.text) == 0 || follow(finder, theirs.text, seen, err));
}

/* With inodes it takes only the files that have them, and without only the rest. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_LINKED_FOLDERS
static bool search(struct finder *finder, struct hide_query query, struct error *err)
{
    CLEANUP(buf_release) struct buf found = buf_with_limit(FOUND_BYTES);
    struct str rest;
    query.globs = finder->globs;
    query.patterns = finder->patterns;
    query.covers = hide_matches;
    if (!hide_search(&query, &found, err))
        return false;
    if (!buf_finish(&found, &rest, err))
        return fail_context(err, "`hide` matches too much of %s", query.host.ptr);
    for (struct str each; str_cut(rest, '\0', &each, &rest);)
        if (!take_find(finder, &query, (enum hide_find)each.ptr[0], str_skip(each, 1), err))
            return false;
    return true;
}

/* The folder of git's data at the top of a checkout, or a bare repository itself. */
static bool find_repository(struct str host, struct git_path *out)
{
    CLEANUP(closep) const int real = beneath_root(host.ptr, O_PATH);
    const struct git_view view = {.layer = -1, .real = real};
    struct git_path inside = {""};
    const bool is_bare =
        git_view_type(view, STR("HEAD")) && git_view_type(view, STR("objects")) == S_IFDIR;
    if (!is_bare && !git_view_repository(view, STR(""), &inside))
        return false;
    *out = git_path_join(host, str_from(inside.text));
    return true;
}

/* A file that is mounted alone is hidden by its own name too. */
static bool search_mounts(struct finder *finder, bool by_inode, struct error *err)
{
    for (size_t i = 0; i < finder->mount_count; i++) {
        const struct hide_mount *mount = &finder->mounts[i];
        struct git_path repository;
        if (!finder->globs.count &&
            (mount->use != HIDE_STAGED || !find_repository(mount->host, &repository)))
            continue;
        const struct hide_query query = {.host = finder->globs.count ? mount->host
                                                                     : str_from(repository.text),
                                         .at = mount->at,
                                         .inodes = finder->inodes,
                                         .inode_count = by_inode ? finder->inode_count : 0};
        struct stat status;
        if (lstat(mount->host.ptr, &status) < 0)
            return fail_errno(err, "cannot search %s", mount->host.ptr);
        if (S_ISDIR(status.st_mode)) {
            if (!search(finder, query, err))
                return false;
            continue;
        }
        const struct hide_inode inode = {status.st_dev, status.st_ino};
        const bool is_hidden = by_inode ? bsearch(&inode, query.inodes, query.inode_count,
                                                  sizeof inode, hide_inode_compare) != NULL
                                        : matches(finder->patterns, mount->host, glob_matches) ||
                                              hide_matches(finder->patterns, mount->at);
        if (is_hidden && !(by_inode ? add(&finder->arena, &finder->files, mount->host, err)
                                    : add_file(finder, mount->host, &status, err)))
            return false;
    }
    return true;
}

/* Settings that are hidden anyway get no stand-in. */
static bool clean_settings(struct finder *finder, struct arena *arena, struct error *err)
{
    const struct str_list settings = sorted(&finder->settings);
    for (size_t i = 0; i < settings.count; i++) {
        struct hide_stand_in clean = {.path = settings.items[i]};
        struct stat status;
        if (str_list_has((struct str_list){finder->files.items, finder->files.count}, clean.path))
            continue;
        if (!git_settings_clean(clean.path, arena, &clean.text, err))
            return false;
        if (!clean.text.ptr)
            continue;
        if (lstat(clean.path.ptr, &status) < 0)
            return fail(err, ERR_RETRY, "%s was moved while it was being hidden", clean.path.ptr);
        struct hide_stand_in *added =
            ARENA_PUSH(&finder->arena, finder->stand_ins, finder->stand_in_count, err);
        if (!added || !add_file(finder, clean.path, &status, err))
            return false;
        *added = clean;
    }
    return true;
}

/* A folder is hidden whole unless something in it has to be seen. */
static bool choose_folders(struct finder *finder, const struct hide_mount *mount, int layer,
                           struct paths *out, struct error *err)
{
    const struct str_list shown = {finder->shown.items, finder->shown.count};
    for (size_t i = 0; i < finder->folders.count; i++) {
        struct str inside;
        if (from_top(finder->folders.items[i], mount->host, &inside) && inside.len &&
            !str_sorted_has(shown, finder->folders.items[i]) &&
            git_view_type((struct git_view){layer, .real = -1}, inside) != S_IFDIR &&
            !add(&finder->arena, out, inside, err))
            return false;
    }
    return true;
}

static bool is_deleted(struct git_view view, struct str path)
{
    struct stat status;
    CLEANUP(closep) const int found = git_view_find(view, path, &status);
    return found < 0 && errno == ENOENT;
}

/* Whether the session has settings of its own there, which it made from the stand-in. */
static bool is_rewritten(const struct finder *finder, const struct hide_mount *mount,
                         struct str path)
{
    for (size_t i = 0; mount->use == HIDE_STAGED && i < finder->stand_in_count; i++) {
        struct str inside;
        if (from_top(finder->stand_ins[i].path, mount->host, &inside) && str_equal(inside, path))
            return git_view_type((struct git_view){mount->layer, .real = -1}, path) != 0;
    }
    return false;
}

static bool choose_hidden(struct finder *finder, struct hide_mount *mount, struct arena *arena,
                          struct error *err)
{
    const int layer = mount->use == HIDE_STAGED ? mount->layer : -1;
    CLEANUP(closep) const int real = layer < 0 ? -1 : beneath_root(mount->host.ptr, O_PATH);
    if (layer >= 0 && real < 0)
        return fail_errno(err, "cannot search %s", mount->host.ptr);
    struct paths folders = {0}, hidden = {0};
    if (!choose_folders(finder, mount, layer, &folders, err))
        return false;
    const struct str_list whole = sorted(&folders);
    for (size_t i = 0; i < whole.count + finder->files.count; i++) {
        struct str path;
        if (i < whole.count)
            path = whole.items[i];
        else if (!from_top(finder->files.items[i - whole.count], mount->host, &path))
            continue;
        if (!is_in_any(git_path_parent(path), whole) && !is_rewritten(finder, mount, path) &&
            (layer < 0 || !is_deleted((struct git_view){layer, .real = real}, path)) &&
            !add(arena, &hidden, path, err))
            return false;
    }
    mount->hidden = sorted(&hidden);
    return hidden.count <= MAX_HIDDEN ||
           fail(err, ERR_INVALID, "`hide` matches over %d files of %s; name their folders instead",
                MAX_HIDDEN, mount->host.ptr);
}

static bool choose_stand_ins(const struct finder *finder, struct hide_mount *mount,
                             struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < finder->stand_in_count; i++) {
        struct str path;
        if (!from_top(finder->stand_ins[i].path, mount->host, &path) ||
            !str_sorted_has(mount->hidden, path))
            continue;
        struct hide_stand_in *added =
            ARENA_PUSH(arena, mount->stand_ins, mount->stand_in_count, err);
        if (!added || !arena_copy(arena, path, &added->path, err))
            return false;
        added->text = finder->stand_ins[i].text;
    }
    return true;
}

static bool choose_held(struct finder *finder, struct hide_mount *mount, struct arena *arena,
                        struct error *err)
{
    struct paths all = {0}, held = {0};
    for (size_t i = 0; i < mount->hidden.count; i++)
        if (!add_parents(&finder->arena, &all, mount->hidden.items[i], err))
            return false;
    for (size_t i = 0; i < finder->ways.count; i++) {
        struct str path;
        if (from_top(finder->ways.items[i], mount->host, &path) && path.len &&
            !add(&finder->arena, &all, path, err))
            return false;
    }
    const struct str_list names = sorted(&all);
    for (size_t i = 0; i < names.count; i++)
        if (!hide_has(mount, names.items[i]) && !add(arena, &held, names.items[i], err))
            return false;
    mount->held = sorted(&held);
    return true;
}

static bool take_globs(struct finder *finder, struct error *err)
{
    struct paths taken = {0};
    for (size_t i = 0; i < finder->patterns.count; i++) {
        struct str glob, exceptions;
        str_cut(finder->patterns.items[i], HIDE_EXCEPT, &glob, &exceptions);
        if (!glob_check(glob, err))
            return fail_context(err, "a glob of `hide`");
        if (!add(&finder->arena, &taken, shortened(glob), err))
            return false;
    }
    finder->globs = sorted(&taken);
    return true;
}

static void release(struct finder *finder)
{
    arena_release(&finder->arena);
}

bool hide_find(struct str_list globs, struct hide_mount *mounts, size_t count, struct arena *arena,
               struct error *err)
{
    CLEANUP(release)
    struct finder finder = {arena_with_limit(256 * MIB), globs, .mounts = mounts,
                            .mount_count = count};
    if (!take_globs(&finder, err) || !search_mounts(&finder, false, err) ||
        !clean_settings(&finder, arena, err))
        return false;
    if (finder.inode_count) {
        qsort(finder.inodes, finder.inode_count, sizeof *finder.inodes, hide_inode_compare);
        if (!search_mounts(&finder, true, err))
            return false;
    }
    sorted(&finder.shown);
    for (struct hide_mount *mount = mounts; mount < mounts + count; mount++)
        if (!choose_hidden(&finder, mount, arena, err) ||
            !choose_stand_ins(&finder, mount, arena, err) ||
            (mount->use == HIDE_WRITABLE && !choose_held(&finder, mount, arena, err)))
            return false;
    return true;
}

bool hide_check_index(struct str_list globs, const struct hide_mount *mount, struct git_view view,
                      struct str index_path, struct error *err)
{
    /* That of a submodule never unhides a file by its name alone. */
    if (!globs.count ||
        !(str_is(index_path, ".git/index") || str_ends(index_path, STR("/.git/index"))))
        return true;
    const struct str top = git_path_parent(git_path_parent(index_path));
    CLEANUP(arena_release) struct arena arena = arena_with_limit(8 * GIT_INDEX_BYTES);
    struct git_index before, after;
    struct error ignored;
    if (!git_index_read(view, index_path, &arena, &after, err))
        return fail(err, ERR_INVALID, "%s/%.*s might unhide a file, so discard it: %s",
                    mount->at.ptr, STR_ARG(index_path), err->text);
    if (!git_index_read(git_view_real(view), index_path, &arena, &before, &ignored))
        before = (struct git_index){0};
    for (const struct git_entry *each = after.entries; each < after.entries + after.count; each++) {
        if (git_index_find(&before, each->path))
            continue;
        const struct git_path path = git_path_join(top, each->path);
        const struct git_path seen = git_path_join(mount->at, str_from(path.text));
        if (hide_has(mount, str_from(path.text)) || hide_matches(globs, str_from(seen.text)))
            return fail(err, ERR_INVALID,
                        "git would start to track %s, which is hidden. Take it out with `git rm "
                        "--cached`, and out of any commit",
                        seen.text);
    }
    return true;
}

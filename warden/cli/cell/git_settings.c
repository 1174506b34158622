#include "warden/cli/cell/git_settings.h"

#include "common/io.h"
#include "common/regex.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_COPIES = 48 }; /* each takes one of a job's mounts */

DEFINE_CLEANUP(FTS *, fts_close)

/* *out stays zeroed if the file holds none. */
static bool without_credentials(struct arena *arena, const char *path, struct str *out,
                                struct error *err)
{
    static const char credential[] =
        "(?im)(?<=http://|https://)[^/\\s]+@|(?<=://)[^/\\s:@]*:[^/\\s]+@|"
        "[?&][\\w-]*token=[^&\\s\"]*|"
        "^[ \\t]*([\\w-]*(token|secret|password|api-?key)|(smtp)?pass)[ \\t]*=.*|"
        "\\b(extraheader[ \\t]*=|password[ \\t]*=|helper.*password=).*";
    const struct regex *pattern = NULL;
    struct str text, found = {0};
    if (!io_read_file(arena, path, MIB, &text, err) ||
        !regex_new(arena, str_from(credential), REGEX_MASK, &pattern, err))
        return false;
    CLEANUP(buf_release) struct buf clean = buf_with_limit(MIB);
    size_t at = 0;
    do {
        if (!regex_find_before(pattern, text, at, text.len, &found, err))
            return fail_context(err, "%s", path);
        const size_t end = found.ptr ? (size_t)(found.ptr - text.ptr) : text.len;
        buf_add(&clean, str_slice(text, at, end));
        at = end + found.len;
    } while (found.ptr);
    return clean.len == text.len || arena_copy_buf(arena, &clean, out, err);
}

/* A folder of git's data can have any name, but it has a HEAD. */
static bool is_settings(const FTSENT *entry)
{
    char head[PATH_MAX + sizeof "HEAD"];
    struct stat status;
    if (!str_is_among(str_from(entry->fts_name), "config config.worktree"))
        return false;
    snprintf(head, sizeof head, "%.*sHEAD", entry->fts_pathlen - entry->fts_namelen,
             entry->fts_path);
    return lstat(head, &status) == 0 && lstat(entry->fts_path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static bool add_file(struct arena *arena, struct str folder, const char *path,
                     struct git_settings *found, struct error *err)
{
    struct str clean = {0};
    if (!without_credentials(arena, path, &clean, err))
        return false;
    if (!clean.ptr)
        return true;
    struct git_settings_file *file = ARENA_PUSH(arena, found->files, found->count, err);
    if (!file)
        return false;
    file->text = clean;
    return arena_copy(arena, str_skip(str_from(path), folder.len + 1), &file->path, err);
}

static bool search(struct arena *arena, struct str folder, struct git_settings *found,
                   struct error *err)
{
    char *const tops[] = {(char *)folder.ptr, NULL};
    CLEANUP(fts_closep) FTS *tree = fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (const FTSENT *entry; tree && (errno = 0, entry = fts_read(tree));) {
        if (entry->fts_errno && entry->fts_errno != ENOENT)
            return fail(err, ERR_INVALID, "cannot search %s for credentials: %s", entry->fts_path,
                        strerror(entry->fts_errno));
        if (is_settings(entry) && !add_file(arena, folder, entry->fts_path, found, err))
            return false;
    }
    return errno == 0 || fail_errno(err, "cannot search %s for credentials", folder.ptr);
}

/* The executor mounts a linked worktree's repository itself, where we can put no copy. */
static bool check_worktree(struct arena *arena, struct str folder, struct error *err)
{
    struct str git_file, text, own, path;
    if (!arena_printf(arena, &git_file, err, "%s/.git", folder.ptr))
        return false;
    if (!io_read_file(arena, git_file.ptr, PATH_MAX, &text, &(struct error){0}) ||
        !str_starts(text, STR("gitdir: ")))
        return true;
    if (!io_beside(arena, git_file.ptr, str_trim(str_skip(text, STR("gitdir: ").len)), &own, err) ||
        !arena_printf(arena, &path, err, "%.*s/../../worktrees", STR_ARG(own)))
        return false;
    if (access(path.ptr, F_OK) < 0)
        return true;
    struct git_settings found = {0};
    return arena_printf(arena, &path, err, "%.*s/../..", STR_ARG(own)) &&
           search(arena, path, &found, err) &&
           (!found.count ||
            fail(err, ERR_INVALID,
                 "the settings of this worktree's repository hold a credential, "
                 "which the agent would see; move it from %s to a credential helper",
                 found.files[0].path.ptr));
}

bool git_settings_clean(struct arena *arena, struct str folder, struct str run_folder,
                        struct git_settings *out, struct error *err)
{
    *out = (struct git_settings){0};
    if (!check_worktree(arena, folder, err) || !search(arena, folder, out, err))
        return false;
    if (out->count > MAX_COPIES)
        return fail(err, ERR_INVALID,
                    "the settings of over %d git repositories here hold a credential, such as %s; "
                    "move them to a credential helper",
                    MAX_COPIES, out->files[0].path.ptr);
    for (size_t i = 0; i < out->count; i++) {
        struct git_settings_file *file = &out->files[i];
        if (!arena_printf(arena, &file->copy, err, "%s/git-config-%zu", run_folder.ptr, i) ||
            !io_write_file(file->copy.ptr, file->text, 0600, IO_REPLACE, err))
            return false;
    }
    return true;
}

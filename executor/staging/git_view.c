#include "executor/staging/git_view.h"

#include "executor/staging/git_worktree.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct git_path git_path_join(struct str folder, struct str name)
{
    struct git_path path;
    if (snprintf(path.text, sizeof path.text, "%.*s%s%.*s", STR_ARG(folder),
                 folder.len && name.len ? "/" : "", STR_ARG(name)) >= (int)sizeof path.text)
        memset(path.text, '?', sizeof path.text - 1);
    return path;
}

struct str git_path_parent(struct str path)
{
    const char *slash = path.len ? memrchr(path.ptr, '/', path.len) : NULL;
    return slash ? (struct str){path.ptr, (size_t)(slash - path.ptr)} : STR("");
}

bool git_path_follow(struct str folder, struct str relative, struct git_path *out)
{
    *out = git_path_join(folder, STR(""));
    if (str_starts(relative, STR("/")))
        return false;
    while (relative.len) {
        struct str name;
        str_cut(relative, '/', &name, &relative);
        if (str_is(name, "..") && !out->text[0])
            return false;
        if (str_is(name, ".."))
            out->text[git_path_parent(str_from(out->text)).len] = '\0';
        else if (!str_is(name, "."))
            *out = git_path_join(str_from(out->text), name);
    }
    return true;
}

struct git_view git_view_real(struct git_view view)
{
    return (struct git_view){-1, view.real, NULL, view.link};
}

struct git_view git_view_layer(struct git_view view)
{
    return (struct git_view){view.layer, -1, NULL, view.link};
}

/* Turns the view to the linked repository if that has the path, and gives the path from there. */
static struct git_path locate(struct git_view *view, struct str path)
{
    struct str first, inside;
    str_cut(path, '/', &first, &inside);
    if (view->link && str_is(first, ".git")) {
        view->layer = view->layer < 0 ? -1 : view->link->layer;
        view->real = view->real < 0 ? -1 : view->link->real;
        if (!git_worktree_shares(inside))
            return git_path_join(GIT_PATH(STR("worktrees"), view->link->worktree), inside);
        path = inside;
    }
    return git_path_join(path.len ? path : STR("."), STR(""));
}

int git_view_find(struct git_view view, struct str path, struct stat *status)
{
    if (view.only && !str_sorted_has(*view.only, path))
        view.layer = -1;
    const struct git_path name = locate(&view, path);
    errno = ENOENT;
    CLEANUP(closep) int found = view.layer < 0 ? -1 : path_fd_find(view.layer, name.text, status);
    if (found < 0 && errno == ENOENT && view.real >= 0)
        found = path_fd_find(view.real, name.text, status);
    const bool is_whiteout = found >= 0 && S_ISCHR(status->st_mode) && status->st_rdev == 0;
    if (is_whiteout || (found < 0 && (errno == ENOTDIR || errno == ELOOP)))
        errno = ENOENT;
    return is_whiteout ? -1 : TAKE_FD(found);
}

int git_view_open_real_folder(struct git_view view, struct str path)
{
    struct stat status;
    CLEANUP(closep) const int found = git_view_find(git_view_real(view), path, &status);
    return found >= 0 && S_ISDIR(status.st_mode) ? path_fd_open(found) : -1;
}

mode_t git_view_type(struct git_view view, struct str path)
{
    struct stat status;
    CLEANUP(closep) const int found = git_view_find(view, path, &status);
    return found < 0 ? 0 : status.st_mode & S_IFMT;
}

int git_view_open(struct git_view view, struct str path, struct stat *status)
{
    CLEANUP(closep) const int found = git_view_find(view, path, status);
    if (found < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status->st_mode) ? path_fd_open(found) : -1;
}

bool git_view_read(struct git_view view, struct str path, size_t limit, struct arena *arena,
                   struct str *out, struct error *err)
{
    *out = (struct str){0};
    struct stat status;
    CLEANUP(closep) const int fd = git_view_open(view, path, &status);
    if (fd < 0)
        return errno == ENOENT || fail_errno(err, "cannot read %.*s", STR_ARG(path));
    const size_t size = (size_t)status.st_size;
    if (size > limit)
        return fail(err, ERR_INVALID, "%.*s is over %zu bytes", STR_ARG(path), limit);
    char *bytes = arena_alloc(arena, size + 1, 1, err);
    if (!bytes)
        return false;
    if (read(fd, bytes, size) != status.st_size)
        return fail(err, ERR_RETRY, "%.*s changed while it was read", STR_ARG(path));
    *out = (struct str){bytes, size};
    return true;
}

bool git_view_repository(struct git_view view, struct str top, struct git_path *out)
{
    *out = git_path_join(top, STR(".git"));
    const mode_t type = git_view_type(view, str_from(out->text));
    if (type != S_IFREG)
        return type == S_IFDIR;
    const struct str prefix = STR("gitdir: ");
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error ignored;
    struct str text;
    return git_view_read(view, str_from(out->text), PATH_MAX, &arena, &text, &ignored) &&
           str_starts(text, prefix) &&
           git_path_follow(top, str_trim(str_skip(text, prefix.len)), out) &&
           git_view_type(view, str_from(out->text)) == S_IFDIR;
}

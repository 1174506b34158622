#include "executor/staging/git_worktree.h"

#include "executor/sandbox/sandbox_spec.h"
#include "executor/staging/git_view.h"

#include <fcntl.h>
#include <stdio.h>

/* Of a file that has one path after `prefix`. All paths are from the root, with no slash in front.
 */
static bool follow_file(struct git_view root, struct str folder, struct str name, struct str prefix,
                        struct git_path *out)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error ignored;
    struct str text;
    if (!git_view_read(root, GIT_PATH(folder, name), PATH_MAX, &arena, &text, &ignored) ||
        !text.len || !str_starts(text, prefix) || str_has(text, '\0'))
        return false;
    text = str_trim(str_skip(text, prefix.len));
    const bool is_absolute = str_take_byte(&text, '/');
    return git_path_follow(is_absolute ? STR("") : folder, text, out);
}

bool git_worktree_find(const char *folder, struct git_worktree *out)
{
    CLEANUP(closep) const int top = open("/", O_PATH | O_CLOEXEC);
    const struct git_view root = {.layer = -1, .real = top};
    const struct str checkout = str_from(folder + 1);
    struct git_path own, back, common;
    if (!follow_file(root, checkout, STR(".git"), STR("gitdir: "), &own))
        return false;
    const struct str worktrees = git_path_parent(str_from(own.text));
    const struct str repository = git_path_parent(worktrees);
    const struct str name = str_from(own.text + worktrees.len + 1);
    return repository.len && str_ends(worktrees, STR("/worktrees")) &&
           !sandbox_spec_lies_in(str_from(own.text), checkout) &&
           follow_file(root, str_from(own.text), STR("gitdir"), STR(""), &back) &&
           str_is(GIT_PATH(checkout, STR(".git")), back.text) &&
           follow_file(root, str_from(own.text), STR("commondir"), STR(""), &common) &&
           str_is(repository, common.text) &&
           git_view_type(root, GIT_PATH(repository, STR("HEAD"))) == S_IFREG &&
           git_view_type(root, GIT_PATH(repository, STR("objects"))) == S_IFDIR &&
           snprintf(out->repository, PATH_MAX, "/%s", common.text) < PATH_MAX &&
           snprintf(out->name, sizeof out->name, "%.*s", STR_ARG(name)) <= NAME_MAX;
}

/* As gitrepository-layout(5) lists them. */
bool git_worktree_shares(struct str path)
{
    struct str first, second, rest;
    str_cut(path, '/', &first, &rest);
    const bool is_log = str_is(first, "logs");
    if (is_log && str_is(rest, "HEAD"))
        return false;
    if (is_log && str_starts(rest, STR("refs/")))
        str_cut(rest, '/', &first, &rest);
    str_cut(rest, '/', &second, &rest);
    if (str_is(first, "refs"))
        return !str_is_among(second, "bisect rewritten worktree");
    if (str_is(first, "info"))
        return !str_is(second, "sparse-checkout");
    return !path.len || str_is_among(first, "objects logs hooks branches remotes common lost-found "
                                            "rr-cache svn config packed-refs shallow gc.pid lfs");
}

bool git_worktree_plain_path(struct str name, struct str path, struct str *out)
{
    struct str first, second;
    str_cut(path, '/', &first, out);
    str_cut(*out, '/', &second, out);
    if (str_is(first, "worktrees"))
        return str_equal(second, name) && !git_worktree_shares(*out);
    *out = path;
    return git_worktree_shares(path);
}

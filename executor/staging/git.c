#include "executor/staging/git.h"

#include "common/json.h"
#include "executor/staging/git_ignore.h"
#include "executor/staging/git_index.h"
#include "executor/staging/git_repository.h"

#include <search.h>

enum { MAX_REPOSITORIES = 256, MAX_PATTERN_TRIES = 200000000 };
#define IGNORE_BYTES MIB

struct checkout {
    struct str top, repository;
    struct git_ignore exclude;
    struct git_index indexes[2]; /* the session's and the real one, read when first needed */
    enum { UNREAD, READ, UNREADABLE } state;
};

struct folder {
    struct str path;
    const struct folder *parent;
    struct checkout *checkout; /* NULL outside any */
    struct git_ignore ignore;
    bool is_excluded; /* by a pattern, itself or a folder above it in its checkout */
};

struct git {
    struct arena *arena;
    struct arena indexes; /* which may be large */
    struct git_view view;
    void *folders; /* a tsearch() tree */
    size_t tries;
    struct git_repository *repositories;
    size_t repository_count;
};

static void leave(void *folder)
{
    (void)folder;
}

static void release(void *object)
{
    struct git *git = object;
    tdestroy(git->folders, leave);
    arena_release(&git->indexes);
}

bool git_open(struct arena *arena, struct git_view view, struct git **out, struct error *err)
{
    *out = ARENA_NEW(arena, struct git, 1, err);
    if (!*out)
        return false;
    **out = (struct git){arena, arena_with_limit(8 * GIT_INDEX_BYTES), .view = view};
    return arena_own(arena, release, *out, err);
}

/* Splits a path at its first ".git". */
static bool split(struct str path, struct str *top, struct str *inside)
{
    struct str name;
    for (*inside = path; inside->len;) {
        const size_t at = path.len - inside->len;
        str_cut(*inside, '/', &name, inside);
        *top = (struct str){path.ptr, at ? at - 1 : 0};
        if (str_is(name, ".git"))
            return true;
    }
    return false;
}

bool git_is_inside(struct str path)
{
    struct str top, inside;
    return split(path, &top, &inside);
}

bool git_is_index(struct str path)
{
    return str_ends(path, STR("/index")) &&
           (git_is_inside(path) || str_starts(path, STR("worktrees/")));
}

static struct str from_folder(struct str path, struct str folder)
{
    return str_skip(path, folder.len + (folder.len > 0));
}

/* Like git, it does without a file that it cannot read. */
static bool read_ignore(struct git *git, struct str path, struct git_ignore *out, struct error *err)
{
    struct str text;
    return !git_view_read(git->view, path, IGNORE_BYTES, &git->indexes, &text, err) ||
           git_ignore_parse(text, &git->indexes, out, err);
}

static bool excludes(struct git *git, const struct folder *parent, struct str path, bool is_folder)
{
    if (!parent->checkout || parent->is_excluded)
        return parent->is_excluded;
    enum git_verdict verdict = GIT_UNSAID;
    for (const struct folder *each = parent;
         verdict == GIT_UNSAID && each && each->checkout == parent->checkout; each = each->parent) {
        git->tries += each->ignore.count;
        verdict = git_ignore_judge(&each->ignore, from_folder(path, each->path), is_folder);
    }
    git->tries += parent->checkout->exclude.count;
    if (verdict == GIT_UNSAID)
        verdict = git_ignore_judge(&parent->checkout->exclude,
                                   from_folder(path, parent->checkout->top), is_folder);
    return verdict == GIT_EXCLUDES;
}

/* Now or before the session, itself or anything in it. True also if that cannot be told. */
static bool tracks(struct git *git, struct checkout *checkout, struct str path)
{
    if (checkout->state == UNREAD) {
        const struct git_path file = git_path_join(checkout->repository, STR("index"));
        const struct str name = str_from(file.text);
        const struct git_view layer = git_view_layer(git->view), real = git_view_real(git->view);
        struct error ignored;
        checkout->state =
            git_index_read(layer, name, &git->indexes, &checkout->indexes[0], &ignored) &&
                    git_index_read(real, name, &git->indexes, &checkout->indexes[1], &ignored)
                ? READ
                : UNREADABLE;
    }
    path = from_folder(path, checkout->top);
    for (size_t i = 0; i < ARRAY_LEN(checkout->indexes); i++)
        if (git_index_find(&checkout->indexes[i], path) ||
            git_index_has_beneath(&checkout->indexes[i], path))
            return true;
    return checkout->state == UNREADABLE;
}

static bool fill_folder(struct git *git, struct folder *folder, struct error *err)
{
    struct git_path repository;
    if (folder->parent) {
        folder->checkout = folder->parent->checkout;
        folder->is_excluded = excludes(git, folder->parent, folder->path, true);
    }
    if (git_view_repository(git->view, folder->path, &repository) &&
        (!folder->is_excluded || tracks(git, folder->checkout, folder->path))) {
        struct checkout *checkout = ARENA_NEW(&git->indexes, struct checkout, 1, err);
        if (!checkout ||
            !arena_copy(&git->indexes, str_from(repository.text), &checkout->repository, err) ||
            !read_ignore(git, GIT_PATH(checkout->repository, STR("info/exclude")),
                         &checkout->exclude, err))
            return false;
        checkout->top = folder->path;
        folder->checkout = checkout;
        folder->is_excluded = false;
    }
    return !folder->checkout || folder->is_excluded ||
           read_ignore(git, GIT_PATH(folder->path, STR(".gitignore")), &folder->ignore, err);
}

static int compare_folders(const void *a, const void *b)
{
    return str_compare(((const struct folder *)a)->path, ((const struct folder *)b)->path);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a layer's path
static const struct folder *folder_at(struct git *git, struct str path, struct error *err)
{
    struct folder **found = tfind(&(struct folder){.path = path}, &git->folders, compare_folders);
    if (found)
        return *found;
    struct folder *folder = ARENA_NEW(&git->indexes, struct folder, 1, err);
    if (!folder || !arena_copy(&git->indexes, path, &folder->path, err))
        return NULL;
    folder->parent = path.len ? folder_at(git, git_path_parent(path), err) : NULL;
    return (folder->parent || !path.len) && fill_folder(git, folder, err) &&
                   (tsearch(folder, &git->folders, compare_folders) ||
                    fail(err, ERR_RETRY, "no memory for git's ignore rules"))
               ? folder
               : NULL;
}

bool git_is_ignored(struct git *git, struct str path, bool is_folder, bool *ignored,
                    struct error *err)
{
    struct str top, inside;
    const bool is_inside = split(path, &top, &inside);
    const struct folder *parent = folder_at(git, is_inside ? top : git_path_parent(path), err);
    if (!parent)
        return false;
    *ignored = path.len &&
               (is_inside ? parent->is_excluded : excludes(git, parent, path, is_folder)) &&
               !tracks(git, parent->checkout, path);
    return git->tries < MAX_PATTERN_TRIES ||
           fail(err, ERR_INVALID, "the .gitignore files have too many patterns to go through");
}

/* A submodule's data is in "modules/NAME", and a name may have slashes. The real folder is asked
 * first, or a job could pass off one module's config as the log of another. */
static struct str module_in(const struct git *git, struct str repository, struct str path)
{
    const size_t start = repository.len + sizeof "/modules";
    const struct git_view views[] = {git_view_real(git->view), git->view};
    if (!str_starts(from_folder(path, repository), STR("modules/")))
        return (struct str){0};
    for (size_t i = 0; i < ARRAY_LEN(views); i++)
        for (size_t end = start; end < path.len; end++)
            if (path.ptr[end] == '/' &&
                git_view_type(views[i], GIT_PATH(str_slice(path, 0, end), STR("HEAD"))) == S_IFREG)
                return str_slice(path, 0, end);
    return (struct str){0};
}

/* The checkout that its config names, if that names it in turn. */
static bool find_module_top(struct git *git, struct git_repository *module, struct error *err)
{
    const struct str key = STR("\tworktree = ");
    struct str config, line;
    struct git_path top, back;
    if (!git_view_read(git->view, GIT_PATH(module->folder, STR("config")), MIB, &git->indexes,
                       &config, err))
        return true;
    str_cut(str_skip(config, str_find(config, key) + key.len), '\n', &line, &config);
    return !git_path_follow(module->folder, line, &top) ||
           !git_view_repository(git->view, str_from(top.text), &back) ||
           !str_is(module->folder, back.text) ||
           arena_copy(git->arena, str_from(top.text), &module->top, err);
}

static bool add_change(struct git *git, struct git_change *change, struct error *err)
{
    struct str top, inside;
    if (!split(change->path, &top, &inside) || !inside.len)
        return true;
    const struct str outermost = str_slice(change->path, 0, change->path.len - inside.len - 1);
    struct str folder = outermost;
    for (struct str module; (module = module_in(git, folder, change->path)).len;)
        folder = module;
    struct git_repository *repository = NULL;
    for (size_t i = 0; i < git->repository_count; i++)
        if (str_equal(git->repositories[i].folder, folder))
            repository = &git->repositories[i];
    if (!repository && git->repository_count == MAX_REPOSITORIES)
        return true;
    if (!repository) {
        repository = ARENA_PUSH(git->arena, git->repositories, git->repository_count, err);
        if (!repository || !arena_copy(git->arena, folder, &repository->folder, err) ||
            !(folder.len == outermost.len ? arena_copy(git->arena, top, &repository->top, err)
                                          : find_module_top(git, repository, err)))
            return false;
    }
    struct git_change **item = // NOLINTNEXTLINE(bugprone-sizeof-expression): of pointers
        ARENA_PUSH(git->arena, repository->changes, repository->change_count, err);
    if (item)
        *item = change;
    return item != NULL;
}

bool git_sort_changes(struct git *git, struct git_change *changes, size_t count, struct error *err)
{
    struct str *paths = ARENA_NEW(&git->indexes, struct str, count, err);
    if (!paths)
        return false;
    for (size_t i = 0; i < count; i++) {
        paths[i] = changes[i].path;
        changes[i].kind = GIT_FILE;
        if (!add_change(git, &changes[i], err))
            return false;
    }
    const struct str_list listed = str_sort(paths, count);
    const struct git_view view = {git->view.layer, git->view.real, &listed, git->view.link};
    size_t kept = 0;
    for (size_t i = 0; i < git->repository_count; i++) {
        struct git_repository *repository = &git->repositories[i];
        if (!git_repository_verify(repository, view, git->arena, err))
            return false;
        bool is_of_note = repository->unverified.len;
        for (size_t j = 0; j < repository->change_count; j++)
            is_of_note |= repository->changes[j]->kind == GIT_DATA;
        if (is_of_note)
            git->repositories[kept++] = *repository;
    }
    git->repository_count = kept;
    return true;
}

static void put_id(struct buf *out, const char *key, struct git_id id)
{
    if (!git_id_is_zero(id))
        json_put_text(out, key, git_id_hex(id).text);
}

static void put_count(struct buf *out, const char *key, size_t count)
{
    if (count)
        json_put_int(out, key, (int64_t)count);
}

static void put_flag(struct buf *out, const char *key, bool flag)
{
    if (flag)
        json_put_bool(out, key, true);
}

static void put_text(struct git_writer writer, struct buf *out, const char *key, struct str text)
{
    if (text.len)
        writer.put(writer.context, out, key, text);
}

static void put_move(const struct git_move *move, struct git_writer writer, struct buf *out)
{
    json_open(out, NULL, '{');
    put_text(writer, out, "name", move->after.name);
    put_text(writer, out, "target", move->after.target);
    put_id(out, "old", move->before.id);
    put_id(out, "new", move->after.id);
    put_flag(out, "rewrites", move->rewrites);
    json_close(out, '}');
}

static void put_commit(const struct git_summary *commit, struct git_writer writer, struct buf *out)
{
    json_open(out, NULL, '{');
    json_put_text(out, "id", git_id_is_zero(commit->id) ? "index" : git_id_hex(commit->id).text);
    put_text(writer, out, "author", commit->author);
    put_text(writer, out, "subject", commit->subject);
    json_open(out, "files", '[');
    for (size_t i = 0; i < commit->file_count; i++)
        put_text(writer, out, NULL, commit->files[i]);
    json_close(out, ']');
    put_count(out, "more_files", commit->more_files);
    put_flag(out, "differs", commit->differs);
    json_close(out, '}');
}

void git_put(const struct git *git, struct str at, struct git_writer writer, struct buf *out)
{
    for (size_t i = 0; i < git->repository_count; i++) {
        const struct git_repository *each = &git->repositories[i];
        json_open(out, NULL, '{');
        put_text(writer, out, "path", GIT_PATH(at, each->top.ptr ? each->top : each->folder));
        put_text(writer, out, "unverified", each->unverified);
        put_count(out, "objects", each->objects);
        json_open(out, "refs", '[');
        for (size_t j = 0; j < each->move_count; j++)
            put_move(&each->moves[j], writer, out);
        json_close(out, ']');
        json_open(out, "commits", '[');
        for (size_t j = 0; j < each->commit_count; j++)
            put_commit(&each->commits[j], writer, out);
        json_close(out, ']');
        put_count(out, "more_commits", each->more_commits);
        put_flag(out, "more_differ", each->more_differ);
        json_close(out, '}');
    }
}

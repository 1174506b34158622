#include "executor/staging/git_repository.h"

#include "common/text.h"
#include "executor/staging/git_history.h"
#include "executor/staging/git_index.h"

enum { SHOWN_COMMITS = 100, SHOWN_FILES = 100, ALL_SHOWN_FILES = 1000, TEXT_BYTES = 200 };
enum { MAX_MOVES = 1000, MAX_UNLISTED = 2000, MAX_STEPS = 500000 };
#define SCRATCH_BYTES (8 * GIT_INDEX_BYTES)

/* What git keeps for its own use. It obeys none of them. */
static const char notes[] =
    "ORIG_HEAD FETCH_HEAD REBASE_HEAD AUTO_MERGE COMMIT_EDITMSG TAG_EDITMSG "
    "index packed-refs HEAD";

struct check {
    struct git_repository *repository;
    struct arena *arena; /* of the results */
    struct arena scratch;
    struct git_view view, real;
    struct git_objects before, after;
    struct git_refs old_refs, new_refs;
    struct git_history history;
    struct git_summary summary; /* that is being made */
    size_t shown_files, unlisted_files;
};

static void release(struct check *check)
{
    git_history_release(&check->history);
    git_objects_close(&check->before);
    git_objects_close(&check->after);
    arena_release(&check->scratch);
}

static struct str name_of(const struct check *check, const struct git_change *change)
{
    return str_skip(change->path, check->repository->folder.len + 1);
}

/* Its path from "objects", or the zeroed str. */
static struct str object_file(struct str name)
{
    const struct str rest = str_skip(name, sizeof "objects");
    return str_starts(name, STR("objects/")) && git_objects_is_file(rest) ? rest : (struct str){0};
}

/* git believes these without checking, and does as well without them. */
static bool is_cache(struct str name)
{
    return str_is_among(name, "info/refs objects/info/packs objects/info/commit-graph") ||
           str_starts(name, STR("objects/info/commit-graphs/")) ||
           str_starts(name, STR("objects/pack/multi-pack-index")) ||
           (str_starts(name, STR("objects/pack/pack-")) &&
            (str_ends(name, STR(".rev")) || str_ends(name, STR(".bitmap")) ||
             str_ends(name, STR(".mtimes"))));
}

/* Stashes but the last are known only from this log. */
static bool keeps_stashes(struct check *check, struct str path)
{
    struct str before, after;
    struct error ignored;
    return git_view_read(check->real, path, MIB, &check->scratch, &before, &ignored) &&
           git_view_read(check->view, path, MIB, &check->scratch, &after, &ignored) &&
           (!before.len || str_starts(after, before));
}

static enum git_kind kind_by_name(struct check *check, const struct git_change *change)
{
    const struct str name = name_of(check, change);
    struct str first, rest;
    struct stat status;
    CLEANUP(closep) const int found = git_view_find(check->view, change->path, &status);
    str_cut(name, '/', &first, &rest);
    if (change->is_folder)
        return str_is_among(first, "objects refs logs branches") &&
                       (found < 0 ? rest.len > 0 : !git_view_type(check->real, change->path)) &&
                       (found < 0 || (status.st_mode & S_IRWXU) == S_IRWXU)
                   ? GIT_DATA
                   : GIT_FILE;
    if (is_cache(name))
        return found < 0 ? GIT_DATA : GIT_IGNORED;
    if (found < 0 ? str_is_among(name, "HEAD index")
                  : (status.st_mode & (S_IFMT | S_IRUSR | 0111)) != (S_IFREG | S_IRUSR))
        return GIT_FILE;
    const bool is_log = str_is(first, "logs") &&
                        (str_is(rest, "HEAD") || git_refs_is_plain_name(rest)) &&
                        (!str_is(rest, "refs/stash") || keeps_stashes(check, change->path));
    return is_log || str_is_among(name, notes) || git_refs_is_plain_name(name) ||
                   object_file(name).len
               ? GIT_DATA
               : GIT_FILE;
}

static bool check_objects(struct check *check, struct error *err)
{
    struct git_repository *repository = check->repository;
    for (size_t i = 0; i < repository->change_count; i++) {
        struct git_change *change = repository->changes[i];
        const struct str name = object_file(name_of(check, change));
        if (!name.len || change->is_folder)
            continue;
        if (git_view_type(check->view, change->path) &&
            !git_objects_check_new(&check->before, &check->after, name, &repository->objects, err))
            return false;
        if (git_view_type(check->real, change->path) &&
            !git_objects_are_kept(&check->before, &check->after, name))
            change->kind = GIT_FILE;
    }
    return true;
}

static bool keep_text(struct check *check, struct str *text, size_t limit, struct error *err)
{
    return arena_copy(check->arena, text_prefix(*text, limit), text, err);
}

static bool add_move(struct check *check, struct str name, struct error *err)
{
    struct git_repository *repository = check->repository;
    struct git_move move = {0};
    if (!git_refs_read(&check->old_refs, name, &move.before, err) ||
        !git_refs_read(&check->new_refs, name, &move.after, err))
        return false;
    if (str_equal(move.before.target, move.after.target) &&
        (move.after.target.len || git_id_equal(move.before.id, move.after.id)))
        return true;
    if (repository->move_count == MAX_MOVES)
        return fail(err, ERR_INVALID, "over %d of its refs have moved", MAX_MOVES);
    struct git_move *item =
        ARENA_PUSH(check->arena, repository->moves, repository->move_count, err);
    if (!item)
        return false;
    *item = move;
    return keep_text(check, &item->after.name, PATH_MAX, err) &&
           keep_text(check, &item->after.target, PATH_MAX, err) &&
           git_history_add_old(&check->history, move.before.id, err);
}

static bool add_name(struct check *check, struct str **names, size_t *count, struct str name,
                     struct error *err)
{
    struct str *item = ARENA_PUSH(&check->scratch, *names, *count, err);
    if (item)
        *item = name;
    return item != NULL;
}

/* Adds the names that `refs` has packed, and `other` has not in the same way. */
static bool add_repacked(struct check *check, const struct git_refs *refs,
                         const struct git_refs *other, struct str **names, size_t *count,
                         struct error *err)
{
    for (size_t i = 0; i < refs->packed_count; i++) {
        const struct git_ref *ref = &refs->packed[i],
                             *same = git_refs_find_packed(other, ref->name);
        if (same && git_id_equal(same->id, ref->id) && git_id_equal(same->peeled, ref->peeled))
            continue;
        struct git_node *node = NULL;
        if (!git_refs_is_plain_name(ref->name))
            return fail(err, ERR_INVALID, "packed-refs changes %.*s", STR_ARG(ref->name));
        if (refs == &check->new_refs &&
            (!git_history_node(&check->history, ref->id, &node, err) ||
             (!git_id_equal(node->id, git_id_is_zero(ref->peeled) ? ref->id : ref->peeled) &&
              !fail(err, ERR_INVALID, "it leads elsewhere than is said"))))
            return fail_context(err, "%.*s in packed-refs", STR_ARG(ref->name));
        if (!add_name(check, names, count, ref->name, err))
            return false;
    }
    return true;
}

static bool check_refs(struct check *check, struct error *err)
{
    struct git_repository *repository = check->repository;
    struct str *names = NULL;
    size_t count = 0;
    if (!git_refs_open(&check->old_refs, err) || !git_refs_open(&check->new_refs, err) ||
        !add_repacked(check, &check->old_refs, &check->new_refs, &names, &count, err) ||
        !add_repacked(check, &check->new_refs, &check->old_refs, &names, &count, err))
        return false;
    for (size_t i = 0; i < repository->change_count; i++) {
        const struct str name = name_of(check, repository->changes[i]);
        if ((str_is(name, "HEAD") || git_refs_is_plain_name(name)) &&
            !add_name(check, &names, &count, name, err))
            return false;
    }
    const struct str_list sorted = str_sort(names, count);
    for (size_t i = 0; i < sorted.count; i++)
        if (!add_move(check, sorted.items[i], err))
            return false;
    for (size_t i = 0; i < repository->move_count; i++) {
        struct git_move *move = &repository->moves[i];
        if (!git_id_is_zero(move->after.id) &&
            !git_history_add_new(&check->history, move->after.id, err))
            return fail_context(err, "%s", move->after.name.ptr);
        /* One that stood for another ref held no commits of its own. */
        move->rewrites = !move->before.target.len && !git_id_is_zero(move->before.id) &&
                         !git_history_leads_to(&check->history, move->after.id, move->before.id);
    }
    return true;
}

/* Whether the work tree has exactly this at a path from its top. */
static bool holds(const struct check *check, struct git_view view, struct str path,
                  struct git_file file)
{
    const struct git_path whole = git_path_join(check->repository->top, path);
    const mode_t type = git_view_type(view, str_from(whole.text));
    struct git_file found = {0};
    return check->repository->top.ptr &&
           (!type || type == S_IFDIR ||
            git_id_of_path(view, str_from(whole.text), &found.mode, &found.id)) &&
           git_file_equal(found, file);
}

static bool is_listed(const struct check *check, struct str path)
{
    return check->repository->top.ptr &&
           str_sorted_has(*check->view.only, GIT_PATH(check->repository->top, path));
}

/* A path that is not among the listed files is never left out, for rules have to see it. */
static bool add_file(struct check *check, struct str path, struct error *err)
{
    struct git_summary *summary = &check->summary;
    if (!is_listed(check, path)) {
        if (++check->unlisted_files > MAX_UNLISTED)
            return fail(err, ERR_INVALID, "git would get over %d files that are not listed",
                        MAX_UNLISTED);
    } else if (summary->file_count >= SHOWN_FILES || check->shown_files >= ALL_SHOWN_FILES) {
        summary->more_files++;
        return true;
    }
    check->shown_files++;
    struct str *item = ARENA_PUSH(check->arena, summary->files, summary->file_count, err);
    return item && arena_copy(check->arena, path, item, err);
}

static bool check_blob(struct check *check, struct git_file file, struct error *err)
{
    CLEANUP(git_object_release) struct git_object blob = {0};
    return !file.mode || file.mode == GIT_MODE_SUBMODULE ||
           (git_objects_read(&check->after, file.id, &blob, err) &&
            (blob.type == GIT_BLOB ||
             fail(err, ERR_INVALID, "%s is not a file", git_id_hex(file.id).text)));
}

/* A listed file shows the way from the real one to the session's. A commit has to end there, and
 * to start from the real one or from the session's own work. */
static bool take_difference(void *context, struct str path, struct git_file before,
                            struct git_file after, struct error *err)
{
    struct check *check = context;
    check->summary.differs =
        check->summary.differs || !is_listed(check, path) ||
        !holds(check, check->view, path, after) ||
        (!holds(check, check->real, path, before) && git_objects_has(&check->before, before.id));
    return check_blob(check, after, err) && add_file(check, path, err);
}

static bool keep_summary(struct check *check, struct error *err)
{
    struct git_repository *repository = check->repository;
    struct git_summary *kept =
        ARENA_PUSH(check->arena, repository->commits, repository->commit_count, err);
    if (!kept)
        return false;
    *kept = check->summary;
    return keep_text(check, &kept->author, TEXT_BYTES, err) &&
           keep_text(check, &kept->subject, TEXT_BYTES, err);
}

static bool check_commits(struct check *check, struct error *err)
{
    struct git_repository *repository = check->repository;
    struct git_comparison comparison = {&check->after, take_difference, check, MAX_STEPS};
    for (size_t i = 0; i < check->history.added.count; i++) {
        const struct git_node *node = check->history.added.items[i];
        CLEANUP(git_object_release) struct git_object object = {0};
        struct git_node *parent = &(struct git_node){0};
        struct git_commit commit;
        if (!git_objects_read(&check->after, node->id, &object, err) ||
            !git_commit_parse(object.content, &commit, err) ||
            (node->parent_count &&
             !git_history_node(&check->history, node->parents[0], &parent, err)))
            return false;
        check->summary =
            (struct git_summary){node->id, .author = commit.author, .subject = commit.subject};
        const size_t unlisted = check->unlisted_files;
        if (!git_trees_compare(&comparison, parent->tree, node->tree, err))
            return fail_context(err, "the commit %s", git_id_hex(node->id).text);
        if (i >= SHOWN_COMMITS && check->unlisted_files == unlisted) {
            repository->more_commits++;
            repository->more_differ |= check->summary.differs;
        } else if (!keep_summary(check, err)) {
            return false;
        }
    }
    return true;
}

/* The user's next commit would take it, so it has to be in the work tree or committed already. */
static bool check_staged(struct check *check, struct git_id head_tree, struct str path,
                         struct git_file staged, struct error *err)
{
    struct git_file committed;
    if (staged.mode && staged.mode != GIT_MODE_SUBMODULE &&
        !git_objects_has(&check->after, staged.id))
        return fail(err, ERR_INVALID, "the index has a missing object for %.*s", STR_ARG(path));
    return holds(check, check->view, path, staged) ||
           (git_tree_find(&check->after, head_tree, path, &committed, err) &&
            (git_file_equal(committed, staged) || add_file(check, path, err)));
}

static bool check_index(struct check *check, struct git_change *change, struct error *err)
{
    struct git_index before, after;
    struct git_ref head;
    struct git_node *tip = &(struct git_node){0};
    if (!git_index_read(check->real, change->path, &check->scratch, &before, err) ||
        !git_index_read(check->view, change->path, &check->scratch, &after, err) ||
        !git_refs_read(&check->new_refs, STR("HEAD"), &head, err) ||
        (!git_id_is_zero(head.id) && !git_history_node(&check->history, head.id, &tip, err)))
        return false;
    check->summary =
        (struct git_summary){.subject = STR("Staged for the next commit"), .differs = true};
    bool has_changed = false;
    if (after.has_other_caches && !before.has_other_caches)
        change->kind = GIT_FILE;
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        const int order = i == before.count ? 1
                          : j == after.count
                              ? -1
                              : str_compare(before.entries[i].path, after.entries[j].path);
        const struct git_entry old = order <= 0 ? before.entries[i++] : (struct git_entry){0};
        const struct git_entry new = order >= 0 ? after.entries[j++] : (struct git_entry){0};
        const struct git_file was = {old.mode, old.id}, is = {new.mode, new.id};
        if ((new.is_unchecked && !old.is_unchecked) ||
            (new.is_promised &&old.mode && !old.is_promised))
            change->kind = GIT_FILE;
        if (git_file_equal(was, is) && old.is_promised == new.is_promised && old.stage == new.stage)
            continue;
        has_changed = true;
        if (!new.is_promised &&
            !check_staged(check, tip->tree, order < 0 ? old.path : new.path, is, err))
            return false;
    }
    return ((!has_changed && str_equal(before.trees, after.trees)) ||
            git_index_check_trees(&after, err)) &&
           (!(check->summary.file_count + check->summary.more_files) || keep_summary(check, err));
}

static bool verify(struct check *check, struct error *err)
{
    struct git_repository *repository = check->repository;
    if (!git_objects_open(check->real, repository->folder, &check->before, err) ||
        !git_objects_open(check->view, repository->folder, &check->after, err) ||
        !check_objects(check, err) || !check_refs(check, err) || !check_commits(check, err))
        return false;
    for (size_t i = 0; i < repository->change_count; i++) {
        struct git_change *change = repository->changes[i];
        if (change->kind == GIT_DATA && str_is(name_of(check, change), "index"))
            return check_index(check, change, err);
    }
    return true;
}

bool git_repository_verify(struct git_repository *repository, struct git_view view,
                           struct arena *arena, struct error *err)
{
    CLEANUP(release)
    struct check check = {repository, arena, arena_with_limit(SCRATCH_BYTES), view,
                          .real = git_view_real(view)};
    check.old_refs = (struct git_refs){check.real, repository->folder, .arena = &check.scratch};
    check.new_refs = (struct git_refs){check.view, repository->folder, .arena = &check.scratch};
    check.history = (struct git_history){&check.scratch, &check.before, &check.after,
                                         .old_refs = &check.old_refs};
    bool has_data = false;
    for (size_t i = 0; i < repository->change_count; i++) {
        repository->changes[i]->kind = kind_by_name(&check, repository->changes[i]);
        has_data |= repository->changes[i]->kind == GIT_DATA;
    }
    struct error why = {0};
    if (!has_data || verify(&check, &why))
        return true;
    for (size_t i = 0; i < repository->change_count; i++)
        if (repository->changes[i]->kind == GIT_DATA)
            repository->changes[i]->kind = GIT_FILE;
    repository->objects = repository->move_count = 0;
    repository->commit_count = repository->more_commits = 0;
    repository->more_differ = false;
    return arena_copy(arena, str_from(why.text), &repository->unverified, err);
}

#include "executor/changes/change_set.h"

#include "executor/staging/git_index.h"
#include "executor/staging/git_tracked.h"
#include "executor/staging/git_worktree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct str without_slash(struct str name)
{
    return str_ends(name, STR("/")) ? str_slice(name, 0, name.len - 1) : name;
}

bool change_name_lies_in(struct str name, struct str folder)
{
    return str_equal(name, without_slash(folder)) || plan_is_beneath(name, without_slash(folder));
}

static bool make_name(const struct change_set *set, size_t root, struct str path, struct str *out,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf name = buf_with_limit(MIB);
    entry_add_name(&name, set->plan.roots[root].at);
    buf_add_byte(&name, '/');
    entry_add_name(&name, path);
    return arena_copy_buf(set->arena, &name, out, err);
}

static struct change *parent_of(const struct change_set *set, const struct change *change)
{
    return change->parent == CHANGE_NO_PARENT ? NULL : &set->changes[change->parent];
}

static int compare_changes(const void *left, const void *right)
{
    return plan_compare_steps(&((const struct change *)left)->step,
                              &((const struct change *)right)->step);
}

static struct change *find_change(const struct change_set *set, size_t root, struct str path)
{
    const struct change wanted = {.step = {.root = root, .path = path}};
    return bsearch(&wanted, set->changes, set->count, sizeof wanted, compare_changes);
}

/* Reading the layers */

static struct change *add_change(struct change_set *set, struct str path, struct error *err)
{
    struct change *change = ARENA_PUSH(set->arena, set->changes, set->count, err);
    if (!change || !arena_copy(set->arena, path, &change->step.path, err))
        return NULL;
    change->step.root = set->plan.root_count - 1;
    change->step.before.owner = change->step.after.owner = ENTRY_NO_OWNER;
    return change;
}

static bool visit(void *set, struct tree_entry *entry, struct error *err)
{
    struct change *change = add_change(set, entry->path, err);
    if (!change)
        return false;
    change->is_in_layer = true;
    if (!layer_is_whiteout(&entry->status)) {
        change->step.after.mode = entry->status.st_mode & (S_IFMT | ACCESSPERMS);
        change->step.after.size = S_ISDIR(entry->status.st_mode) ? 0 : entry->status.st_size;
    }
    return true;
}

/* Sorts those from `first` on, joins each base with its path in the layer, and finds parents. */
static void join(struct change_set *set, size_t first)
{
    if (set->count == first)
        return;
    qsort(set->changes + first, set->count - first, sizeof *set->changes, compare_changes);
    size_t kept = first;
    for (size_t i = first; i < set->count; i++) {
        struct change change = set->changes[i];
        if (i + 1 < set->count && str_equal(change.step.path, set->changes[i + 1].step.path)) {
            const struct change twin = set->changes[++i];
            const struct entry base = change.is_in_layer ? twin.step.before : change.step.before;
            change = change.is_in_layer ? change : twin;
            change.step.before = base;
        }
        change.parent = kept > first ? kept - 1 : CHANGE_NO_PARENT;
        while (change.parent != CHANGE_NO_PARENT &&
               !plan_is_beneath(change.step.path, set->changes[change.parent].step.path))
            change.parent = set->changes[change.parent].parent;
        struct change *parent = parent_of(set, &change);
        /* A base alone is a deletion only beneath something that is no folder any more. */
        if (change.is_in_layer ? !change.step.before.mode && !change.step.after.mode
                               : !parent || S_ISDIR(parent->step.after.mode))
            continue;
        if (parent)
            parent->has_children = true;
        set->changes[kept++] = change;
    }
    set->count = kept;
}

static bool read_from_layer(const struct change_set *set, const struct step *step, entry_sink *sink,
                            void *context, struct entry *out)
{
    CLEANUP(closep)
    const int handle = tree_open(set->roots[step->root].layer->tree, step->path.ptr, O_PATH);
    return handle >= 0 && entry_read_found(handle, sink, context, out);
}

bool change_set_content(void *set, const struct step *step, entry_sink *sink, void *sink_context)
{
    struct entry found;
    if (!read_from_layer(set, step, sink, sink_context, &found))
        return false;
    errno = ESTALE;
    return strcmp(found.digest.hex, step->after.digest.hex) == 0;
}

static void select_change(const struct change_set *set, struct change *change)
{
    const struct change *parent = parent_of(set, change);
    change->is_selected = !set->paths || (parent && parent->is_selected);
    JSON_EACH (path, set->paths) {
        change->is_named |= str_equal(change->name, without_slash(path->text));
        change->is_selected |=
            change->is_named || (!parent && change_name_lies_in(change->name, path->text));
    }
}

/* Its other names are known from the session's jobs, so the real folder need not be searched. */
static bool is_hidden(const struct change_set *set, size_t root, struct str path)
{
    const struct change_root *from = &set->roots[root];
    if (!from->globs.count)
        return hide_has(&from->hide, path);
    char seen[PATH_MAX + TREE_PATH_BYTES];
    snprintf(seen, sizeof seen, "%s/%.*s", from->layer->at.ptr, STR_ARG(path));
    return hide_has(&from->hide, path) || (hide_matches(from->globs, str_from(seen)) &&
                                           !git_tracks(from->layer->host.ptr, path, true));
}

static bool is_applicable(mode_t mode)
{
    return !mode || S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
}

static bool find_ignored(const struct change_set *set, struct change *change, struct error *err)
{
    const struct change *parent = parent_of(set, change);
    const struct step *step = &change->step;
    change->is_ignored = parent && parent->is_ignored;
    if (!change->is_ignored &&
        !git_is_ignored(set->roots[step->root].git, step->path,
                        S_ISDIR(step->after.mode ? step->after.mode : step->before.mode),
                        &change->is_ignored, err))
        return false;
    /* What stands in the way of a new file has to go with it. */
    const bool is_in_the_way =
        parent && parent->step.after.mode && !S_ISDIR(parent->step.after.mode);
    change->is_wanted = set->all || (change->is_ignored && change->is_named) ||
                        (parent && parent->is_wanted) ||
                        (is_in_the_way && parent->fate == CHANGE_TAKEN);
    return true;
}

/* As after `git status` in the session. A job that is not contained would obey the rest of it. */
static bool is_refreshed_index(const struct change_set *set, const struct step *step)
{
    const struct git_view view = {set->roots[step->root].layer->tree, .real = -1};
    return !set->all && step->before.digest.hex[0] && git_is_index(step->path) &&
           str_is(str_from(git_index_digest(view, step->path).hex), step->before.digest.hex);
}

static bool decide(const struct change_set *set, struct change *change, struct error *err)
{
    struct step *step = &change->step;
    if (!make_name(set, step->root, step->path, &change->name, err))
        return false;
    select_change(set, change);
    if (!find_ignored(set, change, err))
        return false;
    const bool hides = is_hidden(set, step->root, step->path);
    if (hides && set->all && step->after.mode)
        step->before = (struct entry){0}; /* only the session's own text is shown */

    if (plan_keeps_folder(step) && entry_equal(&step->before, &step->after))
        change->fate = CHANGE_NONE;
    else if (hides && !(set->all && step->after.mode))
        change->fate = CHANGE_HIDDEN;
    else if (!change->is_selected)
        change->fate = CHANGE_OUTSIDE;
    else if (change->is_ignored && !change->is_wanted)
        change->fate = CHANGE_IGNORED;
    else
        change->fate = CHANGE_TAKEN;
    if (change->fate != CHANGE_TAKEN)
        return true;

    struct entry found = {0};
    if ((S_ISREG(step->after.mode) || S_ISLNK(step->after.mode)) &&
        !read_from_layer(set, step, NULL, NULL, &found))
        return fail_errno(err, "cannot read %s", change->name.ptr);
    step->after.digest = found.digest;
    if (entry_equal(&step->before, &step->after) || is_refreshed_index(set, step))
        change->fate = CHANGE_NONE;
    else if (!is_applicable(step->before.mode) || !is_applicable(step->after.mode))
        change->why = "a device, FIFO or socket";
    else if (step->path.len > PLAN_PATH_BYTES)
        change->why = "its path is too long";
    return true;
}

static bool is_folder(const struct step *step)
{
    return (!step->before.mode || S_ISDIR(step->before.mode)) &&
           (!step->after.mode || S_ISDIR(step->after.mode));
}

/* A folder that comes or goes with its files. */
static bool follows_files(const struct change *change)
{
    const struct step *step = &change->step;
    return change->has_children && is_folder(step) && !plan_keeps_folder(step);
}

/* Whether the first is the repository of the second, a linked worktree. */
static bool is_repository_of(const struct layer *repository, const struct layer *checkout)
{
    return repository->worktree.len && str_equal(git_path_parent(repository->at), checkout->at);
}

/* The path that git's modules are to judge it by, in this root's view; or the zeroed str. A linked
 * worktree's repository counts as the worktree's ".git". */
static bool path_for_git(const struct change_set *set, size_t root, struct change *change,
                         struct str *out, struct error *err)
{
    const struct layer *layer = set->roots[change->step.root].layer;
    struct str path = change->step.path;
    *out = (struct str){0};
    if (change->fate != CHANGE_TAKEN || follows_files(change))
        return true;
    if (!is_repository_of(layer, set->roots[root].layer)) {
        const bool is_covered =
            set->roots[root].view.link && sandbox_spec_lies_in(path, STR(".git"));
        *out = change->step.root == root && !is_covered ? path : *out;
        return true;
    }
    if (git_worktree_plain_path(layer->worktree, path, &path))
        return arena_printf(set->arena, out, err, ".git/%.*s", STR_ARG(path));
    change->why = "it belongs to another worktree";
    return true;
}

static bool sort_for_git(struct change_set *set, size_t index, struct error *err)
{
    const struct change_root *root = &set->roots[index];
    struct git_change *sorted = NULL;
    size_t *places = NULL, count = 0, place_count = 0; /* in the set */
    for (size_t i = 0; i < set->count; i++) {
        struct str path;
        if (!path_for_git(set, index, &set->changes[i], &path, err))
            return false;
        if (!path.ptr)
            continue;
        if (!ARENA_PUSH(set->arena, sorted, count, err) ||
            !ARENA_PUSH(set->arena, places, place_count, err))
            return false;
        sorted[count - 1] = (struct git_change){path, is_folder(&set->changes[i].step), GIT_FILE};
        places[count - 1] = i;
    }
    if (!git_sort_changes(root->git, sorted, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct change *change = &set->changes[places[i]];
        change->is_git_data = sorted[i].kind == GIT_DATA;
        if (sorted[i].kind == GIT_IGNORED && !set->all)
            change->fate = CHANGE_IGNORED;
        else if (git_is_inside(sorted[i].path) && !set->all && !set->with_workspace &&
                 !hide_check_index(root->globs, &root->hide, root->view, sorted[i].path, err))
            return false;
    }
    return true;
}

static bool read_layer(struct change_set *set, const struct session *session, struct layer *layer,
                       struct error *err)
{
    const size_t first = set->count;
    struct change_root *root = &set->roots[set->plan.root_count];
    set->plan.roots[set->plan.root_count++] =
        (struct plan_root){.host = layer->host, .at = layer->at, .fd = layer->real};
    *root = (struct change_root){layer, .hide = {layer->host, layer->at, HIDE_STAGED, .layer = -1}};
    root->view = (struct git_view){layer->tree, .real = layer->real};
    for (const struct layer *each = session->layers; each < session->layers + session->layer_count;
         each++)
        if (is_repository_of(each, layer)) {
            root->link = (struct git_link){each->tree, each->real, each->worktree};
            root->view.link = &root->link;
        }
    struct layer_bases bases;
    if (!tree_walk(layer->tree, visit, set, err) ||
        !layer_read_bases(layer, set->arena, &bases, err) ||
        !git_open(set->arena, root->view, &root->git, err) ||
        !layer_read_names(layer, LAYER_HIDE, set->arena, &root->globs, err) ||
        !layer_read_names(layer, LAYER_HIDDEN, set->arena, &root->hide.hidden, err))
        return false;
    for (const struct layer_base *base = bases.items; base < bases.items + bases.count; base++) {
        struct change *change = add_change(set, base->path, err);
        if (!change)
            return false;
        change->step.before.mode = base->mode;
        change->step.before.digest = base->sha256;
    }
    join(set, first);
    for (size_t i = first; i < set->count; i++)
        if (!decide(set, &set->changes[i], err))
            return false;
    return true;
}

/* Folders */

static bool stays(const struct change *change)
{
    return (change->fate != CHANGE_NONE && change->fate != CHANGE_TAKEN) || change->holds_staying;
}

/* A new folder comes if anything in it does, and an old one goes only if all in it does. */
static void settle_folder(struct change *change)
{
    struct step *step = &change->step;
    const bool is_new = S_ISDIR(step->after.mode) && !S_ISDIR(step->before.mode);
    const bool goes = S_ISDIR(step->before.mode) && !S_ISDIR(step->after.mode);
    if (is_new && change->holds_taken)
        change->fate = CHANGE_TAKEN;
    else if (change->fate == CHANGE_TAKEN && follows_files(change) && change->holds_staying)
        change->fate = CHANGE_OUTSIDE;
    else if (change->fate == CHANGE_TAKEN && goes && change->holds_omitted)
        change->fate = CHANGE_OMITTED;
    /* A new one that all may write is worth a line of its own. */
    step->is_unlisted =
        change->is_git_data || (follows_files(change) && !(is_new && (step->after.mode & S_IWOTH)));
}

static void settle_folders(struct change_set *set)
{
    for (struct change *change = set->changes; change < set->changes + set->count; change++)
        change->holds_taken = change->holds_staying = change->holds_omitted = false;
    for (size_t i = set->count; i-- > 0;) {
        struct change *change = &set->changes[i], *parent = parent_of(set, change);
        settle_folder(change);
        if (!parent)
            continue;
        parent->holds_taken |= change->fate == CHANGE_TAKEN || change->holds_taken;
        parent->holds_staying |= stays(change);
        parent->holds_omitted |= change->fate == CHANGE_OMITTED || change->holds_omitted;
        parent->holds_hidden |= change->holds_hidden;
    }
}

static struct digest find_findings(const struct change_set *set)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (const struct change *change = set->changes; change < set->changes + set->count; change++) {
        if (change->fate != CHANGE_TAKEN)
            continue;
        const struct step *step = &change->step;
        char modes[48];
        snprintf(modes, sizeof modes, "%o %o %d", step->before.mode, step->after.mode,
                 change->is_git_data);
        const struct digest line =
            DIGEST_OF_LINES(change->name, str_from(modes), str_from(step->before.digest.hex),
                            str_from(step->after.digest.hex), set->plan.roots[step->root].host);
        sha256_update(&hash, sizeof line.hex, (const uint8_t *)line.hex);
    }
    return digest_finish(hash);
}

static bool check_paths(const struct change_set *set, struct error *err)
{
    JSON_EACH (path, set->paths) {
        bool is_staged = false;
        for (size_t i = 0; i < set->plan.root_count; i++) {
            struct str top;
            if (!make_name(set, i, STR(""), &top, err))
                return false;
            is_staged |= change_name_lies_in(without_slash(path->text), top) ||
                         change_name_lies_in(without_slash(top), path->text);
        }
        if (!is_staged)
            return fail(err, ERR_INVALID, "%.200s is in no staged folder of this tool",
                        path->text.ptr);
    }
    return true;
}

bool change_set_read(struct change_set *set, struct session *session, struct error *err)
{
    const size_t most = session->layer_count;
    if (!(set->roots = ARENA_NEW(set->arena, struct change_root, most, err)) ||
        !(set->plan.roots = ARENA_NEW(set->arena, struct plan_root, most, err)))
        return false;
    for (struct layer *layer = session->layers; layer < session->layers + most; layer++)
        if ((!layer->is_workspace || set->all || set->with_workspace) &&
            !read_layer(set, session, layer, err))
            return false;
    for (size_t i = 0; i < set->plan.root_count; i++)
        if (!set->roots[i].layer->worktree.len && !sort_for_git(set, i, err))
            return false;
    settle_folders(set);
    set->findings = find_findings(set);
    return check_paths(set, err);
}

static int compare_names(const void *left, const void *right)
{
    return str_compare(*(const struct str *)left, *(const struct str *)right);
}

bool change_set_omit(struct change_set *set, const struct json *names, struct error *err)
{
    JSON_EACH (name, names) {
        bool matches = false;
        for (struct change *change = set->changes; change < set->changes + set->count; change++) {
            if ((change->fate != CHANGE_TAKEN && change->fate != CHANGE_OMITTED) ||
                change->is_git_data || !change_name_lies_in(change->name, name->text))
                continue;
            change->fate = CHANGE_OMITTED;
            matches = true;
        }
        if (!matches)
            return fail(err, ERR_INVALID, "%.200s is to be left out, but is not among the changes",
                        name->text.ptr);
    }
    for (struct change *change = set->changes; change < set->changes + set->count; change++)
        if (change->fate == CHANGE_TAKEN && change->why)
            change->fate = CHANGE_SKIPPED;
    settle_folders(set);
    return true;
}

/* The plan */

static bool note_conflict(void *context, size_t root, struct str path)
{
    struct change_set *set = context;
    const struct change *change = set->roots ? find_change(set, root, path) : NULL;
    const char *slash = memrchr(path.ptr, '/', path.len);
    if (set->roots && slash &&
        (change ? change->fate == CHANGE_HIDDEN : is_hidden(set, root, path))) {
        path.len = (size_t)(slash - path.ptr); /* a hidden file is not even named */
        struct change *folder = find_change(set, root, path);
        if (folder && !folder->step.after.mode && !folder->holds_hidden) {
            folder->holds_hidden = true;
            return true;
        }
    }
    struct error ignored;
    struct str *name = ARENA_PUSH(set->arena, set->conflicts, set->conflict_count, &ignored);
    errno = ENOMEM;
    return name && make_name(set, root, path, name, &ignored);
}

static bool find_conflicts(struct change_set *set, struct error *err)
{
    set->conflicts = NULL;
    set->conflict_count = 0;
    if (!plan_find_conflicts(&set->plan, note_conflict, set, err))
        return false;
    if (set->conflict_count)
        qsort(set->conflicts, set->conflict_count, sizeof *set->conflicts, compare_names);
    return true;
}

/* False if the real folder needs no step for it. */
static bool make_step(const struct change_set *set, const struct change *change, struct step *out)
{
    *out = change->step;
    const bool is_taken = change->fate == CHANGE_TAKEN;
    if (!is_taken && !change->holds_taken)
        return false;
    if (git_is_index(out->path))
        plan_accept_index(&set->plan, out, str_from(change->step.before.digest.hex));
    const bool goes = is_taken && (!S_ISDIR(out->after.mode) || out->before.mode);
    if (goes && (out->after.mode || !change->holds_hidden))
        return true;
    struct entry now;
    if (!entry_read(set->plan.roots[out->root].fd, out->path.ptr, NULL, NULL, &now) ||
        !S_ISDIR(now.mode))
        return is_taken;
    /* A folder that is there, and stays as it is. The writer may have to open it for a moment. */
    out->before = out->after = now;
    out->is_unlisted = true;
    return (now.mode & S_IRWXU) != S_IRWXU;
}

static size_t count_holders(const struct change_set *set)
{
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += set->changes[i].holds_hidden;
    return count;
}

bool change_set_plan(struct change_set *set, struct error *err)
{
    struct plan *plan = &set->plan;
    if (!(plan->steps = ARENA_NEW(set->arena, struct step, set->count + 1, err)))
        return false;
    /* Once more if a deleted folder turns out to hold a hidden file. */
    for (size_t holders = SIZE_MAX; holders != count_holders(set);) {
        settle_folders(set);
        holders = count_holders(set);
        plan->count = 0;
        for (size_t i = 0; i < set->count; i++)
            plan->count += make_step(set, &set->changes[i], &plan->steps[plan->count]);
        if (!find_conflicts(set, err))
            return false;
    }
    return true;
}

bool change_set_from_plan(struct change_set *set, struct plan plan, struct error *err)
{
    set->plan = plan;
    if (!(set->changes = ARENA_NEW(set->arena, struct change, plan.count, err)))
        return false;
    for (const struct step *step = plan.steps; step < plan.steps + plan.count; step++) {
        struct change *change = &set->changes[set->count++];
        *change = (struct change){.step = *step, .parent = CHANGE_NO_PARENT, .fate = CHANGE_TAKEN};
        change->has_children = plan_skip(&plan, set->count - 1) > set->count;
        if (!make_name(set, step->root, step->path, &change->name, err))
            return false;
    }
    set->findings = find_findings(set);
    return find_conflicts(set, err);
}

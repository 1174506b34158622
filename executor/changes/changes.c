#include "executor/changes/changes.h"

#include "common/io.h"
#include "common/log.h"
#include "common/text.h"
#include "executor/changes/apply_store.h"
#include "executor/changes/listing.h"
#include "executor/changes/writer.h"
#include "executor/schema_check.h"
#include "executor/staging/git_index.h"
#include "executor/staging/merge.h"
#include "executor/staging/worktree_mounts.h"
#include "executor/system/await.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define SALT_FILE "salt"
#define STALE "the session's changes are not those that were judged"
enum { MOST_PATHS = 1000, NAMED_CONFLICTS = 10, UNDO_MS = 60000, UNDO_OUTPUT = 64 * 1024 };

struct job {
    const struct changes_context *context;
    const struct runner_task *task;
    const struct json *run;
    struct sandbox_spec spec;
    struct session *session;
    struct change_set set;
    struct report report;
    struct str text; /* for standard output */
    bool is_stale;
};

/* What has been applied leaves its layer. The paths wait there in a file, with a NUL after each,
 * whose name says whether the plan was committed (writer.h). */

static bool note_applying(struct job *job, size_t root, struct error *err)
{
    const struct change_set *set = &job->set;
    const struct layer *layer = set->roots[root].layer;
    CLEANUP(buf_release) struct buf paths = buf_with_limit(256 * MIB);
    for (const struct change *change = set->changes; change < set->changes + set->count; change++) {
        if (change->step.root != root ||
            (change->fate != CHANGE_TAKEN && change->fate != CHANGE_NONE))
            continue;
        buf_add(&paths, change->step.path);
        /* No entry has this name, so the folder goes only if nothing stays in it. */
        buf_add_text(&paths, S_ISDIR(change->step.after.mode) ? "/." : "");
        buf_add_byte(&paths, '\0');
    }
    char folder[PATH_MAX];
    struct str text;
    if (!realpath(path_fd_path(layer->folder).text, folder))
        return fail_errno(err, "cannot find the session's folder");
    return arena_copy(set->arena, str_from(folder), &set->plan.roots[root].layer, err) &&
           buf_finish(&paths, &text, err) &&
           layer_write_file(layer->folder, WRITER_APPLYING, text, err);
}

/* No writer may be at work for this layer. */
static bool drop_applied(struct session *session, struct layer *layer, struct error *err)
{
    if (unlinkat(layer->folder, WRITER_APPLYING, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot write the session's layer");
    if (faccessat(layer->folder, WRITER_APPLIED, F_OK, 0) < 0 && errno == ENOENT)
        return true;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(CHANGE_SET_ARENA_BYTES);
    struct str_list paths;
    return layer_read_names(layer, WRITER_APPLIED, &arena, &paths, err) &&
           session_drop(session, layer, paths, DROP_APPLIED, err) &&
           ((unlinkat(layer->folder, WRITER_APPLIED, 0) == 0 && fsync(layer->folder) == 0) ||
            fail_errno(err, "cannot write the session's layer"));
}

static bool take_store(const struct config *config, const struct session *session, int64_t wait_ms,
                       int stop_fd, struct apply_store *out, struct error *err)
{
    if (!apply_store_take(config, wait_ms, stop_fd, out, err))
        return false;
    for (size_t i = 0; i < session->layer_count; i++)
        if (!apply_store_settle(out, session->layers[i].host, err))
            return false;
    return true;
}

bool changes_recover(const struct config *config, struct session *session,
                     const struct sandbox_spec *spec, int stop_fd, struct error *err)
{
    if (!session || session->layer_count == spec->has_workspace)
        return true;
    CLEANUP(apply_store_release) struct apply_store store = APPLY_STORE_NONE;
    if (apply_store_is_unsettled(config) &&
        !take_store(config, session, spec->time_ms, stop_fd, &store, err))
        return false;
    for (size_t i = 0; i < session->layer_count; i++)
        if (!drop_applied(session, &session->layers[i], err))
            return false;
    return merge_durable(session, err);
}

static bool is_list_of_names(const struct json *list, size_t most)
{
    JSON_EACH (item, list)
        if (!json_is(item, JSON_STRING) || !str_starts(item->text, STR("/")))
            return false;
    return !list || (json_is(list, JSON_ARRAY) && list->count <= most);
}

static bool check_binding(const struct json *bound, struct error *err)
{
    return schema_check_keys(bound, "the job's changes", "findings all omit", err) &&
           ((json_get_string(bound, "findings").len &&
             is_list_of_names(json_get(bound, "omit"), LISTING_MAX_FILES)) ||
            fail(err, ERR_INVALID, "the job's changes need `findings`, and paths in `omit`"));
}

static bool holds(const struct change_set *set, const struct json *bound)
{
    return str_is(json_get_string(bound, "findings"), set->findings.hex);
}

bool changes_check_bound(struct session *session, const struct json *run, const struct json *bound,
                         bool *is_stale, struct error *err)
{
    if (!bound)
        return true;
    if (!session)
        return fail(err, ERR_INVALID, "it is bound to changes, but sees no layer");
    CLEANUP(arena_release) struct arena arena = arena_with_limit(CHANGE_SET_ARENA_BYTES);
    struct change_set set = {.arena = &arena,
                             .paths = changes_takes(run) ? json_get(run, "paths") : NULL,
                             .all = json_get_bool(bound, "all")};
    if (!check_binding(bound, err) || !change_set_read(&set, session, err))
        return false;
    if (json_first(json_get(bound, "omit")))
        return fail(err, ERR_INVALID, "only an apply can leave files out");
    *is_stale = !holds(&set, bound);
    return !*is_stale || fail(err, ERR_RETRY, STALE);
}

/* It keeps a digest that is shown from confirming a guess at what was masked. */
static bool read_salt(const struct job *job, struct str *out, struct error *err)
{
    struct str file;
    return arena_printf(job->set.arena, &file, err, "%s/" SALT_FILE,
                        path_fd_path(job->session->folder).text) &&
           (access(file.ptr, F_OK) == 0 ||
            io_write_file(file.ptr, str_from(digest_random().hex), 0600, IO_REPLACE, err)) &&
           io_read_file(job->set.arena, file.ptr, KIB, out, err);
}

static bool describe(struct job *job, struct listing_options options, struct error *err)
{
    return (!job->session || read_salt(job, &options.salt, err)) &&
           listing_make(&job->set, &options, &job->report, &job->text, err);
}

static bool read_and_plan(struct job *job, const struct json *omit, struct error *err)
{
    struct change_set *set = &job->set;
    if (!change_set_read(set, job->session, err))
        return false;
    listing_skip_masked_names(set, job->report.filter);
    if (job->task->changes && !holds(set, job->task->changes))
        omit = NULL; /* it is stale, and they may not be there */
    return change_set_omit(set, omit, err) && (set->all || change_set_plan(set, err));
}

static bool run_list(struct job *job, struct error *err)
{
    job->set.all = json_get_bool(job->run, "all");
    if (!read_and_plan(job, NULL, err) ||
        !describe(job, (struct listing_options){LISTING_DIFFS_IN_JSON, .verb = "Staged"}, err))
        return false;
    job->report.findings = str_from(job->set.findings.hex);
    return true;
}

static bool run_show(struct job *job, struct error *err)
{
    job->set.with_workspace = true;
    return read_and_plan(job, NULL, err) &&
           describe(job, (struct listing_options){LISTING_DIFFS_IN_TEXT, true, .verb = "Staged"},
                    err);
}

static bool discard_from(struct job *job, size_t root, struct error *err)
{
    const struct change_set *set = &job->set;
    struct layer *layer = set->roots[root].layer;
    struct str *paths = ARENA_NEW(set->arena, struct str, set->count + 1, err);
    size_t count = 0;
    if (!paths)
        return false;
    for (const struct change *change = set->changes; change < set->changes + set->count; change++)
        if (change->step.root == root && change->is_selected &&
            (change->parent == CHANGE_NO_PARENT || !set->changes[change->parent].is_selected))
            paths[count++] = change->step.path;
    if (!set->paths)
        paths[count++] = STR("");
    return !count ||
           session_drop(job->session, layer, (struct str_list){paths, count}, DROP_DISCARDED, err);
}

static bool run_discard(struct job *job, struct error *err)
{
    job->set.with_workspace = true;
    if (!change_set_read(&job->set, job->session, err) ||
        !describe(job, (struct listing_options){LISTING_NO_DIFFS, true, .verb = "Discarded"}, err))
        return false;
    for (size_t i = 0; i < job->set.plan.root_count; i++)
        if (!discard_from(job, i, err))
            return false;
    return true;
}

static bool fail_conflicts(const struct change_set *set, const char *what, const char *advice,
                           struct error *err)
{
    CLEANUP(buf_release) struct buf names = buf_with_limit(MIB);
    size_t count = 0;
    for (; count < MIN(set->conflict_count, NAMED_CONFLICTS); count++) {
        if (names.len + set->conflicts[count].len > sizeof err->text / 2)
            break;
        buf_printf(&names, "%s%s", count ? ", " : "", set->conflicts[count].ptr);
    }
    if (count < set->conflict_count)
        buf_printf(&names, "%s%zu in `conflicts`", count ? " and more: " : "", set->conflict_count);
    return fail(err, ERR_INVALID, "nothing was %s: %.*s%s", what, (int)names.len, names.ptr,
                advice);
}

static bool note_indexes(const struct change_set *set, struct error *err)
{
    for (struct step *step = set->plan.steps; step < set->plan.steps + set->plan.count; step++) {
        const struct git_view view = {set->roots[step->root].layer->tree, .real = -1};
        if (step->is_unlisted && git_is_index(step->path) &&
            !arena_copy(set->arena, str_from(git_index_digest(view, step->path).hex),
                        &step->tracked, err))
            return false;
    }
    return true;
}

static bool write_changes(struct job *job, const struct apply_store *store, struct error *err)
{
    struct change_set *set = &job->set;
    const struct str id = job->task->id.len ? job->task->id : job->task->request_id;
    for (size_t i = 0; i < set->plan.root_count; i++)
        if (!note_applying(job, i, err))
            return false;
    if (!note_indexes(set, err))
        return false;
    if (await_readable(job->task->stop_fd, 0))
        return fail(err, ERR_RETRY, "it was stopped, so nothing was applied");
    if (set->plan.count && !apply_store_apply(store, set->plan, id, change_set_content, set, err))
        return false;
    struct error why = {0};
    for (size_t i = 0; i < set->plan.root_count; i++) {
        struct layer *layer = set->roots[i].layer;
        if (!set->plan.count) /* only folders that are there already */
            renameat(layer->folder, WRITER_APPLYING, layer->folder, WRITER_APPLIED);
        /* If this fails, the session's next job tries again. */
        if (faccessat(layer->folder, WRITER_APPLIED, F_OK, 0) == 0 &&
            !drop_applied(job->session, layer, &why))
            log_warning("applied changes are still in their layer: %s", why.text);
    }
    return true;
}

static bool run_apply(struct job *job, struct error *err)
{
    const struct json *bound = job->task->changes;
    CLEANUP(apply_store_release) struct apply_store store = APPLY_STORE_NONE;
    if (!take_store(job->context->paths->config, job->session, job->spec.time_ms,
                    job->task->stop_fd, &store, err) ||
        !read_and_plan(job, json_get(bound, "omit"), err))
        return false;
    if (!job->set.conflict_count && !holds(&job->set, bound)) {
        job->is_stale = true;
        return fail(err, ERR_RETRY, STALE);
    }
    const char *verb = job->set.conflict_count ? "Not applied" : "Applied";
    if (!describe(job, (struct listing_options){LISTING_NO_DIFFS, .verb = verb}, err))
        return false;
    if (job->set.conflict_count)
        return fail_conflicts(&job->set, "applied, since the real folder has changed",
                              ". Discard the session's changes there, and make them again", err);
    if (write_changes(job, &store, err))
        return true;
    job->report.changes = job->text = (struct str){0};
    return false;
}

static bool run_undo(struct job *job, struct error *err)
{
    const struct host_paths *paths = job->context->paths;
    struct arena *arena = job->set.arena;
    CLEANUP(apply_store_release) struct apply_store store = APPLY_STORE_NONE;
    struct plan plan;
    if (!apply_store_take(paths->config, job->spec.time_ms, job->task->stop_fd, &store, err) ||
        !apply_store_find(&store, json_get_string(job->run, "of"), arena, &plan, err))
        return fail_context(err, "the request cannot be undone");
    for (size_t i = 0; i < plan.root_count; i++) {
        struct str host = plan.roots[i].host;
        if (!host_paths_admit(paths, &host, HOST_MOUNT_WRITABLE, arena, err) ||
            !apply_store_settle(&store, host, err))
            return fail_context(err, "the request cannot be undone");
    }
    if (!plan_open_roots(arena, &plan, err))
        return false;
    for (struct step *step = plan.steps; step < plan.steps + plan.count; step++)
        plan_accept_index(&plan, step, step->tracked);
    if (!change_set_from_plan(&job->set, plan, err))
        return false;
    const char *verb = job->set.conflict_count ? "Not undone" : "Undone";
    if (!describe(job, (struct listing_options){LISTING_NO_DIFFS, true, verb, plan.token}, err))
        return false;
    if (job->set.conflict_count)
        return fail_conflicts(&job->set, "undone, since these have changed again", "", err);
    if (apply_store_undo(&store, &plan, err))
        return true;
    job->report.changes = job->text = (struct str){0};
    return false;
}

static const struct action {
    const char *name, *keys;
    bool (*run)(struct job *job, struct error *err);
} actions[] = {
    {"list", "kind action paths all", run_list},   {"show", "kind action paths", run_show},
    {"discard", "kind action paths", run_discard}, {"apply", "kind action paths", run_apply},
    {"undo", "kind action of", run_undo},
};

bool changes_takes(const struct json *run)
{
    return str_is(json_get_string(run, "kind"), "changes");
}

static bool find_action(const struct json *run, const struct action **out, struct error *err)
{
    for (*out = actions; *out < actions + ARRAY_LEN(actions); ++*out)
        if (str_is(json_get_string(run, "action"), (*out)->name))
            return schema_check_keys(run, "run", (*out)->keys, err) &&
                   schema_check_type(run, "run", "all", JSON_BOOL, err) &&
                   (is_list_of_names(json_get(run, "paths"), MOST_PATHS) ||
                    fail(err, ERR_INVALID, "run.paths must list at most %d absolute paths",
                         MOST_PATHS));
    return fail(err, ERR_INVALID, "run.action must be show, apply, discard, list or undo");
}

/* An undo needs no session, and of a sandbox only the limits that it may have. */
static bool prepare_undo(struct job *job, struct error *err)
{
    const struct json *sandbox = json_get(job->task->action, "sandbox");
    struct sandbox_spec *spec = &job->spec;
    if (!json_get_int(sandbox, "time_ms", &spec->time_ms) || spec->time_ms < 1 ||
        spec->time_ms > INT32_MAX)
        spec->time_ms = UNDO_MS;
    if (!json_get_int(sandbox, "output", &spec->output) || spec->output < 1)
        spec->output = UNDO_OUTPUT;
    return json_get_string(job->run, "of").len ||
           fail(err, ERR_INVALID, "an undo needs run.of, the id of a request");
}

static bool prepare(struct job *job, const struct action *action, struct error *err)
{
    const struct runner_task *task = job->task;
    const struct host_paths *paths = job->context->paths;
    struct sandbox_spec *spec = &job->spec;
    if (!sandbox_spec_parse(json_get(task->action, "sandbox"), spec, err))
        return false;
    if (!sandbox_spec_count_staged(spec) && (action->run == run_apply || !spec->has_workspace))
        return fail(err, ERR_INVALID,
                    "the tool has no staged folder; give one of its mounts `write: staged`");
    if (action->run == run_apply && !task->changes)
        return fail(err, ERR_INVALID, "an apply must be bound to the changes that were judged");
    return (!task->changes || check_binding(task->changes, err)) &&
           host_paths_admit_mounts(paths, spec, job->set.arena, err) &&
           worktree_mounts_add(paths, spec, job->set.arena, err) &&
           session_take(job->context->store, task->action, spec, task->stop_fd, &job->session, err);
}

static void job_release(struct job *job)
{
    session_releasep(&job->session);
}

static bool carry_out(struct job *job, const struct action *action, struct error *err)
{
    const struct runner_task *task = job->task;
    const struct config *config = job->context->paths->config;
    /* An apply compares its own paths, and after its conflicts. */
    const struct json *bound = action->run == run_apply ? NULL : task->changes;
    /* Also the way out, if they cannot be merged. */
    const bool drops_all = action->run == run_discard && !job->set.paths && !bound;
    return (!drops_all || merge_abandon_durable(job->session, err)) &&
           changes_recover(config, job->session, &job->spec, task->stop_fd, err) &&
           changes_check_bound(job->session, job->run, bound, &job->is_stale, err) &&
           action->run(job, err);
}

bool changes_run(const struct changes_context *context, const struct runner_task *task,
                 struct buf *out, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(CHANGE_SET_ARENA_BYTES);
    const struct json *run = json_get(task->action, "run");
    CLEANUP(job_release)
    struct job job = {context, task, run, .set = {&arena, .paths = json_get(run, "paths")}};
    job.report = (struct report){.spec = &job.spec, .filter = context->filter};
    const struct action *action = NULL;
    if (!find_action(run, &action, err) ||
        !(action->run == run_undo ? prepare_undo(&job, err) : prepare(&job, action, err)) ||
        !report_open_streams(&job.report, task->keeper, &arena, err))
        return false;

    struct error why = {0};
    char sentence[sizeof why.text + 2];
    if (!carry_out(&job, action, &why)) {
        job.report.exit_code = 1;
        job.report.failure = text_sentence(str_from(why.text), ".", sentence);
    }
    capture_add(&job.report.streams[0], job.text);
    if (job.is_stale)
        report_stale(&why, out);
    else
        report_write(&job.report, out);
    return true;
}

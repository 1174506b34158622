#include "executor/runner.h"

#include "common/config.h"
#include "common/outbound_proxy.h"
#include "executor/changes/apply_store.h"
#include "executor/changes/changes.h"
#include "executor/database/sql_job.h"
#include "executor/egress/proxy.h"
#include "executor/file_tool/file_job.h"
#include "executor/files/files.h"
#include "executor/filter/filter.h"
#include "executor/host/levels.h"
#include "executor/image/images.h"
#include "executor/job_start.h"
#include "executor/mcp/mcp.h"
#include "executor/remote/remote.h"
#include "executor/report/supervise.h"
#include "executor/staging/worktree_mounts.h"
#include "executor/system/await.h"
#include "executor/tools/file_ipc.h"
#include "executor/tools/tool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define JOB_ARENA_BYTES (64 * MIB)

struct runner {
    const struct config *config;
    struct workspace_store *store;
    struct images *images;
    struct levels *levels;
    struct mcp *mcp;
};

static start_fn start_job;

/* From the secrets, `executor.mask` and the `mask` of the action, which may be NULL. */
static bool make_filter(struct arena *arena, const struct config *config, struct str_list secrets,
                        const struct json *action, struct filter **out, struct error *err)
{
    const struct str_list ours = config_list(config, "executor.mask");
    const struct json *mask = json_get(action, "mask");
    if (mask && !json_is(mask, JSON_ARRAY))
        return fail(err, ERR_INVALID, "an action's mask must be a list of patterns");
    struct str *patterns = ARENA_NEW(arena, struct str, ours.count + (mask ? mask->count : 0), err);
    if (!patterns)
        return false;
    size_t count = 0;
    for (; count < ours.count; count++)
        patterns[count] = ours.items[count];
    JSON_EACH (item, mask) {
        if (!json_is(item, JSON_STRING))
            return fail(err, ERR_INVALID, "an action's mask must be a list of patterns");
        patterns[count++] = item->text;
    }
    return filter_new(arena, secrets, (struct str_list){patterns, count}, out, err) ||
           (!mask && fail_context(err, "executor.mask"));
}

/* Without every secret there is no filter, and without a filter no job. */
static bool prepare(const struct config *config, const struct json *action, struct arena *arena,
                    const struct secrets **secrets, struct filter **filter, struct error *err)
{
    return secrets_load(arena, config, secrets, err) &&
           make_filter(arena, config, secrets_values(*secrets), action, filter, err);
}

static bool build(const struct config *config, struct sandbox_options options, struct runner **out,
                  struct error *err)
{
    *out = NULL;
    CLEANUP(runner_freep) struct runner *runner = calloc(1, sizeof *runner);
    if (!runner)
        return fail(err, ERR_RETRY, "no memory for a runner");
    CLEANUP(arena_release) struct arena arena = arena_with_limit(JOB_ARENA_BYTES);
    const struct secrets *secrets = NULL;
    struct filter *filter = NULL;
    if (!outbound_proxy_start(config, err) ||
        !prepare(config, NULL, &arena, &secrets, &filter, err)) /* to fail now, not at each job */
        return false;
    runner->config = config;

    if (!sandbox_parse_missing(config_list(config, "executor.accept_missing"),
                               &options.accept_missing, err))
        return false;
    if (config_flag(config, "executor.trust_rules") && geteuid() != 0)
        options.accept_missing |= LAYER_CGROUPS;
    if (options.findings)
        options.findings->accepted = options.accept_missing;
    options.config = config;
    options.disk_bounds = (struct disk_bounds){config_number(config, "executor.mount_quota"),
                                               config_number(config, "executor.disk_reserve")};
    if (!levels_new(&options, &runner->levels, err)) {
        if (options.findings && err->kind != ERR_INVALID)
            sandbox_note(options.findings, LAYER_NAMESPACES, err);
        return false;
    }
    if (!workspace_store_new(config, &runner->store, err) || !images_new(&runner->images, err))
        return false;
    const struct host_paths paths = {config, secrets, workspace_store_path(runner->store)};
    if (!host_paths_check_system(&paths, err) ||
        !mcp_new((struct mcp_context){config, runner, start_job}, &runner->mcp, err))
        return false;
    if (!options.findings)
        apply_store_tidy(config);
    *out = TAKE(runner);
    return true;
}

bool runner_new(const struct config *config, size_t slots, struct runner **out, struct error *err)
{
    return build(config, (struct sandbox_options){.spares = slots}, out, err);
}

bool runner_new_for_doctor(const struct config *config, struct sandbox_findings *findings,
                           struct runner **out, struct error *err)
{
    return build(config, (struct sandbox_options){.spares = 1, .findings = findings}, out, err);
}

void runner_free(struct runner *runner)
{
    if (runner) {
        mcp_free(runner->mcp);
        levels_free(runner->levels);
        workspace_store_free(runner->store);
        images_free(runner->images);
    }
    free(runner);
}

struct levels *runner_levels(const struct runner *runner)
{
    return runner->levels;
}

bool runner_workspaces(const struct runner *runner, const struct json *action, struct digest *id,
                       struct error *err)
{
    *id = (struct digest){0};
    const struct json *sandbox = json_get(action, "sandbox");
    return (!json_get(sandbox, "workspace") && !json_get(sandbox, "layer")) ||
           workspace_store_id(runner->store, id, err);
}

static bool start_job(const struct runner *runner, const struct start_args *args,
                      struct arena *arena, struct running_job *out, struct error *err)
{
    const struct json *asked = json_get(args->action, "sandbox");
    struct sandbox_spec *spec = &out->spec;
    struct sandbox_job job = {.spec = spec, .run = args->run, .input = args->input};
    const struct host_paths paths = {runner->config, args->secrets,
                                     workspace_store_path(runner->store)};
    struct str *module = &spec->pinned.module_file;
    const struct tool *tool = NULL;
    struct sandbox_pool *pool = NULL;
    if (!tool_find(job.run, &tool, err) || !tool->check(job.run, spec, err) ||
        !levels_pool(runner->levels, spec->isolation, &pool, err) ||
        !host_paths_admit_mounts(&paths, spec, arena, err) ||
        !worktree_mounts_add(&paths, spec, arena, err) ||
        (module->len && !host_paths_admit(&paths, module, HOST_READ, arena, err)))
        return false;
    CLEANUP(buf_wipe) struct buf secret_env = buf_with_limit(MIB);
    if (!secrets_for_job(args->secrets, json_get(asked, "secrets"), &secret_env, &job.secret_env,
                         err) ||
        !images_provide(runner->images, spec, &paths, arena, err))
        return false;
    if (await_readable(args->stop_fd, 0))
        return fail(err, ERR_RETRY, "it was stopped first");

    const struct files_context context = {runner->store, &paths, changes_recover};
    if (!files_prepare(&context, args->action, args->stop_fd, spec, &out->files, &job, err) ||
        !changes_check_bound(out->files.session, job.run, args->changes, &out->is_stale, err) ||
        !proxy_new(arena, json_get(asked, "network"), args->secrets, &out->proxy, err))
        return false;
    job.egress = proxy_egress(out->proxy);
    if (!pool->level->start(pool, &job, &out->sandbox, err))
        return false;
    proxy_start(out->proxy, out->sandbox->listeners);
    return true;
}

static void release_files(struct running_job *job)
{
    files_release(&job->files);
}

static bool run_job(const struct runner *runner, const struct runner_task *task,
                    const struct secrets *secrets, struct filter *filter, struct buf *out,
                    struct error *err)
{
    struct report report = {.filter = filter, .wants_findings = task->wants_findings};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(JOB_ARENA_BYTES);
    CLEANUP(arena_release) struct arena content = arena_with_limit(FILE_JOB_ARENA_BYTES);
    CLEANUP(release_files) struct running_job job = {.files = FILES_NONE};
    struct start_args args = {.action = task->action,
                              .run = json_get(task->action, "run"),
                              .secrets = secrets,
                              .stop_fd = task->stop_fd,
                              .changes = task->changes};
    report.spec = &job.spec;
    report.tail = task->tail;
    int ends[2] = {-1, -1};
    if (file_ipc_is_needed(args.run) && pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make the job's input");
    CLEANUP(closep) const int theirs = ends[0];
    CLEANUP(closep) const int input = ends[1];
    args.input = input < 0 ? task->input : &theirs;
    const struct tool *tool = NULL;
    if (!tool_find(args.run, &tool, err) ||
        !sandbox_spec_parse(json_get(task->action, "sandbox"), &job.spec, err) ||
        !report_open_streams(&report, task->keeper, &arena, err))
        return false;
    if (!start_job(runner, &args, &arena, &job, err)) {
        if (job.is_stale)
            report_stale(err, out);
        return job.is_stale;
    }
    report.stderr_is_reason = !tool->starts_programs;
    if (input >= 0)
        file_job_supervise(&content, args.run, job.sandbox, input, task->stop_fd, &report);
    else if (task->live)
        supervise_job_live(job.sandbox, task->stop_fd, tool == &tool_terminal, &report);
    else
        supervise_job(job.sandbox, task->stop_fd, &report);
    report.refusals = proxy_stop(job.proxy);
    proxy_take_connections(job.proxy, &report.connections);
    files_collect(&job.files, job.sandbox, &report);
    job.sandbox->level->destroy(job.sandbox);
    report_write(&report, out);
    return true;
}

static bool run_by_kind(const struct runner *runner, const struct runner_task *task,
                        const struct secrets *secrets, struct filter *filter, struct buf *out,
                        struct error *err)
{
    const struct json *run = json_get(task->action, "run");
    const struct remote_tool *remote = remote_find(run);
    const struct host_paths paths = {runner->config, secrets, workspace_store_path(runner->store)};
    if (changes_takes(run))
        return changes_run(&(struct changes_context){runner->store, &paths, filter}, task, out,
                           err);
    if (sql_job_takes(run))
        return sql_job_run(task, secrets, filter, out, err);
    if (task->changes && (remote || mcp_takes(run)))
        return fail(err, ERR_INVALID, "it is bound to changes, but sees no layer");
    if (mcp_takes(run))
        return mcp_run(runner->mcp, task, secrets, filter, out, err);
    return remote ? remote_run(remote, task, secrets, filter, out, err)
                  : run_job(runner, task, secrets, filter, out, err);
}

void runner_run(struct runner *runner, const struct runner_task *task, struct buf *report)
{
    struct error why = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(JOB_ARENA_BYTES);
    const struct secrets *secrets = NULL;
    struct filter *filter = NULL;
    if (!prepare(runner->config, task->action, &arena, &secrets, &filter, &why) ||
        !run_by_kind(runner, task, secrets, filter, report, &why))
        report_refusal(&why, filter, report);
}

#include "executor/files/files.h"

#include "common/clock.h"
#include "common/text.h"
#include "executor/archive/archive.h"
#include "executor/files/outputs.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { NAME_BYTES = 255, ID_BYTES = 64 };
#define LONGEST_EXPIRY_MS (3660 * DAY_MS)

static bool is_file_name(struct str name)
{
    char path[NAME_BYTES + 2] = "";
    snprintf(path, sizeof path, "/%.*s", STR_ARG(name));
    return name.len <= NAME_BYTES && !str_has(name, '\0') &&
           sandbox_spec_is_plain_path(str_from(path));
}

static bool check_outputs(const struct json *outputs, struct error *err)
{
    if (outputs && (outputs->type != JSON_ARRAY || outputs->count > OUTPUTS_MAX))
        return fail(err, ERR_INVALID, "sandbox.outputs must list %d names at most", OUTPUTS_MAX);
    JSON_EACH (name, outputs) {
        if (name->type != JSON_STRING || !is_file_name(name->text))
            return fail(err, ERR_INVALID, "an output's name must be a plain path inside /work");
        for (const struct json *later = name->next; later; later = later->next)
            if (str_equal(later->text, name->text))
                return fail(err, ERR_INVALID, "the output %s is named twice", name->text.ptr);
    }
    return true;
}

static bool check_mounts(const struct sandbox_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (sandbox_spec_is_in_work(spec->mounts[i].at))
            return fail(err, ERR_INVALID,
                        "a job with inputs, outputs or a workspace can have no mount in /work");
    return true;
}

static bool pack_input(const struct files_context *context, const struct json *input,
                       struct archive *archive, struct error *err)
{
    const struct str name = json_get_string(input, "name"), text = json_get_string(input, "text");
    struct str host = json_get_string(input, "host");
    if (!is_file_name(name) || input->count != 2 ||
        !(text.ptr || (str_starts(host, STR("/")) && !str_has(host, '\0'))))
        return fail(err, ERR_INVALID,
                    "an input needs a `name` inside /work, and `text` or an absolute `host`");
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    if (text.ptr ? archive_add_text(archive, name, text, err)
                 : host_paths_admit(context->paths, &host, HOST_COPY, &arena, err) &&
                       archive_add_host(archive, name, host.ptr, err))
        return true;
    return fail_context(err, "the input %s", name.ptr);
}

/* Unpacking counts towards the job's memory, and would be killed with no word of why. */
static bool fail_memory(struct error *err)
{
    return fail(err, ERR_INVALID, "its files are more than the limit `memory` allows");
}

static bool pack_inputs(const struct files_context *context, const struct json *inputs,
                        const struct sandbox_spec *spec, int *fd, struct error *err)
{
    if (inputs->type != JSON_ARRAY)
        return fail(err, ERR_INVALID, "sandbox.inputs must be a list");
    *fd = memfd_create("inputs", MFD_CLOEXEC);
    if (*fd < 0)
        return fail_errno(err, "cannot pack the inputs");
    struct archive archive;
    if (!archive_begin(*fd, MIN(spec->disk, spec->memory), &archive, err))
        return false;
    JSON_EACH (input, inputs)
        if (!pack_input(context, input, &archive, err))
            return archive.full && spec->memory < spec->disk ? fail_memory(err) : false;
    return archive_finish(&archive, err);
}

static bool read_request(const struct json *action, const struct json *workspace,
                         struct workspace_request *request, struct error *err)
{
    request->agent = json_get_string(action, "agent");
    request->session = json_get_string(action, "session");
    if (!str_is_name(request->agent, "_-", ID_BYTES) ||
        !str_is_name(request->session, "_-", ID_BYTES))
        return fail(err, ERR_INVALID, "a workspace needs the action's agent and session");
    return (json_get_int(workspace, "expires_ms", &request->expires_ms) && workspace->count == 1 &&
            request->expires_ms > 0 && request->expires_ms <= LONGEST_EXPIRY_MS) ||
           fail(err, ERR_INVALID, "sandbox.workspace must have expires_ms, and nothing else");
}

static bool hand_over(const struct files *files, struct sandbox_job *job, struct error *err)
{
    const int archives[SANDBOX_MAX_ARCHIVES] = {files->workspace.stored, files->inputs};
    int64_t size = 0;
    for (size_t i = 0; i < ARRAY_LEN(archives); i++) {
        struct stat status;
        if (archives[i] < 0)
            continue;
        if (fstat(archives[i], &status) < 0)
            return fail_errno(err, "cannot size the job's files");
        size += status.st_size;
        job->archives[job->archive_count++] = archives[i];
    }
    return size < job->spec->memory || fail_memory(err);
}

bool files_prepare(const struct files_context *context, const struct json *action, int stop_fd,
                   struct files *files, struct sandbox_job *job, struct error *err)
{
    const struct json *sandbox = json_get(action, "sandbox");
    const struct json *inputs = json_get(sandbox, "inputs"),
                      *outputs = json_get(sandbox, "outputs");
    const struct json *workspace = json_get(sandbox, "workspace");
    struct workspace_request request = {.wait_ms = job->spec->time_ms, .stop_fd = stop_fd};
    if (!inputs && !outputs && !workspace)
        return true;
    files->outputs = outputs;
    return check_mounts(job->spec, err) && check_outputs(outputs, err) &&
           (!inputs || pack_inputs(context, inputs, job->spec, &files->inputs, err)) &&
           (!workspace || (read_request(action, workspace, &request, err) &&
                           workspace_take(context->store, &request, &files->workspace, err))) &&
           hand_over(files, job, err);
}

static void keep_workspace(struct files *files, int work, struct report *report)
{
    const bool cut_short = report->limit != LIMIT_NONE || report->stopped;
    struct error why = {0};
    bool full = false;
    if (!cut_short && workspace_save(&files->workspace, work, report->spec->disk, &full, &why))
        return;
    if (full)
        report->limit = LIMIT_DISK;
    CLEANUP(buf_release) struct buf cause = buf_with_limit(MIB); /* it may name a job's file */
    if (!full)
        filter_text(report->filter, str_from(why.text), &cause);
    snprintf(report->unsaved, sizeof report->unsaved,
             " Its changes to the workspace were not kept%s%.*s.", cause.len ? ": " : "",
             STR_ARG(text_prefix((struct str){cause.ptr, cause.len}, 200)));
}

void files_collect(struct files *files, int work, struct report *report)
{
    /* First, since reading an output may change its mode. */
    if (files->workspace.store)
        keep_workspace(files, work, report);
    if (!files->outputs)
        return;
    struct error ignored;
    files->collected = buf_with_limit(OUTPUTS_JSON_BYTES);
    report->files_altered =
        outputs_collect(work, files->outputs, report->filter, &files->collected);
    if (!buf_finish(&files->collected, &report->files, &ignored))
        report->files = (struct str){0};
}

void files_release(struct files *files)
{
    buf_release(&files->collected);
    workspace_release(&files->workspace);
    closep(&files->inputs);
}

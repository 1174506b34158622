#include "executor/files/files.h"

#include "common/log.h"
#include "common/text.h"
#include "executor/archive/archive.h"
#include "executor/files/outputs.h"
#include "executor/staging/hide_job.h"
#include "executor/staging/merge.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { NAME_BYTES = 255 };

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

/* The inputs that are copied from the host, in their order. */
struct copies {
    struct hide_mount *items;
    size_t count;
};

static bool admit_input(const struct files_context *context, const struct json *input,
                        struct copies *copies, struct arena *arena, struct error *err)
{
    const struct str name = json_get_string(input, "name"), text = json_get_string(input, "text");
    const struct str host = json_get_string(input, "host");
    if (!is_file_name(name) || input->count != 2 ||
        !(text.ptr || (str_starts(host, STR("/")) && !str_has(host, '\0'))))
        return fail(err, ERR_INVALID,
                    "an input needs a `name` inside /work, and `text` or an absolute `host`");
    if (text.ptr)
        return true;
    struct hide_mount *copy = ARENA_PUSH(arena, copies->items, copies->count, err);
    if (!copy || !arena_printf(arena, &copy->at, err, SANDBOX_WORK "/%s", name.ptr))
        return false;
    copy->host = host;
    return host_paths_admit(context->paths, &copy->host, HOST_COPY, arena, err) ||
           fail_context(err, "the input %s", name.ptr);
}

static bool admit_inputs(const struct files_context *context, const struct json *inputs,
                         struct copies *copies, struct arena *arena, struct error *err)
{
    if (inputs && inputs->type != JSON_ARRAY)
        return fail(err, ERR_INVALID, "sandbox.inputs must be a list");
    JSON_EACH (input, inputs)
        if (!admit_input(context, input, copies, arena, err))
            return false;
    return true;
}

static bool pack_input(const struct json *input, const struct hide_mount **next_copy,
                       struct archive *archive, struct error *err)
{
    const struct str name = json_get_string(input, "name"), text = json_get_string(input, "text");
    const struct hide_mount *copy = text.ptr ? NULL : (*next_copy)++;
    if (copy && hide_has(copy, STR("")))
        return fail(err, ERR_INVALID, "the input %s is hidden by the tool's `hide`", name.ptr);
    bool packed = copy ? archive_add_host(archive, name, copy->host.ptr, copy->hidden, err)
                       : archive_add_text(archive, name, text, err);
    for (size_t i = 0; packed && copy && i < copy->stand_in_count; i++)
        packed = archive_add_text(archive, GIT_PATH(name, copy->stand_ins[i].path),
                                  copy->stand_ins[i].text, err);
    return packed || fail_context(err, "the input %s", name.ptr);
}

/* Unpacking counts towards the job's memory, and would be killed with no word of why. */
static bool fail_memory(struct error *err)
{
    return fail(err, ERR_INVALID, "its files are more than the limit `memory` allows");
}

static bool pack_inputs(const struct json *inputs, const struct hide_mount *copies,
                        const struct sandbox_spec *spec, int *fd, struct error *err)
{
    *fd = memfd_create("inputs", MFD_CLOEXEC);
    if (*fd < 0)
        return fail_errno(err, "cannot pack the inputs");
    struct archive archive;
    if (!archive_begin(*fd, MIN(spec->disk, spec->memory), &archive, err))
        return false;
    JSON_EACH (input, inputs)
        if (!pack_input(input, &copies, &archive, err))
            return archive.full && spec->memory < spec->disk ? fail_memory(err) : false;
    return archive_finish(&archive, err);
}

static bool check_layers(const struct session *session, int64_t disk, struct error *err)
{
    for (size_t i = 0; i < session->layer_count; i++)
        if (!layer_fits(&session->layers[i].state, disk))
            return fail(err, ERR_INVALID,
                        "the session has more in %s than this tool's limit `disk` allows",
                        session->layers[i].at.ptr);
    return true;
}

bool files_prepare(const struct files_context *context, const struct json *action, int stop_fd,
                   struct sandbox_spec *spec, struct files *files, struct sandbox_job *job,
                   struct error *err)
{
    const struct json *sandbox = json_get(action, "sandbox"), *inputs = json_get(sandbox, "inputs");
    files->outputs = json_get(sandbox, "outputs");
    files->arena = arena_with_limit(32 * MIB);
    struct copies copies = {0};
    if (((inputs || files->outputs || spec->has_workspace) && !check_mounts(spec, err)) ||
        !check_outputs(files->outputs, err) ||
        !admit_inputs(context, inputs, &copies, &files->arena, err))
        return false;
    if (session_is_needed(spec) &&
        (!session_take(context->store, action, spec, stop_fd, &files->session, err) ||
         !context->recover(context->paths->config, files->session, spec, stop_fd, err) ||
         !check_layers(files->session, spec->disk, err)))
        return false;
    if (!hide_job(spec, files->session, copies.items, copies.count, &files->arena, err) ||
        (inputs && !pack_inputs(inputs, copies.items, spec, &files->inputs, err)))
        return false;
    job->archive = inputs ? &files->inputs : NULL;
    return !files->session || !spec->is_durable || merge_expect_durable(files->session, err);
}

/* `why` is empty if the report has the cause. */
static void report_not_kept(const struct error *why, struct report *report)
{
    CLEANUP(buf_release) struct buf cause = buf_with_limit(MIB);
    filter_text(report->filter, str_from(why->text), &cause);
    snprintf(report->unsaved, sizeof report->unsaved, " Its changes to the %s were not kept%s%.*s.",
             report->spec->has_workspace ? "workspace" : "staged folders", cause.len ? ": " : "",
             STR_ARG(text_prefix((struct str){cause.ptr, cause.len}, 200)));
}

static void collect_outputs(struct files *files, const struct sandbox *sandbox,
                            struct report *report)
{
    int work = report->spec->has_workspace ? -1 : sandbox->work;
    for (size_t i = 0; files->session && i < files->session->layer_count; i++)
        if (files->session->layers[i].is_workspace)
            work = sandbox->overlays[i].view;
    struct error ignored;
    files->collected = buf_with_limit(OUTPUTS_JSON_BYTES);
    report->others_altered =
        outputs_collect(work, files->outputs, report->filter, report->kept, &files->collected);
    if (!buf_finish(&files->collected, &report->files, &ignored))
        report->files = (struct str){0};
}

void files_collect(struct files *files, const struct sandbox *sandbox, struct report *report)
{
    struct error why = {0};
    if (files->session && report->spec->is_durable) {
        if (!merge_durable(files->session, &why))
            log_warning("%s", why.text);
        return;
    }
    bool full = false;
    const bool prepared = files->session && report->limit == LIMIT_NONE && !report->stopped &&
                          merge_prepare(files->session, sandbox, report->spec->disk, &full, &why);
    /* In between: reading an output may change its mode, and a commit what lies under it. */
    if (files->outputs)
        collect_outputs(files, sandbox, report);
    if (!files->session || (prepared && merge_commit(files->session, &why)))
        return;
    if (full)
        report->limit = LIMIT_DISK;
    report_not_kept(full ? &(struct error){0} : &why, report);
}

void files_release(struct files *files)
{
    buf_release(&files->collected);
    session_releasep(&files->session);
    files->session = NULL;
    closep(&files->inputs);
    arena_release(&files->arena);
}

#include "warden/cli/cell/staged.h"

#include "common/text.h"
#include "warden/cli/cell/cell.h"
#include "warden/cli/cell/secrets.h"
#include "warden/cli/print.h"
#include "warden/model/change_set.h"

#include <stdlib.h>

struct job {
    const char *action;
    struct str id;
    struct str_list paths;
    bool has_tools_paths; /* in place of those: the ones that the rules' tool is limited to */
    int64_t expires_ms;
};

void staged_close(struct staged *staged)
{
    child_executor_stop(&staged->executor);
}

static void put_action(struct buf *out, const struct record *record, const struct job *job)
{
    const struct json *staging = json_get(record->terms, "staging");
    const struct json *paths = json_get(json_get(staging, "run"), "paths");
    json_open(out, NULL, '{');
    json_put_string(out, "agent", record->agent);
    json_put_string(out, "session", record->session);
    json_open(out, "run", '{');
    json_put_text(out, "kind", "changes");
    json_put_text(out, "action", job->action);
    if (job->paths.count)
        json_put_strings(out, "paths", job->paths);
    if (job->has_tools_paths && paths)
        json_put_value(out, "paths", paths);
    json_close(out, '}');
    json_open(out, "sandbox", '{');
    json_put_text(out, "isolation", "container");
    json_put_int(out, "time_ms", 5 * MINUTE_MS);
    json_put_int(out, "output", 256 * KIB);
    JSON_EACH (member, json_get(record->terms, "sandbox"))
        if (str_is_among(member->key, "memory processes disk"))
            json_put_value(out, member->key.ptr, member);
    json_open(out, "mounts", '[');
    cell_put_mount(out, record->folder, STR("/work"), true);
    json_close(out, ']');
    cell_put_layer(out, record->terms, job->expires_ms);
    json_close(out, '}');
    json_put_value(out, "mask", json_get(staging, "mask"));
    json_close(out, '}');
}

static bool start(struct staged *staged, struct error *err)
{
    staged->executor.config_path = staged->config_path;
    staged->executor.secrets = &staged->secrets;
    /* It starts no sandbox, so what it would say of one is noise. */
    return ((setenv("WARDEN_EXECUTOR_ISOLATION", "container", 1) == 0 &&
             setenv("WARDEN_LOG_LEVEL", "error", 1) == 0) ||
            fail_errno(err, "cannot start the executor")) &&
           cell_secrets(staged->arena, staged->config, staged->record->terms,
                        (struct secret_list){0}, &staged->secrets, err) &&
           child_executor_start(&staged->executor, staged->arena, err);
}

static bool run(struct staged *staged, struct job job, const struct json **report,
                struct error *err)
{
    const struct record *record = staged->record;
    if (!job.expires_ms)
        job.expires_ms = record->expires_at ? RECORD_DONE_MS : RECORD_KEPT_MS;
    CLEANUP(buf_release) struct buf action = buf_with_limit(MIB);
    struct str text;
    put_action(&action, record, &job);
    return buf_finish(&action, &text, err) && start(staged, err) &&
           child_executor_run(&staged->executor, job.id.len ? job.id : str_from(job.action), text,
                              staged->arena, report, err);
}

bool staged_run(struct staged *staged, const char *action, struct str_list paths,
                const struct json **report, struct error *err)
{
    return run(staged, (struct job){action, .paths = paths}, report, err);
}

bool staged_list(struct staged *staged, const struct json **report, struct error *err)
{
    return run(staged, (struct job){"list", .has_tools_paths = true}, report, err);
}

bool staged_apply(struct staged *staged, struct str id, struct str findings,
                  const struct json *omit, const struct json **report, struct error *err)
{
    CLEANUP(buf_release) struct buf list = buf_with_limit(RESULT_MAX_BYTES);
    struct str omitted;
    if (omit)
        json_put_value(&list, NULL, omit);
    const bool done = buf_finish(&list, &omitted, err) &&
                      change_set_write_binding(staged->arena, STR("{}"), findings, omitted,
                                               &staged->executor.changes, err) &&
                      run(staged, (struct job){"apply", id, .has_tools_paths = true}, report, err);
    staged->executor.changes = STR("");
    return done;
}

bool staged_expire(struct staged *staged, int64_t after_ms, struct error *err)
{
    const struct json *report = NULL;
    if (!run(staged, (struct job){.action = "list"}, &report, err))
        return false;
    if (change_set_of(report) && change_set_is_empty(change_set_of(report))) {
        staged->record->expires_at = clock_now() + after_ms;
        if (!run(staged, (struct job){"list", .expires_ms = after_ms}, &report, err))
            return false;
    }
    return record_save(staged->record, err);
}

bool staged_print(const struct json *report, struct error *err)
{
    if (!str_is(json_get_string(report, "status"), "succeeded"))
        return fail(err, ERR_INVALID, "%.*s", STR_ARG(json_get_string(report, "reason")));
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    text_add_visible(&out, json_get_string(json_get(report, "output"), "stdout"), TEXT_KEEP_LINES);
    return print_text(&out, err);
}

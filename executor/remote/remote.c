#include "executor/remote/remote.h"

#include "common/clock.h"
#include "common/digest.h"
#include "executor/schema_check.h"

#define JOB_ARENA_BYTES (64 * MIB)
enum { NAME_MAX_BYTES = 128 };

static const struct remote_tool *const tools[] = {&remote_email, &remote_http};

const struct remote_tool *remote_find(const struct json *run)
{
    for (size_t i = 0; i < ARRAY_LEN(tools); i++)
        if (str_is(json_get_string(run, "kind"), tools[i]->kind))
            return tools[i];
    return NULL;
}

bool remote_parse_spec(const struct json *sandbox, struct sandbox_spec *out, struct error *err)
{
    *out = (struct sandbox_spec){0};
    if (!json_get_int(sandbox, "time_ms", &out->time_ms) || out->time_ms < 1 ||
        out->time_ms > INT32_MAX || !json_get_int(sandbox, "output", &out->output) ||
        out->output < 1)
        return fail(err, ERR_INVALID, "sandbox.time_ms and sandbox.output must be above zero");
    return schema_check_keys(sandbox, "sandbox", "time_ms output network", err);
}

static bool make_key(const struct runner_task *task, struct arena *arena, struct str *out,
                     struct error *err)
{
    const struct digest random = digest_random();
    const struct str agent = json_get_string(task->action, "agent");
    const struct str id = task->request_id.len ? task->request_id : str_from(random.hex);
    /* An agent's name has no colon, so no two pairs give one key. */
    if (!str_is_name(agent, "_-", NAME_MAX_BYTES) || !str_is_name(id, "_.:-", NAME_MAX_BYTES))
        return fail(err, ERR_INVALID, "the agent's name or the request's id is malformed");
    return arena_printf(arena, out, err, "%.*s:%.*s", STR_ARG(agent), STR_ARG(id));
}

static bool carry_out(const struct remote_tool *tool, const struct runner_task *task,
                      const struct secrets *secrets, struct arena *arena, struct report *report,
                      struct error *err)
{
    struct remote_job job = {.arena = arena,
                             .run = json_get(task->action, "run"),
                             .secrets = secrets,
                             .traceparent = task->traceparent,
                             .deadline = clock_monotonic_ms() + report->spec->time_ms,
                             .stop_fd = task->stop_fd,
                             .report = report};
    const struct json *network = json_get(json_get(task->action, "sandbox"), "network");
    if (!schema_check_keys(job.run, "run", tool->keys, err) || !tool->check(job.run, err) ||
        !network_parse(arena, network, &job.network, err) || !make_key(task, arena, &job.key, err))
        return false;

    struct error why = {0};
    if (!tool->run(&job, &why)) {
        report->exit_code = 1;
        if (!arena_copy(arena, str_from(why.text), &report->failure, &why))
            report->failure = STR("The job failed, and its request may have been received.");
    }
    return true;
}

bool remote_run(const struct remote_tool *tool, const struct runner_task *task,
                const struct secrets *secrets, struct filter *filter, struct buf *out,
                struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(JOB_ARENA_BYTES);
    struct sandbox_spec spec;
    struct report report = {
        .spec = &spec, .filter = filter, .wants_findings = task->wants_findings};
    if (!remote_parse_spec(json_get(task->action, "sandbox"), &spec, err) ||
        !report_open_streams(&report, task->keeper, &arena, err) ||
        !carry_out(tool, task, secrets, &arena, &report, err))
        return false;
    report_write(&report, out);
    return true;
}

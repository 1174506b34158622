#include "executor/mcp/instance.h"

#include "common/clock.h"
#include "common/log.h"
#include "executor/system/await.h"

#include <fcntl.h>
#include <unistd.h>

#define INSTANCE_BYTES (64 * MIB)
#define TEXT_BYTES (8 * MIB)

/* The action without what is one call's. Its `run` is the command that starts the server. */
static void put_declaration(struct buf *out, const struct json *action)
{
    json_open(out, NULL, '{');
    JSON_EACH (member, action)
        if (str_is_among(member->key, "agent session sandbox"))
            json_put_value(out, member->key.ptr, member);
    json_open(out, "run", '{');
    json_put_text(out, "kind", "command");
    JSON_EACH (member, json_get(action, "run"))
        if (str_is_among(member->key, "mcp_server steps url auth ca"))
            json_put_value(out, member->key.ptr, member);
    json_close(out, '}');
    json_close(out, '}');
}

bool instance_key(const struct json *action, const struct secrets *secrets, struct digest *out,
                  struct error *err)
{
    CLEANUP(buf_release) struct buf all = buf_with_limit(TEXT_BYTES);
    const struct str_list values = secrets_values(secrets);
    put_declaration(&all, action);
    for (size_t i = 0; i < values.count; i++)
        buf_add_text(&all, digest_of(values.items[i]).hex);
    struct str text;
    if (!buf_finish(&all, &text, err))
        return false;
    *out = digest_of(text);
    return true;
}

static bool keep_declaration(struct instance *instance, const struct json *action,
                             struct error *err)
{
    CLEANUP(buf_release) struct buf copy = buf_with_limit(TEXT_BYTES);
    struct str text;
    put_declaration(&copy, action);
    return buf_finish(&copy, &text, err) &&
           json_parse(&instance->arena, text, JSON_MESSAGE_DEPTH, &instance->declaration, err);
}

static bool start_server(struct instance *instance, const struct mcp_context *context, int stop_fd,
                         struct error *err)
{
    struct arena *arena = &instance->arena;
    struct start_args args = {.action = instance->declaration,
                              .run = json_get(instance->declaration, "run"),
                              .stop_fd = stop_fd};
    if (!sandbox_spec_parse(json_get(args.action, "sandbox"), &instance->job.spec, err) ||
        !secrets_load(arena, context->config, &args.secrets, err))
        return false;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make the server's input");
    CLEANUP(closep) const int theirs = ends[0];
    instance->rpc.input = ends[1];
    args.input = &theirs;
    if (fcntl(ends[1], F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(err, "cannot make the server's input");
    if (!context->start(context->runner, &args, arena, &instance->job, err))
        return false;
    instance->rpc.sandbox = instance->job.sandbox;
    return true;
}

bool instance_start(struct instance *instance, const struct mcp_context *context,
                    const struct json *action, int stop_fd, struct error *err)
{
    const bool is_remote = json_get(json_get(action, "run"), "url") != NULL;
    *instance = (struct instance){
        .rpc = {.transport = is_remote ? &transport_http : &transport_stdio,
                .input = -1,
                .unsent = buf_with_limit(RPC_CLIENT_MESSAGE_BYTES),
                .unread = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES)},
        .arena = arena_with_limit(INSTANCE_BYTES),
        .config = context->config,
        .job = {.files = FILES_NONE},
    };
    return keep_declaration(instance, action, err) &&
           (is_remote || start_server(instance, context, stop_fd, err));
}

bool instance_is_spent(const struct instance *instance)
{
    struct sandbox *sandbox = instance->rpc.sandbox;
    return sandbox &&
           (await_readable(sandbox->ended_fd, 0) || sandbox->level->reached(sandbox) != LIMIT_NONE);
}

static void leave_session(struct instance *instance, int64_t deadline)
{
    const struct json *run = json_get(instance->declaration, "run");
    const struct json *network = json_get(json_get(instance->declaration, "sandbox"), "network");
    struct report unread = {.spec = &(struct sandbox_spec){.time_ms = INSTANCE_CLOSE_MS}};
    struct conversation conversation = {&instance->rpc, .job = {.arena = &instance->arena,
                                                                .run = run,
                                                                .deadline = deadline,
                                                                .stop_fd = -1,
                                                                .report = &unread}};
    struct remote_job *job = &conversation.job;
    struct error unfiltered; /* so it is not for the log */
    if (clock_monotonic_ms() >= deadline ||
        !secrets_load(job->arena, instance->config, &job->secrets, &unfiltered) ||
        !network_parse(job->arena, network, &job->network, &unfiltered) ||
        !transport_http_leave(&conversation, &unfiltered))
        log_warning("the MCP server \"%s\" was not told that a session has ended",
                    json_get_string(run, "mcp_server").ptr);
}

int instance_end(struct instance *instance)
{
    return instance_end_by(instance, clock_monotonic_ms() + INSTANCE_CLOSE_MS);
}

int instance_end_by(struct instance *instance, int64_t deadline)
{
    struct rpc_client *rpc = &instance->rpc;
    int code = 0;
    if (!rpc->transport)
        return code;
    if (rpc->session[0])
        leave_session(instance, deadline);
    if (rpc->sandbox) {
        code = rpc->sandbox->level->finish(rpc->sandbox);
        proxy_stop(instance->job.proxy);
        rpc->sandbox->level->destroy(rpc->sandbox);
    }
    closep(&rpc->input);
    buf_release(&rpc->unsent);
    buf_release(&rpc->unread);
    files_release(&instance->job.files);
    arena_release(&instance->arena);
    *instance = (struct instance){0};
    return code;
}

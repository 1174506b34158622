#include "executor/mcp/mcp.h"

#include "common/clock.h"
#include "common/text.h"
#include "executor/mcp/instance_pool.h"
#include "executor/mcp/rate.h"
#include "executor/mcp/reply.h"
#include "executor/schema_check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CALL_ARENA_BYTES (64 * MIB)
#define DETAILS_BYTES (768 * KIB)
enum { NAME_BYTES = 64, MOST_INSTANCES = 4096 };

struct mcp {
    struct mcp_context context;
    struct instance_pool *pool;
    struct rates rates;
};

/* One action, from its reading to its report. */
struct call {
    struct conversation conversation;
    struct str agent, server, tool, pin;
    struct rate rate;
    int64_t idle_ms;

    struct buf details; /* the report's output.mcp, still open */
    bool attempted;     /* tools/call may have reached the server */
};

bool mcp_new(struct mcp_context context, struct mcp **out, struct error *err)
{
    const int64_t capacity = config_number(context.config, "executor.mcp_instances");
    if (capacity < 1 || capacity > MOST_INSTANCES)
        return fail(err, ERR_INVALID, "executor.mcp_instances must be 1 to %d", MOST_INSTANCES);
    *out = malloc(sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "no memory for MCP servers");
    **out = (struct mcp){.context = context, .rates = RATES_NONE};
    /* One call that hangs, with all that wait long, takes half of the slots at most. */
    const int64_t places = MAX(config_number(context.config, "executor.jobs") / 2 - 1, 0);
    return instance_pool_new((size_t)capacity, (size_t)places, &(*out)->pool, err);
}

void mcp_free(struct mcp *mcp)
{
    if (mcp) {
        instance_pool_free(mcp->pool);
        rates_release(&mcp->rates);
    }
    free(mcp);
}

bool mcp_takes(const struct json *run)
{
    return str_is(json_get_string(run, "kind"), "mcp");
}

static bool read_span(const struct json *object, const char *key, int64_t *ms)
{
    return json_get_int(object, key, ms) && *ms > 0 && *ms <= DAY_MS;
}

static bool read_run(const struct json *action, struct call *call, struct error *err)
{
    const struct json *run = json_get(action, "run"), *rate = json_get(run, "rate");
    const struct str url = json_get_string(run, "url");
    static const char keys[] =
        "kind mcp_server idle_ms rate steps url auth ca tool pin arguments list";
    if (!schema_check_keys(run, "run", keys, err))
        return false;
    call->agent = json_get_string(action, "agent");
    call->server = json_get_string(run, "mcp_server");
    call->tool = json_get_string(run, "tool");
    call->pin = json_get_string(run, "pin");
    const bool is_call =
        call->tool.len && call->pin.len && json_is(json_get(run, "arguments"), JSON_OBJECT);
    const bool sound =
        str_is_name(call->agent, "_-", NAME_BYTES) && str_is_name(call->server, "_-", NAME_BYTES) &&
        read_span(run, "idle_ms", &call->idle_ms) &&
        read_span(rate, "per_ms", &call->rate.per_ms) &&
        json_get_int(rate, "calls", &call->rate.calls) && call->rate.calls > 0 &&
        call->rate.calls <= RATE_MOST_CALLS &&
        (json_get(run, "steps") ? !json_get(run, "url") : url.len && !text_has_control(url)) &&
        (json_get_bool(run, "list") ? !call->tool.ptr : is_call);
    return sound || fail(err, ERR_INVALID, "the mcp action is malformed");
}

static bool read_spec(const struct json *action, struct remote_job *job, struct sandbox_spec *spec,
                      struct error *err)
{
    const struct json *sandbox = json_get(action, "sandbox");
    if (json_get(job->run, "url"))
        return remote_parse_spec(sandbox, spec, err) &&
               network_parse(job->arena, json_get(sandbox, "network"), &job->network, err);
    return sandbox_spec_parse(sandbox, spec, err) &&
           ((!spec->leaves_files && !session_is_needed(spec)) ||
            fail(err, ERR_INVALID,
                 "an MCP server can have neither a workspace nor outputs, nor a staged mount"));
}

/* Leaves *out NULL, and fails the report, unless the server has the tool just as it was pinned. */
static bool find_pinned(struct call *call, const struct client_tool **out, struct error *err)
{
    struct remote_job *job = &call->conversation.job;
    struct client_tools tools;
    if (!client_list(&call->conversation, call->tool, &tools, err))
        return false;
    *out = tools.count == 1 && str_is(call->pin, tools.items[0].pin.text) ? tools.items : NULL;
    if (*out)
        return true;
    json_put_text(&call->details, "changed",
                  tools.count == 0  ? "missing"
                  : tools.count > 1 ? "repeated"
                                    : tools.items[0].pin.text);
    return arena_printf(job->arena, &job->report->failure, err,
                        "The MCP server \"%s\" no longer has the tool \"%s\" as it was pinned, so "
                        "%s. An operator has to review it.",
                        call->server.ptr, call->tool.ptr,
                        call->attempted ? "its answer is withheld; the call was made"
                                        : "the call was not made");
}

static bool call_tool(struct call *call, struct error *err)
{
    struct conversation *conversation = &call->conversation;
    const struct client_tool *tool = NULL;
    if (!find_pinned(call, &tool, err))
        return false;
    if (!tool)
        return true;
    CLEANUP(rpc_client_release_exchange) struct exchange exchange = {0};
    const bool answered = client_call(conversation, tool,
                                      json_get(conversation->job.run, "arguments"), &exchange, err);
    call->attempted = answered || conversation->delivered;
    if (!answered || (conversation->rpc->tools_changed && !find_pinned(call, &tool, err)))
        return false;
    return !tool ||
           reply_capture(conversation->job.arena, &exchange, conversation->job.report, err);
}

static bool list_tools(struct call *call, struct error *err)
{
    struct client_tools tools;
    if (!client_list(&call->conversation, (struct str){0}, &tools, err))
        return false;
    reply_put_tools(&call->details, call->conversation.job.report->filter, tools);
    return call->details.state == BUF_OK ||
           fail(err, ERR_INVALID, "lists more than %zu KiB of tools", DETAILS_BYTES / KIB);
}

static void explain(const struct call *call, const struct error *fault)
{
    const struct remote_job *job = &call->conversation.job;
    struct error ignored;
    if (!arena_printf(job->arena, &job->report->failure, &ignored, "The MCP server \"%s\" %s.%s",
                      call->server.ptr, fault->text,
                      call->attempted  ? " The call may have been carried out."
                      : call->tool.len ? " The call was not made."
                                       : ""))
        job->report->failure = STR("The MCP server failed; the call may have been carried out.");
}

static void converse(struct call *call, struct instance *instance, struct refusals *refusals)
{
    struct report *report = call->conversation.job.report;
    struct rpc_client *rpc = call->conversation.rpc = &instance->rpc;
    char session[sizeof rpc->session];
    memcpy(session, rpc->session, sizeof session);
    const bool was_greeted = rpc->version[0];

    struct error fault = {0};
    proxy_resume(instance->job.proxy);
    const bool sound = (call->tool.len ? call_tool : list_tools)(call, &fault);
    if (!was_greeted || strcmp(session, rpc->session) != 0)
        json_put_bool(&call->details, "new_instance", true);
    report->layers = rpc->sandbox ? rpc->sandbox->layers : 0;
    report->refusals = proxy_pause(instance->job.proxy, refusals);
    proxy_take_connections(instance->job.proxy, &report->connections);
    if (sound) {
        /* A server's log is for finding out why it broke. */
        capture_discard(&report->streams[1]);
    } else {
        explain(call, &fault);
        report->exit_code = instance_end(instance);
    }
    if (report->failure.len && !report->exit_code)
        report->exit_code = 1;
}

static bool run_call(struct mcp *mcp, const struct runner_task *task, struct call *call,
                     struct refusals *refusals, struct error *err)
{
    struct remote_job *job = &call->conversation.job;
    const int64_t time_ms = job->report->spec->time_ms;
    struct instance_request request = {
        .agent = call->agent, .deadline = clock_monotonic_ms() + time_ms, .stop_fd = task->stop_fd};
    struct instance *instance = NULL;
    if (!rates_admit(&mcp->rates, call->agent, call->server, call->rate, clock_monotonic_ms(),
                     err) ||
        !instance_key(task->action, job->secrets, &request.key, err) ||
        !instance_pool_take(mcp->pool, &request, &instance, err))
        return false;
    const bool running = instance->rpc.transport ||
                         instance_start(instance, &mcp->context, task->action, task->stop_fd, err);
    job->deadline = clock_monotonic_ms() + time_ms;
    if (running)
        converse(call, instance, refusals);
    else
        instance_end(instance);
    instance_pool_give_back(mcp->pool, instance, call->idle_ms);
    return running;
}

static void call_release(struct call *call)
{
    buf_release(&call->details);
}

bool mcp_run(struct mcp *mcp, const struct runner_task *task, const struct secrets *secrets,
             struct filter *filter, struct buf *out, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(CALL_ARENA_BYTES);
    struct sandbox_spec spec;
    struct refusals refusals;
    struct report report = {
        .spec = &spec, .filter = filter, .wants_findings = task->wants_findings};
    CLEANUP(call_release)
    struct call call = {.conversation.job = {.arena = &arena,
                                             .run = json_get(task->action, "run"),
                                             .secrets = secrets,
                                             .stop_fd = task->stop_fd,
                                             .report = &report},
                        .details = buf_with_limit(DETAILS_BYTES)};
    if (!read_run(task->action, &call, err) ||
        !read_spec(task->action, &call.conversation.job, &spec, err) ||
        !report_open_streams(&report, task->keeper, &arena, err))
        return false;
    json_open(&call.details, NULL, '{');
    json_put_string(&call.details, "server", call.server);
    if (!run_call(mcp, task, &call, &refusals, err))
        return false;
    json_close(&call.details, '}');
    if (!buf_finish(&call.details, &report.mcp, err))
        report.mcp = (struct str){0};
    report_write(&report, out);
    return true;
}

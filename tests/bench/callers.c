/* callers - the benchmark's agents over HTTP and MCP: many connections, one call at a time on each.
 */
#include "common/digest.h"
#include "common/io.h"
#include "common/options.h"
#include "common/program.h"
#include "tests/bench/kit.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static const char usage[] =
    "usage: callers [--mcp] PORT CONNECTIONS CALLS COUNT\n"
    "\n"
    "Makes COUNT calls at 127.0.0.1 with WARDEN_AGENT_TOKEN, under random ids. CALLS is as for\n"
    "load. Prints the seconds that they took, and the first letter of each status.\n"
    "\n"
    "Example: callers 8480 256 calls.jsonl 10000";

enum { EVENTS = 256, REPLY_BYTES = 65536 };

struct call {
    struct str session, tool, parameters;
};

struct caller {
    int socket;
    size_t number; /* of its call */
    size_t len;
    char reply[REPLY_BYTES];
};

struct run {
    struct call *calls;
    size_t call_count, count, sent, answered;
    char *statuses;
    bool is_mcp;
    const char *token;
    struct digest name;
    struct buf body, message;
};

static void read_calls(struct run *run, struct arena *arena, const char *path)
{
    const struct str opening = STR("\"parameters\":");
    struct error err = {0};
    struct str rest = {0}, line = {0};
    kit_check(io_read_file(arena, path, 512 * MIB, &rest, &err), &err);
    while (str_cut(rest, '\n', &line, &rest)) {
        struct call *call = ARENA_PUSH(arena, run->calls, run->call_count, &err);
        REQUIRE(call);
        *call = (struct call){kit_member(line, STR("\"session_id\":\"")),
                              kit_member(line, STR("\"tool_name\":\"")),
                              str_slice(line, str_find(line, opening) + opening.len, line.len - 1)};
    }
    REQUIRE(run->call_count > 0);
}

/* Each pass over the calls has sessions of its own. */
static void send_call(struct run *run, struct caller *caller)
{
    const size_t number = caller->number = run->sent++;
    const struct call *call = &run->calls[number % run->call_count];
    char session[72];
    snprintf(session, sizeof session, "%.8s-%zu-%.*s", run->name.hex, number / run->call_count,
             STR_ARG(call->session));
    buf_clear(&run->body);
    buf_clear(&run->message);
    if (run->is_mcp) {
        buf_printf(&run->message, "POST /mcp?session=%s", session);
        buf_printf(&run->body,
                   "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\","
                   "\"params\":{\"name\":\"%.*s\",\"arguments\":%.*s}}",
                   STR_ARG(call->tool), STR_ARG(call->parameters));
    } else {
        const struct str place = {(const char *)&number, sizeof number};
        buf_add_text(&run->message, "POST /v1/requests");
        buf_printf(&run->body,
                   "{\"request_id\":\"%.16s\",\"session_id\":\"%s\",\"tool_name\":\"%.*s\","
                   "\"parameters\":%.*s}",
                   DIGEST_OF_LINES(str_from(run->name.hex), place).hex, session,
                   STR_ARG(call->tool), STR_ARG(call->parameters));
    }
    struct str body = {0}, message = {0};
    struct error err = {0};
    kit_check(buf_finish(&run->body, &body, &err), &err);
    buf_printf(&run->message,
               " HTTP/1.1\r\nHost: warden\r\nAuthorization: Bearer %s\r\n"
               "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n",
               run->token, body.len);
    buf_add(&run->message, body);
    kit_check(buf_finish(&run->message, &message, &err) &&
                  io_write_all(caller->socket, message, &err),
              &err);
}

/* The zeroed str until it has all come. */
static struct str body_of(struct str reply)
{
    const struct str end = STR("\r\n\r\n"), name = STR("Content-Length: ");
    const size_t head = str_find(reply, end);
    if (head == reply.len)
        return (struct str){0};
    struct str value = str_skip(reply, str_find(reply, name) + name.len);
    int64_t len = 0;
    REQUIRE(str_to_int(str_take_digits(&value), &len));
    const struct str body = str_skip(reply, head + end.len);
    return body.len == (size_t)len ? body : (struct str){0};
}

static void receive(struct run *run, struct caller *caller)
{
    const ssize_t got =
        read(caller->socket, caller->reply + caller->len, REPLY_BYTES - caller->len);
    if (got <= 0)
        errx(EXIT_FAILURE, "the warden has hung up, or its reply is too long");
    caller->len += (size_t)got;
    const struct str body = body_of((struct str){caller->reply, caller->len});
    if (!body.ptr)
        return;
    const struct str status = kit_member(body, STR("\"status\":\""));
    if (!status.len)
        errx(EXIT_FAILURE, "no result: %.*s", STR_ARG(body));
    run->statuses[caller->number] = status.ptr[0];
    run->answered++;
    caller->len = 0;
    if (run->sent < run->count)
        send_call(run, caller);
}

static void connect_caller(struct caller *caller, int epoll, size_t port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = caller};
    caller->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(caller->socket, (const struct sockaddr *)&address, sizeof address) < 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, caller->socket, &event) < 0)
        err(EXIT_FAILURE, "cannot connect");
}

int main(int argc, char **argv)
{
    program_start();
    static struct run run;
    const struct option_spec specs[] = {{.name = "mcp", .given = &run.is_mcp}, {0}};
    char **operands = options_parse(&(struct options){usage, specs, 4, 4}, argc, argv);
    struct arena arena = arena_with_limit(1024 * MIB);
    struct error err = {0};
    const size_t connections = kit_number(operands[1]);
    read_calls(&run, &arena, operands[2]);
    run.count = kit_number(operands[3]);
    run.token = secure_getenv("WARDEN_AGENT_TOKEN");
    run.name = digest_random();
    run.body = run.message = buf_with_limit(MIB);
    run.statuses = ARENA_NEW(&arena, char, run.count + 1, &err);
    struct caller *callers = ARENA_NEW(&arena, struct caller, connections, &err);
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    REQUIRE(run.token && run.statuses && callers && epoll >= 0);
    for (size_t i = 0; i < connections; i++)
        connect_caller(&callers[i], epoll, kit_number(operands[0]));

    const double began = kit_seconds(CLOCK_MONOTONIC);
    for (size_t i = 0; i < connections && run.sent < run.count; i++)
        send_call(&run, &callers[i]);
    while (run.answered < run.count) {
        struct epoll_event events[EVENTS];
        const int ready = epoll_wait(epoll, events, EVENTS, KIT_PATIENCE_MS);
        if (ready <= 0)
            errx(EXIT_FAILURE, "%zu of %zu calls were answered", run.answered, run.count);
        for (int i = 0; i < ready; i++)
            receive(&run, events[i].data.ptr);
    }
    printf("%.7f\n%s\n", kit_seconds(CLOCK_MONOTONIC) - began, run.statuses);
    return program_finish(EXIT_DONE);
}

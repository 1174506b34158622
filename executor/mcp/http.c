/* http - streamable HTTP: a POST for each message, answered by JSON or by a stream of events.
 *
 * No redirect is followed. Before 2026-07-28, a stream whose events have ids may end before its
 * answer. A GET then takes it up again, and the message itself is never sent twice.
 */
#include "common/clock.h"
#include "common/curl_util.h"
#include "common/digest.h"
#include "common/http_tool_limits.h"
#include "common/text.h"
#include "executor/mcp/rpc_client.h"
#include "executor/mcp/sse.h"
#include "executor/remote/http_request.h"
#include "executor/system/await.h"

#include <stdio.h>
#include <sys/param.h>

/* Before a stream is taken up again, unless the server says how long; and at the least. */
enum { USUAL_PAUSE_MS = 250, SHORTEST_PAUSE_MS = 20 };
enum { FAILED_RESUMPTIONS = 3 }; /* in a row */

struct post {
    struct conversation *conversation;
    struct exchange *exchange; /* or NULL */
    struct http_request http;
    struct buf body; /* of an answer that is no stream */
    struct sse sse;
    bool resumes; /* it is the GET that does */
    bool faulted;
    struct error fault;
};

static void post_release(struct post *post)
{
    http_request_release(&post->http);
    buf_release(&post->body);
    sse_release(&post->sse);
}

static bool is_event_stream(const struct post *post)
{
    struct str type, rest;
    str_cut(http_request_header(&post->http, "Content-Type"), ';', &type, &rest);
    return http_request_status(&post->http) / 100 == 2 &&
           str_is_caseless(str_trim(type), "text/event-stream");
}

static bool take_body(struct post *post, struct error *err)
{
    struct str text;
    return buf_finish(&post->body, &text, err) && rpc_client_take(post->exchange, text, err);
}

static bool keep_session(struct post *post, struct error *err)
{
    struct rpc_client *rpc = post->conversation->rpc;
    const struct str session = http_request_header(&post->http, "Mcp-Session-Id");
    if (rpc->version[0] || post->resumes || http_request_status(&post->http) / 100 != 2)
        return true;
    if (session.len >= sizeof rpc->session || text_has_control(session))
        return fail(err, ERR_INVALID, "sent a malformed session id");
    snprintf(rpc->session, sizeof rpc->session, "%.*s", STR_ARG(session));
    return true;
}

static bool take_bytes(struct post *post, struct str bytes, struct error *err)
{
    if (!rpc_client_count(post->conversation, bytes.len,
                          post->body.len + sse_pending(&post->sse) + bytes.len, err) ||
        (post->exchange && !keep_session(post, err)))
        return false;
    if (post->exchange && is_event_stream(post))
        return sse_take(&post->sse, post->exchange, bytes, err);
    buf_add(&post->body, bytes);
    return true;
}

/* A stream that stays open after its answer is broken off. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static size_t on_body(char *bytes, size_t size, size_t count, void *argument)
{
    struct post *post = argument;
    post->faulted = !take_bytes(post, (struct str){bytes, size * count}, &post->fault);
    return post->faulted || (post->exchange && rpc_client_is_answered(post->exchange))
               ? 0
               : size * count;
}

#define LINE_BYTES (64 * KIB)
#define WRAPPED "=?base64?"
enum { NAME_BYTES = 128 };

static bool is_plain(struct str value)
{
    for (size_t i = 0; i < value.len; i++)
        if (value.ptr[i] < ' ' || value.ptr[i] > '~')
            return false;
    return value.len && str_trim(value).len == value.len && !str_starts(value, STR(WRAPPED));
}

static bool add_header(struct curl_slist **list, const char *prefix, struct str name,
                       struct str value, struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    buf_printf(&line, "%s%.*s: ", prefix, STR_ARG(name));
    if (is_plain(value)) {
        buf_add(&line, value);
    } else {
        buf_add_text(&line, WRAPPED);
        digest_add_base64(&line, value);
        buf_add_text(&line, "?=");
    }
    struct str text;
    return buf_finish(&line, &text, err) && curl_util_list_add(list, text.ptr, err);
}

/* The arguments that the pinned schema marks with x-mcp-header. */
// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static bool add_mirrored(struct curl_slist **list, const struct json *schema,
                         const struct json *value, struct error *err)
{
    JSON_EACH (property, json_get(schema, "properties")) {
        const struct json *given = json_find(value, property->key);
        if (given && !add_mirrored(list, property, given, err))
            return false;
    }
    const struct str name = json_get_string(schema, "x-mcp-header");
    if (!name.ptr || !(value->text.ptr || value->type == JSON_BOOL))
        return true;
    if (!str_is_name(name, HTTP_TOOL_TOKEN_MARKS, NAME_BYTES))
        return fail(err, ERR_INVALID, "its tool names a malformed header");
    const struct str truth = str_from(value->truth ? "true" : "false");
    return add_header(list, "Mcp-Param-", name, value->type == JSON_BOOL ? truth : value->text,
                      err);
}

static bool add_routing(const struct exchange *exchange, struct curl_slist **list,
                        struct error *err)
{
    const struct json *tool = exchange->definition;
    return add_header(list, "Mcp-", STR("Method"), str_from(exchange->method), err) &&
           (!tool || (add_header(list, "Mcp-", STR("Name"), json_get_string(tool, "name"), err) &&
                      add_mirrored(list, json_get(tool, "inputSchema"), exchange->arguments, err)));
}

/* All but the credential. `exchange` is NULL for a message that needs no answer. */
static bool add_headers(const struct rpc_client *rpc, const struct exchange *exchange,
                        struct curl_slist **list, struct error *err)
{
    const struct str version = str_from(rpc->version), session = str_from(rpc->session);
    return curl_util_list_add(list, "Content-Type: application/json", err) &&
           curl_util_list_add(list, "Accept: application/json, text/event-stream", err) &&
           curl_util_list_add(list, "Expect:", err) &&
           (!version.len || add_header(list, "MCP-", STR("Protocol-Version"), version, err)) &&
           (!session.len || add_header(list, "Mcp-", STR("Session-Id"), session, err)) &&
           (!exchange || !rpc_client_is_stateless(rpc) || add_routing(exchange, list, err));
}

/* `header` is one more, or NULL. */
static bool prepare(struct post *post, const char *method, struct str message, const char *header,
                    struct error *err)
{
    struct remote_job *job = &post->conversation->job;
    struct http_request *http = &post->http;
    return transfer_begin(&http->transfer, job, json_get_string(job->run, "url").ptr, "https http",
                          err) &&
           add_headers(post->conversation->rpc, post->exchange, &http->headers, err) &&
           (!header || curl_util_list_add(&http->headers, header, err)) &&
           http_request_authorize(http, err) &&
           http_request_prepare(http, method, message, on_body, post, err);
}

static bool take_refusal(struct post *post, long status, struct error *err)
{
    static const struct json no_details = {.type = JSON_OBJECT};
    struct conversation *conversation = post->conversation;
    /* A stateless server turns the handshake down with any body, or none. */
    if (post->exchange && !conversation->rpc->version[0] && (status == 400 || status == 404)) {
        post->exchange->error = &no_details;
        return true;
    }
    conversation->forgotten = status == 404 && conversation->rpc->session[0];
    if (post->exchange && !conversation->forgotten && take_body(post, err) && post->exchange->error)
        return true;
    if (status >= 200)
        conversation->job.report->http_status = status;
    return fail(err, ERR_INVALID, "answered with HTTP status %ld", status);
}

static struct post post_for(struct conversation *conversation, struct exchange *exchange,
                            struct sse_place place)
{
    return (struct post){.conversation = conversation,
                         .exchange = exchange,
                         .body = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES),
                         .sse = sse_begin(place)};
}

/* Carries the prepared request out. True if it needs no answer, or has got it. */
static bool perform(struct post *post, struct error *err)
{
    struct conversation *conversation = post->conversation;
    struct exchange *exchange = post->exchange;
    const bool whole = transfer_perform(&post->http.transfer, err);
    conversation->delivered |= post->http.connected;
    if (post->faulted) {
        *err = post->fault;
        return false;
    }
    if (exchange && rpc_client_is_answered(exchange)) {
        /* Time may have run out just after it came. */
        conversation->job.report->limit = LIMIT_NONE;
        return true;
    }
    const long status = http_request_status(&post->http);
    if (!whole)
        return fail_context(err, "gave no answer");
    if (status / 100 != 2 && post->resumes)
        return fail(err, ERR_INVALID,
                    "ended its reply without an answer, and would not resume it (HTTP status %ld)",
                    status);
    if (status / 100 != 2)
        return take_refusal(post, status, err);
    if (exchange && post->body.len && !take_body(post, err))
        return false;
    return !exchange || rpc_client_is_answered(exchange) ||
           fail(err, ERR_RETRY, "ended its reply without an answer");
}

/* For a request that has failed. */
static bool may_resume(const struct post *post)
{
    const struct report *report = post->conversation->job.report;
    return post->sse.place.last_id[0] && !post->faulted && report->limit == LIMIT_NONE &&
           !report->stopped && !rpc_client_is_stateless(post->conversation->rpc);
}

/* The transfer that follows notices a deadline or a stop order. */
static void pause_for(const struct remote_job *job, int64_t asked_ms)
{
    const int64_t ms = asked_ms < 0 ? USUAL_PAUSE_MS : MAX(asked_ms, SHORTEST_PAUSE_MS);
    await_readable(job->stop_fd, (int)MAX(MIN(ms, job->deadline - clock_monotonic_ms()), 0));
}

static bool resume(struct conversation *conversation, struct exchange *exchange,
                   struct sse_place place, struct error *err)
{
    for (int failed = 0; failed < FAILED_RESUMPTIONS;) {
        pause_for(&conversation->job, place.retry_ms);
        CLEANUP(post_release) struct post post = post_for(conversation, exchange, place);
        char header[sizeof "Last-Event-ID: " + sizeof place.last_id];
        snprintf(header, sizeof header, "Last-Event-ID: %s", place.last_id);
        post.resumes = true;
        if (!prepare(&post, "GET", (struct str){0}, header, err))
            return fail_context(err, "ended its reply without an answer, and cannot be called");
        if (perform(&post, err))
            return true;
        if (!may_resume(&post))
            return false;
        failed = is_event_stream(&post) ? 0 : failed + 1;
        place = post.sse.place;
    }
    return false;
}

static bool send_post(struct conversation *conversation, struct str message,
                      struct exchange *exchange, struct error *err)
{
    CLEANUP(post_release) struct post post = post_for(conversation, exchange, SSE_START);
    if (!prepare(&post, "POST", message, NULL, err))
        return fail_context(err, "cannot be called");
    return perform(&post, err) ||
           (may_resume(&post) && resume(conversation, exchange, post.sse.place, err));
}

const struct transport transport_http = {.send = send_post};

bool transport_http_leave(struct conversation *conversation, struct error *err)
{
    CLEANUP(post_release) struct post post = post_for(conversation, NULL, SSE_START);
    return prepare(&post, "DELETE", STR(""), NULL, err) &&
           transfer_perform(&post.http.transfer, err);
}

/* http - streamable HTTP: a POST for each message, answered by JSON or by a stream of events.
 *
 * No redirect is followed, and no stream is resumed.
 */
#include "common/text.h"
#include "executor/mcp/headers.h"
#include "executor/mcp/sse.h"
#include "executor/remote/http_request.h"

#include <stdio.h>

struct post {
    struct conversation *conversation;
    struct exchange *exchange; /* or NULL */
    struct http_request query;
    struct buf body; /* of an answer that is no stream */
    struct sse events;
    bool faulted;
    struct error fault;
};

static void post_release(struct post *post)
{
    http_request_release(&post->query);
    buf_release(&post->body);
    sse_release(&post->events);
}

static bool is_event_stream(const struct post *post)
{
    struct str type, rest;
    str_cut(http_request_header(&post->query, "Content-Type"), ';', &type, &rest);
    return http_request_status(&post->query) / 100 == 2 &&
           str_is_caseless(str_trim(type), "text/event-stream");
}

static bool take_body(struct post *post, struct error *err)
{
    struct str text;
    return buf_finish(&post->body, &text, err) && rpc_client_take(post->exchange, text, err);
}

static bool keep_session(struct post *post, struct error *err)
{
    struct rpc_client *link = post->conversation->link;
    const struct str session = http_request_header(&post->query, "Mcp-Session-Id");
    if (link->version[0] || http_request_status(&post->query) / 100 != 2)
        return true;
    if (session.len >= sizeof link->session || text_has_control(session))
        return fail(err, ERR_INVALID, "sent a malformed session id");
    snprintf(link->session, sizeof link->session, "%.*s", STR_ARG(session));
    return true;
}

static bool take_bytes(struct post *post, struct str bytes, struct error *err)
{
    if (!rpc_client_count(post->conversation, bytes.len,
                          post->body.len + sse_pending(&post->events) + bytes.len, err) ||
        (post->exchange && !keep_session(post, err)))
        return false;
    if (post->exchange && is_event_stream(post))
        return sse_take(&post->events, post->exchange, bytes, err);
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

static bool prepare(struct post *post, const char *method, struct str message, struct error *err)
{
    struct remote_job *job = &post->conversation->job;
    struct http_request *query = &post->query;
    return transfer_begin(&query->transfer, job, json_get_string(job->run, "url").ptr, "https http",
                          err) &&
           headers_add(post->conversation->link, post->exchange, &query->headers, err) &&
           http_request_authorize(query, err) &&
           http_request_prepare(query, method, message, on_body, post, err);
}

static bool take_refusal(struct post *post, long status, struct error *err)
{
    static const struct json no_details = {.type = JSON_OBJECT};
    struct conversation *conversation = post->conversation;
    /* A stateless server turns the handshake down with any body, or none. */
    if (post->exchange && !conversation->link->version[0] && (status == 400 || status == 404)) {
        post->exchange->error = &no_details;
        return true;
    }
    conversation->forgotten = status == 404 && conversation->link->session[0];
    if (post->exchange && !conversation->forgotten && take_body(post, err) && post->exchange->error)
        return true;
    if (status >= 200)
        conversation->job.report->http_status = status;
    return fail(err, ERR_INVALID, "answered with HTTP status %ld", status);
}

static struct post post_for(struct conversation *conversation, struct exchange *exchange)
{
    return (struct post){.conversation = conversation,
                         .exchange = exchange,
                         .body = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES),
                         .events = sse_begin()};
}

static bool send_post(struct conversation *conversation, struct str message,
                      struct exchange *exchange, struct error *err)
{
    CLEANUP(post_release) struct post post = post_for(conversation, exchange);
    if (!prepare(&post, "POST", message, err))
        return fail_context(err, "cannot be called");
    const bool whole = transfer_perform(&post.query.transfer, err);
    conversation->delivered |= post.query.connected;
    if (post.faulted) {
        *err = post.fault;
        return false;
    }
    if (exchange && rpc_client_is_answered(exchange)) {
        /* Time may have run out just after it came. */
        conversation->job.report->limit = LIMIT_NONE;
        return true;
    }
    if (!whole)
        return fail_context(err, "gave no answer");
    if (http_request_status(&post.query) / 100 != 2)
        return take_refusal(&post, http_request_status(&post.query), err);
    if (exchange && post.body.len && !take_body(&post, err))
        return false;
    return !exchange || rpc_client_is_answered(exchange) ||
           fail(err, ERR_RETRY, "ended its reply without an answer");
}

const struct transport transport_http = {.send = send_post};

bool transport_http_leave(struct conversation *conversation, struct error *err)
{
    CLEANUP(post_release) struct post post = post_for(conversation, NULL);
    return prepare(&post, "DELETE", STR(""), err) && transfer_perform(&post.query.transfer, err);
}

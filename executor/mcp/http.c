/* http - streamable HTTP: a POST for each message, answered by JSON or by a stream of events.
 *
 * No redirect is followed, and no stream is resumed.
 */
#include "common/text.h"
#include "executor/mcp/events.h"
#include "executor/mcp/headers.h"
#include "executor/remote/transfer.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define CREDENTIAL_BYTES (256 * KIB)

struct post {
    struct conversation *conversation;
    struct exchange *exchange; /* or NULL */
    struct transfer transfer;
    struct curl_slist *headers;
    struct buf body; /* of an answer that is no stream */
    struct events events;
    bool faulted;
    struct error fault;
};

static void post_release(struct post *post)
{
    transfer_release(&post->transfer);
    for (const struct curl_slist *header = post->headers; header; header = header->next)
        sodium_memzero(header->data, strlen(header->data));
    curl_slist_free_all(post->headers);
    buf_release(&post->body);
    events_release(&post->events);
}

static long status_of(const struct post *post)
{
    long status = 0;
    curl_easy_getinfo(post->transfer.curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static struct str header_of(const struct post *post, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(post->transfer.curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? str_from(header->value)
               : (struct str){0};
}

static bool is_event_stream(const struct post *post)
{
    struct str type, rest;
    str_cut(header_of(post, "Content-Type"), ';', &type, &rest);
    return status_of(post) / 100 == 2 && str_is_caseless(str_trim(type), "text/event-stream");
}

static bool take_body(struct post *post, struct error *err)
{
    struct str text;
    return buf_finish(&post->body, &text, err) && link_take(post->exchange, text, err);
}

static bool keep_session(struct post *post, struct error *err)
{
    struct link *link = post->conversation->link;
    const struct str session = header_of(post, "Mcp-Session-Id");
    if (link->version[0] || status_of(post) / 100 != 2)
        return true;
    if (session.len >= sizeof link->session || text_has_control(session))
        return fail(err, ERR_INVALID, "sent a malformed session id");
    snprintf(link->session, sizeof link->session, "%.*s", STR_ARG(session));
    return true;
}

static bool take_bytes(struct post *post, struct str bytes, struct error *err)
{
    if (!link_count(post->conversation, bytes.len,
                    post->body.len + events_pending(&post->events) + bytes.len, err) ||
        (post->exchange && !keep_session(post, err)))
        return false;
    if (post->exchange && is_event_stream(post))
        return events_take(&post->events, post->exchange, bytes, err);
    buf_add(&post->body, bytes);
    return true;
}

/* A stream that stays open after its answer is broken off. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static size_t on_body(char *bytes, size_t size, size_t count, void *argument)
{
    struct post *post = argument;
    post->faulted = !take_bytes(post, (struct str){bytes, size * count}, &post->fault);
    return post->faulted || (post->exchange && link_is_answered(post->exchange)) ? 0 : size * count;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static int on_connected(void *argument, char *peer, char *own, int peer_port, int own_port)
{
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    ((struct post *)argument)->conversation->delivered = true;
    return CURL_PREREQFUNC_OK;
}

static bool set_options(struct post *post, struct str message)
{
    CURL *curl = post->transfer.curl;
    /* Under HTTP/2 libcurl would send a refused request again. */
    return !curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)message.len) &&
           !curl_easy_setopt(curl, CURLOPT_POSTFIELDS, message.ptr) &&
           !curl_easy_setopt(curl, CURLOPT_USERAGENT, "warden/" WARDEN_VERSION) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, post->headers) &&
           !curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_connected) &&
           !curl_easy_setopt(curl, CURLOPT_PREREQDATA, post) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, post);
}

static bool prepare(struct post *post, struct str message, struct error *err)
{
    struct remote_job *job = &post->conversation->job;
    const struct json *auth = json_get(job->run, "auth");
    if (!transfer_begin(&post->transfer, job, json_get_string(job->run, "url").ptr, "https http",
                        err) ||
        !headers_add(post->conversation->link, post->exchange, &post->headers, err))
        return false;
    CLEANUP(buf_wipe) struct buf credential = buf_with_limit(CREDENTIAL_BYTES);
    struct str line;
    if (auth &&
        !(secrets_add_header(job->secrets, auth, post->transfer.host, &credential, err) &&
          buf_finish(&credential, &line, err) && easy_list_add(&post->headers, line.ptr, err)))
        return false;
    return set_options(post, message) || fail(err, ERR_INTERNAL, "libcurl refused an option");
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
                         .body = buf_with_limit(2 * LINK_MESSAGE_BYTES),
                         .events = events_begin()};
}

static bool send_post(struct conversation *conversation, struct str message,
                      struct exchange *exchange, struct error *err)
{
    CLEANUP(post_release) struct post post = post_for(conversation, exchange);
    if (!prepare(&post, message, err))
        return fail_context(err, "cannot be called");
    const bool whole = transfer_perform(&post.transfer, err);
    if (post.faulted) {
        *err = post.fault;
        return false;
    }
    if (exchange && link_is_answered(exchange)) {
        /* Time may have run out just after it came. */
        conversation->job.report->limit = LIMIT_NONE;
        return true;
    }
    if (!whole)
        return fail_context(err, "gave no answer");
    if (status_of(&post) / 100 != 2)
        return take_refusal(&post, status_of(&post), err);
    if (exchange && post.body.len && !take_body(&post, err))
        return false;
    return !exchange || link_is_answered(exchange) ||
           fail(err, ERR_RETRY, "ended its reply without an answer");
}

const struct transport transport_http = {.send = send_post};

bool transport_http_leave(struct conversation *conversation, struct error *err)
{
    CLEANUP(post_release) struct post post = post_for(conversation, NULL);
    return prepare(&post, STR(""), err) &&
           (!curl_easy_setopt(post.transfer.curl, CURLOPT_CUSTOMREQUEST, "DELETE") ||
            fail(err, ERR_INTERNAL, "libcurl refused an option")) &&
           transfer_perform(&post.transfer, err);
}

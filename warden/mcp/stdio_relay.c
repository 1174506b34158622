#include "warden/mcp/stdio_relay.h"
#include "common/digest.h"
#include "common/io.h"
#include "common/log.h"
#include "warden/mcp/rpc.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

enum { MAX_POSTS = 60 }; /* below the warden's limits for one address and one agent */

/* One message, from its POST to the end of the reply. */
struct post {
    LIST_ENTRY(post) link;
    struct relay *relay;
    struct arena arena;
    struct str message;
    struct rpc rpc;
    struct buf line; /* of the reply, so far */
    bool answered;

    /* Under the relay's lock. */
    bool reply_begun;    /* so the warden knows the call */
    bool cancelled;      /* the client wants to hear no more of it */
    struct post *cancel; /* held back until then, or it could overtake the call */
};

struct relay {
    const struct http_call *warden;
    struct digest session;  /* sets our JSON-RPC ids apart from other clients' */
    pthread_mutex_t output; /* keeps lines whole */
    pthread_mutex_t lock;
    pthread_cond_t ended;
    struct revision {
        char text[16];
    } revision; /* that the handshake has settled, or empty */
    LIST_HEAD(, post) posts;
    size_t count;
    size_t cancels; /* under way or held back. A retry must not overtake one */
    /* Each thread joins the one that ended before it. None may outlive the program, whose exit
     * would take libcurl away while the thread closes its handle. */
    pthread_t last_ended;
    bool any_ended;
};

static void post_free(struct post *post)
{
    buf_release(&post->line);
    arena_release(&post->arena);
    free(post);
}
DEFINE_CLEANUP(struct post *, post_free)

static void print(struct relay *relay, struct str message)
{
    struct error err = {0};
    pthread_mutex_lock(&relay->output);
    if (!io_write_all(STDOUT_FILENO, message, &err) ||
        !io_write_all(STDOUT_FILENO, STR("\n"), &err))
        _exit(EXIT_FAILURE); /* the client has gone; hanging up tells the warden */
    pthread_mutex_unlock(&relay->output);
}

static void print_error(struct relay *relay, const struct json *id, enum rpc_code code,
                        const char *text)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(RPC_REPLY_BYTES);
    struct str message = {0};
    struct error err = {0};
    rpc_write_error(&out, id, code, text);
    if (buf_finish(&out, &message, &err))
        print(relay, message);
}

static bool is_wanted(struct post *post)
{
    pthread_mutex_lock(&post->relay->lock);
    const bool wanted = post->rpc.id && !post->cancelled;
    pthread_mutex_unlock(&post->relay->lock);
    return wanted;
}

static void note_revision(struct relay *relay, const struct json *answer)
{
    const struct str agreed = json_get_string(json_get(answer, "result"), "protocolVersion");
    pthread_mutex_lock(&relay->lock);
    snprintf(relay->revision.text, sizeof relay->revision.text, "%.*s", STR_ARG(agreed));
    pthread_mutex_unlock(&relay->lock);
}

static struct revision revision_of(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    const struct revision revision = relay->revision;
    pthread_mutex_unlock(&relay->lock);
    return revision;
}

/* A line is a whole body, or a part of an event. The warden writes no message over two. */
static void pass_line(struct post *post, struct error *refusal)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(4 * RPC_REPLY_BYTES);
    struct str line = {0};
    const struct json *message = NULL;
    struct error ignored = {0};
    if (!buf_finish(&post->line, &line, &ignored))
        return;
    line = str_trim(str_starts(line, STR("data:")) ? str_skip(line, strlen("data:")) : line);
    if (!json_parse(&arena, line, 2 * JSON_MESSAGE_DEPTH, &message, &ignored))
        return;
    if (json_get(message, "jsonrpc")) {
        post->answered |= json_get(message, "id") != NULL;
        if (str_is(post->rpc.method, "initialize"))
            note_revision(post->relay, message);
        if (is_wanted(post))
            print(post->relay, line);
    } else if (refusal && json_get_string(message, "error").len) {
        error_set(refusal, ERR_INVALID, "%s", json_get_string(message, "error").ptr);
    }
}

static void *post_thread(void *argument);

/* The relay's lock is held, and the post has been counted. */
static void start_post(struct post *post)
{
    pthread_t thread;
    LIST_INSERT_HEAD(&post->relay->posts, post, link);
    if (pthread_create(&thread, NULL, post_thread, post) != 0) {
        log_error("cannot start a thread");
        _exit(EXIT_FAILURE);
    }
}

static void note_reply_begun(struct post *post)
{
    pthread_mutex_lock(&post->relay->lock);
    post->reply_begun = true;
    if (post->cancel)
        start_post(TAKE(post->cancel));
    pthread_mutex_unlock(&post->relay->lock);
}

static void take_piece(void *context, struct str piece)
{
    struct post *post = context;
    note_reply_begun(post);
    struct str part = {0};
    while (str_cut(piece, '\n', &part, &piece)) {
        buf_add(&post->line, part);
        pass_line(post, NULL);
        buf_clear(&post->line);
    }
    buf_add(&post->line, part);
}

static bool make_header(struct arena *arena, const char *name, struct str value, struct str *out,
                        struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(2 * RPC_MAX_BYTES);
    buf_printf(&line, "%s: ", name);
    if (value.len == 0 || str_is_name(value, "/_.-", KIB)) /* libcurl leaves out an empty one */
        buf_add(&line, value);
    else
        rpc_add_wrapped(&line, value);
    return arena_copy_buf(arena, &line, out, err);
}

static bool send_post(struct post *post, struct error *err)
{
    const struct rpc *rpc = &post->rpc;
    struct arena *arena = &post->arena;
    const struct revision agreed = revision_of(post->relay);
    const struct str version = rpc->stateless ? rpc->version : str_from(agreed.text);
    struct str headers[5] = {STR("Accept: application/json, text/event-stream")};
    if (!make_header(arena, "Mcp-Session-Id", str_from(post->relay->session.hex), &headers[1],
                     err) ||
        !make_header(arena, "MCP-Protocol-Version", version, &headers[2], err) ||
        !make_header(arena, "Mcp-Method", rpc->method, &headers[3], err) ||
        !make_header(arena, "Mcp-Name", json_get_string(rpc->params, "name"), &headers[4], err))
        return false;

    struct http_call call = *post->relay->warden;
    call.json = post->message;
    call.headers = (struct str_list){headers, ARRAY_LEN(headers)};
    call.take_piece = take_piece;
    call.context = post;
    struct http_reply reply = {0};
    if (!http_send(arena, &call, &reply, err))
        return post->answered;
    error_set(err, ERR_RETRY, "%s answered %ld with no MCP message; check WARDEN_URL",
              call.base_url, reply.status);
    pass_line(post, err);
    return post->answered || (!rpc->id && reply.status == 202);
}

static void *post_thread(void *argument)
{
    struct post *post = argument;
    struct relay *relay = post->relay;
    struct error err = {0};
    if (!send_post(post, &err)) {
        log_warning("%s", err.text);
        if (is_wanted(post))
            print_error(relay, post->rpc.id, RPC_INTERNAL_ERROR, err.text);
    }
    note_reply_begun(post);
    pthread_mutex_lock(&relay->lock);
    LIST_REMOVE(post, link);
    relay->cancels -= rpc_cancelled_id(&post->rpc) != NULL;
    post_free(post);
    relay->count--;
    const pthread_t previous = TAKE_LEAVING(relay->last_ended, pthread_self());
    const bool has_previous = TAKE_LEAVING(relay->any_ended, true);
    pthread_cond_signal(&relay->ended);
    pthread_mutex_unlock(&relay->lock);
    if (has_previous)
        pthread_join(previous, NULL);
    return NULL;
}

/* The relay's lock is held. */
static struct post *find_target(const struct relay *relay, const struct json *id)
{
    for (struct post *post = LIST_FIRST(&relay->posts); id && post; post = LIST_NEXT(post, link)) {
        const struct json *own = post->rpc.id;
        if (own && !post->cancelled && own->type == id->type && str_equal(own->text, id->text))
            return post;
    }
    return NULL;
}

static void dispatch(struct relay *relay, struct post *post)
{
    pthread_mutex_lock(&relay->lock);
    const struct json *cancelled = rpc_cancelled_id(&post->rpc);
    const bool is_call = str_is(post->rpc.method, "tools/call");
    struct post *target = find_target(relay, cancelled);
    while (!target && (relay->count >= MAX_POSTS || (is_call && relay->cancels)))
        pthread_cond_wait(&relay->ended, &relay->lock);
    relay->count++;
    relay->cancels += cancelled != NULL;
    if (target)
        target->cancelled = true;
    if (target && !target->reply_begun)
        target->cancel = post;
    else
        start_post(post);
    pthread_mutex_unlock(&relay->lock);
}

static void take_line(struct relay *relay, const struct buf *line)
{
    CLEANUP(post_freep) struct post *post = malloc(sizeof *post);
    if (!post) {
        print_error(relay, NULL, RPC_INTERNAL_ERROR, "out of memory");
        return;
    }
    *post = (struct post){.relay = relay,
                          .arena = arena_with_limit(RPC_REPLY_BYTES),
                          .line = buf_with_limit(RPC_REPLY_BYTES)};
    enum rpc_code code = RPC_INVALID_REQUEST;
    struct error err = {0};
    if (!arena_copy_buf(&post->arena, line, &post->message, &err) ||
        !rpc_parse(&post->arena, post->message, &post->rpc, &code, &err))
        print_error(relay, post->rpc.id, code, err.text);
    else if (post->message.len > RPC_MAX_BYTES)
        print_error(relay, post->rpc.id, RPC_INVALID_REQUEST, "the message is over 1 MiB");
    else
        dispatch(relay, TAKE(post));
}

bool stdio_relay_run(const struct http_call *warden, struct error *err)
{
    struct relay relay = {.warden = warden,
                          .session = digest_random(),
                          .output = PTHREAD_MUTEX_INITIALIZER,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .ended = PTHREAD_COND_INITIALIZER};
    /* Longer than a message may be, so that the refusal of one that is too long has its id. */
    CLEANUP(buf_release) struct buf line = buf_with_limit(16 * RPC_MAX_BYTES);
    while (io_next_line(stdin, &line))
        take_line(&relay, &line);
    const bool ok = !ferror(stdin) || fail_errno(err, "standard input");

    pthread_mutex_lock(&relay.lock);
    while (relay.count)
        pthread_cond_wait(&relay.ended, &relay.lock);
    pthread_mutex_unlock(&relay.lock);
    if (relay.any_ended)
        pthread_join(relay.last_ended, NULL);
    return ok;
}

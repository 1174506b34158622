#include "warden/web/web_request.h"
#include "common/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* Larger bodies are read a few at a time, and parsed by a worker. */
#define SMALL_BODY (16 * KIB)
enum { UPLOADS = 256, UPLOADS_PER_CALLER = 16 };

/* Callers share seven eighths of the connections. A request counts as one, and one more for each
 * SHARE_BYTES that it holds. A caller may have some times as much as is still free, so that however
 * many want more, room is left for the next (dynamic thresholds). A few it may always have. */
#define SHARE_BYTES (32 * KIB)
enum { TIMES_FREE_TO_WAIT = 4, TIMES_FREE_TO_ASK = 16, ALWAYS_SHARED = 4 };

struct web_request {
    struct web_requests *all;
    struct client *client;
    struct exchange *exchange;
    const struct route *route;
    enum { AT_HEADERS, AT_GUARD, AT_UPLOAD, AT_BODY, AT_HANDLER, AT_REPLY, AT_END } stage;
    struct buf body;
    size_t body_bytes; /* the most that it can come to */
    size_t read_bytes;
    bool is_answering;

    char caller[160];
    struct turn share, upload;
    struct work work;
    atomic_int arrivals; /* of the two that the next step waits for: the last step, and its waker */
    STAILQ_ENTRY(web_request) link;
};

bool web_requests_init(struct web_requests *all, const struct service *service, struct error *err)
{
    *all = (struct web_requests){.service = service,
                                 .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    if (all->wake_fd < 0)
        return fail_errno(err, "eventfd");
    clients_init(&all->clients, service->config);
    turn_queue_init(&all->shares, 0);
    turn_queue_init(&all->uploads, UPLOADS_PER_CALLER);
    STAILQ_INIT(&all->woken);
    return workers_new(&all->workers, err);
}

void web_requests_release(struct web_requests *all)
{
    workers_free(all->workers);
    closep(&all->wake_fd);
}

/* Any thread. */
static void return_to_loop(struct web_request *request)
{
    struct web_requests *all = request->all;
    pthread_mutex_lock(&all->lock);
    if (STAILQ_EMPTY(&all->woken))
        eventfd_write(all->wake_fd, 1);
    STAILQ_INSERT_TAIL(&all->woken, request, link);
    pthread_mutex_unlock(&all->lock);
}

/* Any thread. A waker may be called before the step that started its work has returned. */
static void arrive(void *context)
{
    struct web_request *request = context;
    if (++request->arrivals == 2) {
        request->arrivals = 0;
        return_to_loop(request);
    }
}

/* False if it waits. */
static bool run_step(struct web_request *request, handler_fn *step)
{
    routes_run(step, request->exchange);
    if (!request->exchange->next)
        return true;
    arrive(request);
    return false;
}

static enum MHD_Result suspend(struct web_request *request)
{
    request->all->waiting++;
    clients_set_state(&request->all->clients, request->client, CLIENT_SERVED);
    MHD_suspend_connection(request->exchange->connection);
    return MHD_YES;
}

static void start_uploads(struct web_requests *all)
{
    for (struct web_request *next;
         all->upload_count < UPLOADS && (next = turn_queue_take(&all->uploads));) {
        all->upload_count++;
        return_to_loop(next);
    }
}

static void end_upload(struct web_request *request)
{
    if (!request->upload.line)
        return;
    turn_queue_release(&request->all->uploads, &request->upload);
    request->all->upload_count--;
    start_uploads(request->all);
}

static size_t share_of(const struct web_request *request)
{
    return 1 + (request->body_bytes + request->exchange->arena.used) / SHARE_BYTES;
}

/* False if its caller has so much that it has to be refused. */
static bool take_share(struct web_request *request)
{
    struct web_requests *all = request->all;
    struct exchange *x = request->exchange;
    const struct str caller = str_from(request->caller);
    turn_queue_release(&all->shares, &request->share);
    const size_t room = all->clients.limit - all->clients.limit / 8;
    const size_t free = room > all->shares.cost ? room - all->shares.cost : 0;
    const size_t own = turn_queue_cost(&all->shares, caller);
    x->is_crowded = own >= TIMES_FREE_TO_WAIT * free;
    request->share.cost = share_of(request);
    struct error ignored = {0};
    return turn_queue_add(&all->shares, caller, &request->share, &ignored) &&
           (own < ALWAYS_SHARED || own < TIMES_FREE_TO_ASK * free);
}

static void refuse_crowd(struct exchange *x)
{
    struct error ignored = {0};
    x->next = NULL;
    routes_refuse(x, MHD_HTTP_SERVICE_UNAVAILABLE, "You have too many calls open. Try again.");
    if (!exchange_add_header(x, "Retry-After", &ignored, "1"))
        x->reply.header_count = 0;
}

static void free_request(struct web_request *request)
{
    turn_queue_release(&request->all->shares, &request->share);
    exchange_free(request->exchange);
    buf_wipe(&request->body); /* it may hold a password */
    request->all->count--;
    free(request);
}

static void go_on(struct web_request *request)
{
    struct exchange *x = request->exchange;
    if (request->stage == AT_HANDLER) { /* its body has been parsed, and has had its turn */
        end_upload(request);
        /* Else a caller could have us hold a large result for each of its connections. */
        if (request->share.cost != share_of(request) && !take_share(request) && x->next)
            refuse_crowd(x);
    }
    if (x->next && !run_step(request, TAKE(x->next)))
        return;
    if (request->stage == AT_END) {
        free_request(request);
        return;
    }
    request->all->waiting--;
    clients_set_state(&request->all->clients, request->client,
                      request->stage <= AT_BODY ? CLIENT_SENDING : CLIENT_RECEIVING);
    MHD_resume_connection(x->connection);
}

void web_requests_go_on(struct web_requests *all)
{
    struct web_request_list woken = STAILQ_HEAD_INITIALIZER(woken);
    pthread_mutex_lock(&all->lock);
    if (!STAILQ_EMPTY(&all->woken))
        eventfd_read(all->wake_fd, &(eventfd_t){0});
    STAILQ_CONCAT(&woken, &all->woken);
    pthread_mutex_unlock(&all->lock);
    for (struct web_request *next = STAILQ_FIRST(&woken), *at; (at = next);) {
        next = STAILQ_NEXT(at, link);
        go_on(at);
    }
}

/* The only place where libmicrohttpd shows the target before decoding it. */
void *web_request_begin(void *context, const char *target, struct MHD_Connection *connection)
{
    struct web_requests *all = context;
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    CLEANUP(freep) struct web_request *request = calloc(1, sizeof *request);
    if (!client || !request || all->is_closed ||
        !(request->exchange = exchange_new(all->service, connection, target)))
        return NULL;
    request->all = all;
    request->client = client;
    request->exchange->waker = (struct waker){arrive, request};
    clients_set_state(&all->clients, client, CLIENT_SENDING);
    all->count++;
    return TAKE(request);
}

void web_request_end(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode why)
{
    (void)connection;
    struct web_requests *all = context;
    struct web_request *request = TAKE(*state);
    if (!request)
        return;
    struct exchange *x = request->exchange;
    x->reply.sent |= why == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    x->connection = NULL;
    request->stage = AT_END;
    all->answering -= request->is_answering;
    end_upload(request);
    clients_set_state(&all->clients, TAKE(request->client), CLIENT_SENDING);
    if (!x->reply.end || run_step(request, x->reply.end))
        free_request(request);
}

static void leave_worker(void *context)
{
    struct web_request *request = context;
    if (request->exchange->next)
        arrive(request);
    else
        return_to_loop(request);
}

/* False if there is no worker for it. Otherwise the connection is suspended until it is done. */
static bool give_to_worker(struct web_request *request, void (*run)(void *request))
{
    const struct exchange *x = request->exchange;
    struct error err = {0};
    request->work = (struct work){run, leave_worker, .context = request};
    if (workers_add(request->all->workers, str_from(request->caller), &request->work, &err))
        return suspend(request) == MHD_YES;
    log_error("%s %.*s: %s", x->method, STR_ARG(x->path), err.text);
    return false;
}

static void add_more(void *context)
{
    struct exchange *x = ((struct web_request *)context)->exchange;
    routes_run(TAKE(x->reply.more), x);
}

static ssize_t read_stream(void *context, uint64_t position, char *room, size_t size)
{
    (void)position;
    struct web_request *request = context;
    struct exchange *x = request->exchange;
    if (x->reply.taken == x->reply.body.len && (x->reply.taken || x->reply.more_may_block)) {
        if (x->reply.is_broken_off)
            return MHD_CONTENT_READER_END_WITH_ERROR;
        if (!x->reply.more) {
            x->reply.sent = true; /* a client that has all it needs may not wait for the end */
            return MHD_CONTENT_READER_END_OF_STREAM;
        }
        buf_clear(&x->reply.body);
        x->reply.taken = 0;
        if (x->reply.more_may_block)
            return give_to_worker(request, add_more) ? 0 : MHD_CONTENT_READER_END_WITH_ERROR;
        if (!run_step(request, TAKE(x->reply.more))) {
            suspend(request);
            return 0;
        }
    }
    struct str body = {0};
    struct error ignored = {0};
    if (!buf_finish(&x->reply.body, &body, &ignored) || body.len == 0)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    const struct str piece = str_slice(body, x->reply.taken, x->reply.taken + size);
    memcpy(room, piece.ptr, piece.len);
    x->reply.taken += piece.len;
    return (ssize_t)piece.len;
}

static enum MHD_Result send_reply(struct web_request *request)
{
    struct exchange *x = request->exchange;
    request->stage = AT_REPLY;
    end_upload(request);
    clients_set_state(&request->all->clients, request->client, CLIENT_RECEIVING);
    struct error err = {0};
    if (exchange_send(x, read_stream, request, &err))
        return MHD_YES;
    log_warning("%s %.*s: %s", x->method, STR_ARG(x->path), err.text);
    return MHD_NO;
}

static enum MHD_Result count_lengths(void *count, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind, (void)value;
    if (str_is_caseless(str_from(name), "Content-Length") ||
        str_is_caseless(str_from(name), "Transfer-Encoding"))
        ++*(int *)count;
    return MHD_YES;
}

/* A proxy in front of us might take such a body to end elsewhere than we do. */
static bool has_ambiguous_length(const struct exchange *x)
{
    int count = 0;
    MHD_get_connection_values(x->connection, MHD_HEADER_KIND, count_lengths, &count);
    const struct str encoding = exchange_header(x, "Transfer-Encoding");
    return count > 1 || (encoding.ptr && !str_is_caseless(encoding, "chunked"));
}

/* The route and the most that the body can hold; or NULL, with a refusal as the reply. */
static const struct route *accept_headers(struct exchange *x, size_t *body_bytes)
{
    if (has_ambiguous_length(x)) {
        routes_refuse(x, MHD_HTTP_BAD_REQUEST, "The length of the body is ambiguous.");
        return NULL;
    }
    const struct route *route = routes_find(x);
    int64_t length = 0;
    const struct str declared = exchange_header(x, "Content-Length");
    if (route && declared.ptr &&
        (!str_to_int(str_trim(declared), &length) || (uint64_t)length > route->body_limit)) {
        routes_refuse(x, MHD_HTTP_CONTENT_TOO_LARGE, "The body of the request is too large.");
        return NULL;
    }
    if (route)
        *body_bytes =
            exchange_header(x, "Transfer-Encoding").ptr ? route->body_limit : (size_t)length;
    return route;
}

static enum MHD_Result begin_body(struct web_request *request)
{
    struct web_requests *all = request->all;
    struct exchange *x = request->exchange;
    request->stage = AT_BODY;
    if (x->reply.status)
        return MHD_YES;
    if (x->bearer_is_checked)
        clients_note_bearer(&all->clients, request->client, &x->bearer);
    if (x->bearer.name.len) {
        snprintf(request->caller, sizeof request->caller, "%.*s", STR_ARG(x->bearer.name));
    } else {
        const struct peer peer = exchange_peer(x);
        snprintf(request->caller, sizeof request->caller, "%s %s", peer_origin(&peer).address,
                 request->route->path);
    }
    if (!take_share(request))
        refuse_crowd(x);
    if (x->reply.status || request->body_bytes <= SMALL_BODY)
        return MHD_YES;

    struct error ignored = {0};
    request->upload = (struct turn){.item = request, .cost = TURN_COST};
    if (!turn_queue_add(&all->uploads, str_from(request->caller), &request->upload, &ignored))
        return MHD_NO;
    request->stage = AT_UPLOAD;
    start_uploads(all);
    return suspend(request);
}

static enum MHD_Result take_headers(struct web_request *request)
{
    struct exchange *x = request->exchange;
    const struct route *route = request->route = accept_headers(x, &request->body_bytes);
    if (!route)
        return send_reply(request);
    request->body = buf_with_limit(route->body_limit);
    request->stage = AT_GUARD;
    x->last_bearer = routes_is_quick(route) ? request->client->bearer : NULL;
    const bool is_guarded = !routes_is_agents(route) || run_step(request, route->guard);
    x->last_bearer = NULL;
    return is_guarded ? begin_body(request) : suspend(request);
}

static void answer(void *context)
{
    const struct web_request *request = context;
    routes_answer(request->route, request->exchange);
}

static enum MHD_Result take_body(struct web_request *request)
{
    struct exchange *x = request->exchange;
    struct error err = {0};
    if (!buf_finish(&request->body, &x->body, &err))
        return MHD_NO;
    request->stage = AT_HANDLER;
    request->is_answering = true;
    request->all->answering++;
    request->body_bytes = x->body.len;
    if (x->reply.status)
        return send_reply(request);
    if (routes_is_quick(request->route) && x->body.len <= SMALL_BODY)
        return run_step(request, request->route->handler) ? send_reply(request) : suspend(request);
    return give_to_worker(request, answer) ? MHD_YES : MHD_NO;
}

/* The body of a request that has been refused is read, so that the client gets as far as the reply,
 * but is not kept. */
static enum MHD_Result take_piece(struct web_request *request, struct str piece)
{
    request->read_bytes += piece.len;
    if (!request->exchange->reply.status)
        buf_add(&request->body, piece);
    return request->body.state == BUF_OK && request->read_bytes <= request->route->body_limit
               ? MHD_YES
               : MHD_NO;
}

/* Called for the headers, for each piece of the body, and at its end; and once more for whichever
 * of these was suspended. MHD_NO hangs up. */
enum MHD_Result web_request_advance(void *context, struct MHD_Connection *connection,
                                    const char *url, const char *method, const char *version,
                                    const char *piece, size_t *piece_len, void **state)
{
    (void)context, (void)connection, (void)url, (void)version;
    struct web_request *request = *state;
    if (!request)
        return MHD_NO;
    request->exchange->method = method;
    switch (request->stage) {
    case AT_HEADERS:
        return take_headers(request);
    case AT_GUARD:
        return begin_body(request);
    case AT_UPLOAD:
        request->stage = AT_BODY;
        return MHD_YES;
    case AT_BODY:
        return *piece_len ? take_piece(request, (struct str){piece, TAKE_LEAVING(*piece_len, 0)})
                          : take_body(request);
    case AT_HANDLER:
        return send_reply(request);
    default:
        return MHD_NO;
    }
}

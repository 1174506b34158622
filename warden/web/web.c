/* The life of connections and requests, and their limits. routes.c says what answers them. */
#include "warden/web/web.h"
#include "common/clock.h"
#include "common/listener.h"
#include "common/log.h"
#include "warden/web/connection_limit.h"
#include "warden/web/connection_timeout.h"
#include "warden/web/routes.h"
#include "warden/web/tls.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 512, /* half of the usual limit on descriptors */
    REPLY_TIMEOUTS = 4,    /* a reply can be far larger than a request */
    STOP_WAIT_MS = 5000,
};

struct web {
    const struct service *service;
    int64_t timeout_ms;
    int socket;
    struct connection_timeout *watchdog;
    struct connection_limit *census;
    struct arena arena; /* holds the certificate and key */
    struct MHD_Daemon *daemon;
    atomic_int answering;
};

/* A request, from its first line until its reply has left. */
struct call {
    struct exchange *exchange;
    struct watch *watch;
    const struct route *route; /* once the headers have been accepted */
    struct buf body;
    bool answering;
};

static enum MHD_Result on_knock(void *context, const struct sockaddr *address, socklen_t len)
{
    (void)len;
    const struct web *web = context;
    return connection_limit_admits(web->census, address) ? MHD_YES : MHD_NO;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **watch,
                          enum MHD_ConnectionNotificationCode event)
{
    const struct web *web = context;
    const struct sockaddr *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        connection_limit_add(web->census, address);
        const int socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *watch = connection_timeout_add(web->watchdog, socket, web->timeout_ms);
        if (!*watch)
            shutdown(socket, SHUT_RDWR);
    } else {
        connection_limit_remove(web->census, address);
        if (*watch)
            connection_timeout_remove(web->watchdog, *watch);
    }
}

/* The only place where libmicrohttpd shows the target before decoding it. */
static void *on_first_line(void *context, const char *target, struct MHD_Connection *connection)
{
    const struct web *web = context;
    struct watch *watch =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    CLEANUP(freep) struct call *call = calloc(1, sizeof *call);
    if (!watch || !call)
        return NULL;
    connection_timeout_allow(watch, web->timeout_ms);
    call->watch = watch;
    call->exchange = exchange_new(web->service, connection, target);
    return call->exchange ? TAKE(call) : NULL;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)connection;
    struct web *web = context;
    struct call *call = TAKE(*state);
    if (!call)
        return;
    call->exchange->reply.sent |= why == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    exchange_free(call->exchange);
    if (call->answering)
        web->answering--;
    connection_timeout_allow(call->watch, web->timeout_ms);
    buf_wipe(&call->body); /* it may hold a password */
    free(call);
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
static bool has_doubtful_length(const struct exchange *x)
{
    int count = 0;
    MHD_get_connection_values(x->connection, MHD_HEADER_KIND, count_lengths, &count);
    const struct str encoding = exchange_header(x, "Transfer-Encoding");
    return count > 1 || (encoding.ptr && !str_is_caseless(encoding, "chunked"));
}

/* The route, or NULL with a refusal as the reply. */
static const struct route *accept_headers(struct exchange *x)
{
    if (has_doubtful_length(x)) {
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
    return route;
}

static enum MHD_Result send_reply(const struct web *web, struct call *call)
{
    connection_timeout_allow(call->watch,
                             REPLY_TIMEOUTS * web->timeout_ms + call->exchange->reply.sequel.ms);
    struct error err = {0};
    if (exchange_send(call->exchange, &err))
        return MHD_YES;
    log_warning("%s %.*s: %s", call->exchange->method, STR_ARG(call->exchange->path), err.text);
    return MHD_NO;
}

/* Called for the headers, for each piece of the body, and at its end. MHD_NO hangs up. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_len, void **state)
{
    (void)connection, (void)url, (void)version;
    struct web *web = context;
    struct call *call = *state;
    if (!call)
        return MHD_NO;
    struct exchange *x = call->exchange;

    if (!call->route) {
        x->method = method;
        call->route = accept_headers(x);
        if (!call->route)
            return send_reply(web, call);
        call->body = buf_with_limit(call->route->body_limit);
        return MHD_YES;
    }
    if (*piece_len) {
        buf_add(&call->body, (struct str){piece, TAKE_LEAVING(*piece_len, 0)});
        return call->body.state == BUF_OK ? MHD_YES : MHD_NO;
    }

    struct error err = {0};
    if (call->answering || !buf_finish(&call->body, &x->body, &err))
        return MHD_NO;
    connection_timeout_suspend(call->watch);
    call->answering = true;
    web->answering++;
    routes_answer(call->route, x);
    return send_reply(web, call);
}

static bool check_proxies(const struct config *config, struct error *err)
{
    const struct str_list proxies = config_list(config, "trusted_proxies");
    const char *header = config_text(config, "sso_header");
    if (header && !str_is_name(str_from(header), "-_", 128))
        return fail(err, ERR_INVALID, "`sso_header` is a header's name, such as X-Forwarded-User");
    if (header && proxies.count == 0)
        return fail(err, ERR_INVALID,
                    "`sso_header` needs `trusted_proxies`: the addresses that may send it");
    return peer_check_ranges(proxies, err) || fail_context(err, "the setting `trusted_proxies`");
}

bool web_start(const struct service *service, struct web **out, struct error *err)
{
    CLEANUP(web_stopp) struct web *web = calloc(1, sizeof *web);
    if (!web)
        return fail(err, ERR_RETRY, "no memory for the HTTP server");
    web->service = service;
    web->timeout_ms = config_number(service->config, "http_timeout");
    web->socket = -1;
    web->arena = arena_with_limit(8 * MIB);
    web->census = connection_limit_new(service->config, MAX_CONNECTIONS);
    if (!web->census)
        return fail(err, ERR_RETRY, "no memory for the HTTP server");
    struct tls tls = {0};
    if (!check_proxies(service->config, err) ||
        !tls_load(service->config, &web->arena, &tls, err) ||
        !listener_open("listen", config_text(service->config, "listen"), &web->socket, err) ||
        !connection_timeout_start(&web->watchdog, err))
        return false;

    // clang-format off
    web->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | tls.flags,
        0, on_knock, web, on_request, web,
        MHD_OPTION_ARRAY, tls.options,
        MHD_OPTION_LISTEN_SOCKET, web->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, web,
        MHD_OPTION_URI_LOG_CALLBACK, on_first_line, web,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, web,
        MHD_OPTION_END);
    // clang-format on
    if (!web->daemon && tls.flags)
        return fail(err, ERR_INVALID,
                    "cannot start the HTTPS server: `tls.certificate` and `tls.key` have to be PEM "
                    "files that belong together, and the key must have no passphrase");
    if (!web->daemon)
        return fail_errno(err, "cannot start the HTTP server");
    *out = TAKE(web);
    return true;
}

void web_stop(struct web *web)
{
    if (web->daemon) {
        /* Stopping joins the threads, but hangs up first: let the replies leave. */
        web->socket = MHD_quiesce_daemon(web->daemon);
        const int64_t end = clock_monotonic_ms() + STOP_WAIT_MS;
        while (web->answering > 0 && clock_monotonic_ms() < end)
            clock_sleep(10);
        MHD_stop_daemon(web->daemon);
    }
    closep(&web->socket);
    connection_timeout_stop(web->watchdog);
    free(web->census);
    arena_release(&web->arena);
    free(web);
}

/* The life of connections and requests, and their limits. routes.c says what answers them. */
#include "warden/web/web.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/listener.h"
#include "common/log.h"
#include "common/urlencode.h"
#include "warden/web/routes.h"
#include "warden/web/timeouts.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"
enum {
    MAX_CONNECTIONS = 512, /* half of the usual limit on descriptors */
    REPLY_TIMEOUTS = 4,    /* a reply can be far larger than a request */
    STOP_WAIT_MS = 5000,
};

struct web {
    const struct service *service;
    int64_t timeout_ms;
    int socket;
    struct timeouts *timeouts;
    /* peer_origin() of each open connection, so that one address cannot take them all. Only for
     * libmicrohttpd's listening thread, which opens and closes every connection. */
    struct in6_addr origins[MAX_CONNECTIONS];
    size_t origin_count;
    struct arena arena; /* holds the certificate and key */
    struct MHD_Daemon *daemon;
    atomic_int answering;
};

/* A request, from its first line until its reply has left. */
struct web_request {
    struct exchange *exchange;
    struct timeout *timeout;
    const struct route *route; /* once the headers have been accepted */
    struct buf body;
    bool answering;
};

static struct in6_addr origin_of(const struct sockaddr *address)
{
    const struct peer peer = peer_of_socket(address);
    return peer_origin(&peer).bytes;
}

static void forget_origin(struct web *web, struct in6_addr origin)
{
    for (size_t i = 0; i < web->origin_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&web->origins[i], &origin)) {
            web->origins[i] = web->origins[--web->origin_count];
            return;
        }
}

/* Proxies and localhost speak for many, and are always admitted. */
static enum MHD_Result on_accept(void *context, const struct sockaddr *address, socklen_t len)
{
    (void)len;
    const struct web *web = context;
    const struct config *config = web->service->config;
    const struct peer peer = peer_of_socket(address);
    if (peer_is_localhost(&peer) || peer_is_among(&peer, config_list(config, "trusted_proxies")))
        return MHD_YES;
    const struct in6_addr origin = origin_of(address);
    int64_t open = 0;
    for (size_t i = 0; i < web->origin_count; i++)
        open += IN6_ARE_ADDR_EQUAL(&web->origins[i], &origin);
    return open < config_number(config, "connections_per_address") ? MHD_YES : MHD_NO;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **timeout,
                          enum MHD_ConnectionNotificationCode event)
{
    struct web *web = context;
    const struct sockaddr *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        if (web->origin_count < MAX_CONNECTIONS)
            web->origins[web->origin_count++] = origin_of(address);
        const int socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *timeout = timeout_add(web->timeouts, socket, web->timeout_ms);
        if (!*timeout)
            shutdown(socket, SHUT_RDWR);
    } else {
        forget_origin(web, origin_of(address));
        if (*timeout)
            timeout_remove(web->timeouts, *timeout);
    }
}

/* The only place where libmicrohttpd shows the target before decoding it. */
static void *on_first_line(void *context, const char *target, struct MHD_Connection *connection)
{
    const struct web *web = context;
    struct timeout *timeout =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    CLEANUP(freep) struct web_request *request = calloc(1, sizeof *request);
    if (!timeout || !request)
        return NULL;
    timeout_reset(timeout, web->timeout_ms);
    request->timeout = timeout;
    request->exchange = exchange_new(web->service, connection, target);
    return request->exchange ? TAKE(request) : NULL;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)connection;
    struct web *web = context;
    struct web_request *request = TAKE(*state);
    if (!request)
        return;
    request->exchange->reply.sent |= why == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    exchange_free(request->exchange);
    if (request->answering)
        web->answering--;
    timeout_reset(request->timeout, web->timeout_ms);
    buf_wipe(&request->body); /* it may hold a password */
    free(request);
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

/* The route, or NULL with a refusal as the reply. */
static const struct route *accept_headers(struct exchange *x)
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
    return route;
}

static enum MHD_Result send_reply(const struct web *web, struct web_request *request)
{
    timeout_reset(request->timeout,
                  REPLY_TIMEOUTS * web->timeout_ms + request->exchange->reply.stream.ms);
    struct error err = {0};
    if (exchange_send(request->exchange, &err))
        return MHD_YES;
    log_warning("%s %.*s: %s", request->exchange->method, STR_ARG(request->exchange->path),
                err.text);
    return MHD_NO;
}

/* Called for the headers, for each piece of the body, and at its end. MHD_NO hangs up. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_len, void **state)
{
    (void)connection, (void)url, (void)version;
    struct web *web = context;
    struct web_request *request = *state;
    if (!request)
        return MHD_NO;
    struct exchange *x = request->exchange;

    if (!request->route) {
        x->method = method;
        request->route = accept_headers(x);
        if (!request->route)
            return send_reply(web, request);
        request->body = buf_with_limit(request->route->body_limit);
        return MHD_YES;
    }
    if (*piece_len) {
        buf_add(&request->body, (struct str){piece, TAKE_LEAVING(*piece_len, 0)});
        return request->body.state == BUF_OK ? MHD_YES : MHD_NO;
    }

    struct error err = {0};
    if (request->answering || !buf_finish(&request->body, &x->body, &err))
        return MHD_NO;
    timeout_suspend(request->timeout);
    request->answering = true;
    web->answering++;
    routes_answer(request->route, x);
    return send_reply(web, request);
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

static bool read_pem(const struct config *config, struct arena *arena, const char *setting,
                     struct str *out, struct error *err)
{
    const char *path = NULL;
    return config_require(config, setting, &path, err) &&
           (io_read_file(arena, path, MIB, out, err) ||
            fail_context(err, "the setting `%s`", setting));
}

/* Leaves `options` empty if there is no certificate. They point into the arena. */
static bool load_tls(const struct config *config, struct arena *arena,
                     struct MHD_OptionItem options[static 3], struct error *err)
{
    if (!config_text(config, "tls.certificate") && !config_text(config, "tls.key"))
        return true;
    struct str certificate = {0}, key = {0};
    if (!read_pem(config, arena, "tls.certificate", &certificate, err) ||
        !read_pem(config, arena, "tls.key", &key, err))
        return false;
    const char *url = config_text(config, "url");
    if (url && !url_is_https(str_from(url)))
        return fail(err, ERR_INVALID, "with `tls.certificate`, `url` has to start with https://");
    options[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)certificate.ptr};
    options[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key.ptr};
    options[2] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_VERSIONS};
    return true;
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
    struct MHD_OptionItem tls[4] = {{.option = MHD_OPTION_END}};
    if (!check_proxies(service->config, err) || !load_tls(service->config, &web->arena, tls, err) ||
        !listener_open("listen", config_text(service->config, "listen"), &web->socket, err) ||
        !timeouts_start(&web->timeouts, err))
        return false;

    const unsigned tls_flag = tls[0].ptr_value ? MHD_USE_TLS : 0;
    // clang-format off
    web->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | tls_flag,
        0, on_accept, web, on_request, web,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_LISTEN_SOCKET, web->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, web,
        MHD_OPTION_URI_LOG_CALLBACK, on_first_line, web,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, web,
        MHD_OPTION_END);
    // clang-format on
    if (!web->daemon && tls_flag)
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
    timeouts_stop(web->timeouts);
    arena_release(&web->arena);
    free(web);
}

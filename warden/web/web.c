/* The server's loop, and its start and stop. web_request.c takes each request from there. */
#include "warden/web/web.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/listener.h"
#include "common/urlencode.h"
#include "warden/web/web_request.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"
enum { STOP_WAIT_MS = 5000, STOP_ROUND_MS = 10 };

struct web {
    struct web_requests requests;
    int socket;
    struct arena arena; /* holds the certificate and key */
    struct MHD_Daemon *daemon;
    int stop_fd;
    pthread_t loop;
    bool has_loop;
};

static enum MHD_Result on_accept(void *clients, const struct sockaddr *address, socklen_t len)
{
    (void)len;
    return clients_admit(clients, address) ? MHD_YES : MHD_NO;
}

static void on_connection(void *clients, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        const int socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *client = clients_add(
            clients, socket,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
        if (!*client)
            shutdown(socket, SHUT_RDWR);
    } else if (*client) {
        clients_remove(clients, *client);
    }
}

/* Waits for something to do, and does it. `stop_fd` may be -1. Returns whether that is readable. */
static bool take_round(struct web *web, int stop_fd, int most_ms)
{
    struct pollfd events[] = {
        {stop_fd, POLLIN, 0},
        {web->requests.wake_fd, POLLIN, 0},
        {MHD_get_daemon_info(web->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0}};
    const int overdue_ms = clients_cut_overdue(&web->requests.clients);
    int ms = overdue_ms < 0 ? most_ms : MIN(overdue_ms, most_ms);
    MHD_UNSIGNED_LONG_LONG own_ms = 0;
    if (MHD_get_timeout(web->daemon, &own_ms) == MHD_YES)
        ms = (int)MIN(own_ms, (unsigned)ms);
    poll(events, ARRAY_LEN(events), ms);
    web_requests_go_on(&web->requests);
    MHD_run(web->daemon);
    return events[0].revents;
}

static void *run_loop(void *argument)
{
    struct web *web = argument;
    struct web_requests *requests = &web->requests;
    while (!take_round(web, web->stop_fd, (int)HOUR_MS))
        continue;

    /* Stopping hangs up, so let the replies leave. It must not meet a suspended connection. */
    web->socket = MHD_quiesce_daemon(web->daemon);
    requests->is_closed = true;
    const int64_t end = clock_monotonic_ms() + STOP_WAIT_MS;
    while (requests->waiting || (requests->answering && clock_monotonic_ms() < end))
        take_round(web, -1, STOP_ROUND_MS);
    MHD_stop_daemon(TAKE(web->daemon));
    while (requests->count) {
        poll(&(struct pollfd){requests->wake_fd, POLLIN, 0}, 1, -1);
        web_requests_go_on(requests);
    }
    return NULL;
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

static bool check_pair(struct str certificate, struct str key, struct error *err)
{
    gnutls_certificate_credentials_t pair = NULL;
    if (gnutls_certificate_allocate_credentials(&pair) < 0)
        return fail(err, ERR_RETRY, "no memory for the certificate");
    const int code = gnutls_certificate_set_x509_key_mem(
        pair, &(gnutls_datum_t){(unsigned char *)certificate.ptr, (unsigned)certificate.len},
        &(gnutls_datum_t){(unsigned char *)key.ptr, (unsigned)key.len}, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(pair);
    return code >= 0 || fail(err, ERR_INVALID,
                             "`tls.certificate` and `tls.key` have to be PEM files that belong "
                             "together, and the key must have no passphrase");
}

/* Leaves `options` empty if there is no certificate. They point into the arena. */
static bool load_tls(const struct config *config, struct arena *arena,
                     struct MHD_OptionItem options[static 3], struct error *err)
{
    if (!config_text(config, "tls.certificate") && !config_text(config, "tls.key"))
        return true;
    struct str certificate = {0}, key = {0};
    if (!read_pem(config, arena, "tls.certificate", &certificate, err) ||
        !read_pem(config, arena, "tls.key", &key, err) || !check_pair(certificate, key, err))
        return false;
    const char *url = config_text(config, "url");
    if (url && !url_is_https(str_from(url)))
        return fail(err, ERR_INVALID, "with `tls.certificate`, `url` has to start with https://");
    options[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)certificate.ptr};
    options[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key.ptr};
    options[2] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_VERSIONS};
    return true;
}

bool web_check_settings(const struct config *config, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(8 * MIB);
    struct MHD_OptionItem tls[3];
    return check_proxies(config, err) && load_tls(config, &arena, tls, err);
}

bool web_start(const struct service *service, struct web **out, struct error *err)
{
    CLEANUP(web_stopp) struct web *web = calloc(1, sizeof *web);
    if (!web)
        return fail(err, ERR_RETRY, "no memory for the HTTP server");
    web->stop_fd = eventfd(0, EFD_CLOEXEC);
    web->socket = -1;
    web->arena = arena_with_limit(8 * MIB);
    struct MHD_OptionItem tls[4] = {{.option = MHD_OPTION_END}};
    if (!web_requests_init(&web->requests, service, err) ||
        (web->stop_fd < 0 && !fail_errno(err, "eventfd")) || !check_proxies(service->config, err) ||
        !load_tls(service->config, &web->arena, tls, err) ||
        !listener_open("listen", config_text(service->config, "listen"), &web->socket, err))
        return false;

    const unsigned tls_flag = tls[0].ptr_value ? MHD_USE_TLS : 0;
    struct clients *clients = &web->requests.clients;
    // clang-format off
    web->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | tls_flag,
        0, on_accept, clients, web_request_advance, &web->requests,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_LISTEN_SOCKET, web->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)clients->limit,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, clients,
        MHD_OPTION_URI_LOG_CALLBACK, web_request_begin, &web->requests,
        MHD_OPTION_NOTIFY_COMPLETED, web_request_end, &web->requests,
        MHD_OPTION_END);
    // clang-format on
    if (!web->daemon)
        return fail_errno(err, "cannot start the HTTP server");
    errno = pthread_create(&web->loop, NULL, run_loop, web);
    if (errno)
        return fail_errno(err, "cannot start a thread");
    web->has_loop = true;
    *out = TAKE(web);
    return true;
}

void web_stop(struct web *web)
{
    if (web->has_loop) {
        eventfd_write(web->stop_fd, 1);
        pthread_join(web->loop, NULL);
    } else if (web->daemon) {
        web->socket = MHD_quiesce_daemon(web->daemon);
        MHD_stop_daemon(web->daemon);
    }
    closep(&web->socket);
    closep(&web->stop_fd);
    web_requests_release(&web->requests);
    arena_release(&web->arena);
    free(web);
}

#include "executor/remote/transfer.h"

#include "common/clock.h"
#include "common/host.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The zeroed str if the URL has no such part. */
static struct str part_of(const struct transfer *transfer, CURLUPart part)
{
    char *text = NULL;
    struct str copy = {0};
    struct error ignored;
    const bool found = curl_url_get(transfer->url, part, &text, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                       arena_copy(transfer->job->arena, str_from(text), &copy, &ignored);
    curl_free(text);
    return found ? copy : (struct str){0};
}

/* By libcurl's own parser, so that the host which is checked is the one that it will name. */
static bool read_url(struct transfer *transfer, const char *url, const char *schemes,
                     struct error *err)
{
    int64_t port = 0;
    if (curl_url_set(transfer->url, CURLUPART_URL, url, 0) != CURLUE_OK ||
        part_of(transfer, CURLUPART_USER).ptr || part_of(transfer, CURLUPART_ZONEID).ptr ||
        !str_to_int(part_of(transfer, CURLUPART_PORT), &port))
        return fail(err, ERR_INVALID, "the URL is malformed, or has user info");
    transfer->port = (uint16_t)port;
    transfer->scheme = part_of(transfer, CURLUPART_SCHEME);
    if (!str_is_among(transfer->scheme, schemes))
        return fail(err, ERR_INVALID, "the URL's scheme is not among: %s", schemes);
    if (!host_parse(transfer->job->arena, part_of(transfer, CURLUPART_HOST), &transfer->host, err))
        return fail(err, err->kind, "the URL %s", err->text);
    return curl_url_set(transfer->url, CURLUPART_HOST, transfer->host.ptr, 0) == CURLUE_OK ||
           fail(err, ERR_RETRY, "out of memory");
}

static bool is_on_route(const struct transfer *transfer, const struct curl_sockaddr *peer)
{
    if (transfer->route.proxy) /* which is all that libcurl dials then */
        return true;
    const void *generic = &peer->addr;
    const struct sockaddr_in *v4 = generic;
    const struct sockaddr_in6 *v6 = generic;
    const bool is_v4 = peer->family == AF_INET;
    if ((!is_v4 && peer->family != AF_INET6) ||
        ntohs(is_v4 ? v4->sin_port : v6->sin6_port) != transfer->port)
        return false;
    for (size_t i = 0; i < transfer->route.count; i++) {
        struct in6_addr allowed;
        if (inet_pton(peer->family, transfer->route.addresses[i], &allowed) == 1 &&
            (is_v4 ? memcmp(&allowed, &v4->sin_addr, sizeof v4->sin_addr) == 0
                   : IN6_ARE_ADDR_EQUAL(&allowed, &v6->sin6_addr)))
            return true;
    }
    return false;
}

static curl_socket_t open_socket(void *argument, curlsocktype purpose, struct curl_sockaddr *peer)
{
    (void)purpose;
    struct transfer *transfer = argument;
    int fd = CURL_SOCKET_BAD;
    pthread_mutex_lock(&transfer->lock);
    if (transfer->halt == TRANSFER_GOING && is_on_route(transfer, peer) &&
        transfer->socket_count < ARRAY_LEN(transfer->sockets))
        fd = socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
    if (fd >= 0)
        transfer->sockets[transfer->socket_count++] = fd;
    pthread_mutex_unlock(&transfer->lock);
    return fd;
}

static int close_socket(void *argument, curl_socket_t fd)
{
    struct transfer *transfer = argument;
    pthread_mutex_lock(&transfer->lock);
    for (size_t i = 0; i < transfer->socket_count; i++)
        if (transfer->sockets[i] == fd)
            transfer->sockets[i] = transfer->sockets[--transfer->socket_count];
    pthread_mutex_unlock(&transfer->lock);
    return close(fd);
}

static void shut_sockets(struct transfer *transfer, int how)
{
    pthread_mutex_lock(&transfer->lock);
    for (size_t i = 0; i < transfer->socket_count; i++)
        shutdown(transfer->sockets[i], how);
    pthread_mutex_unlock(&transfer->lock);
}

/* For a socket that was shut just before it was connected. */
static int on_progress(void *argument, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                       curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    return ((const struct transfer *)argument)->halt != TRANSFER_GOING;
}

static bool set_options(struct transfer *transfer)
{
    CURL *curl = transfer->curl;
    /* Beyond the deadline. libcurl shares it out among the addresses. */
    const long connect_ms = transfer->job->report->spec->time_ms + SECOND_MS;
    return !curl_easy_setopt(curl, CURLOPT_CURLU, transfer->url) &&
           !curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, transfer->scheme.ptr) &&
           !curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, connect_ms) &&
           !curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->trouble) &&
           !curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket) &&
           !curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer) &&
           !curl_easy_setopt(curl, CURLOPT_CLOSESOCKETFUNCTION, close_socket) &&
           !curl_easy_setopt(curl, CURLOPT_CLOSESOCKETDATA, transfer) &&
           !curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress) &&
           !curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer) &&
           !curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

bool transfer_begin(struct transfer *transfer, struct remote_job *job, const char *url,
                    const char *schemes, struct error *err)
{
    *transfer = (struct transfer){.job = job,
                                  .curl = curl_util_new(),
                                  .url = curl_url(),
                                  .done_fd = eventfd(0, EFD_CLOEXEC),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!transfer->curl || !transfer->url || transfer->done_fd < 0)
        return fail(err, ERR_RETRY, "out of memory or descriptors");
    return read_url(transfer, url, schemes, err) &&
           network_route(job->network, transfer->host, transfer->port, &transfer->route, err) &&
           (set_options(transfer) || fail(err, ERR_INTERNAL, "libcurl refused an option"));
}

/* With `waits`, until there is a reason to halt or the transfer is done. */
static enum transfer_halt reason_to_halt(const struct transfer *transfer, bool waits)
{
    struct pollfd events[] = {{transfer->done_fd, POLLIN, 0}, {transfer->job->stop_fd, POLLIN, 0}};
    for (;;) {
        const int64_t left = transfer->job->deadline - clock_monotonic_ms();
        if (left <= 0)
            return TRANSFER_LATE;
        const int ready = poll(events, ARRAY_LEN(events), waits ? (int)left : 0);
        if (events[0].revents || (ready == 0 && !waits))
            return TRANSFER_GOING;
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return TRANSFER_STOPPED;
    }
}

static void *guard(void *argument)
{
    struct transfer *transfer = argument;
    transfer->halt = reason_to_halt(transfer, true);
    if (transfer->halt != TRANSFER_GOING)
        shut_sockets(transfer, SHUT_RDWR);
    return NULL;
}

static CURLcode perform(struct transfer *transfer)
{
    const struct network_endpoint target = {transfer->host, transfer->port};
    const char *ca = json_get_string(transfer->job->run, "ca").ptr;
    CURLcode code = CURLE_OK;
    do
        code = network_dial(transfer->curl, target, ca, &transfer->route, &transfer->resolved)
                   ? curl_easy_perform(transfer->curl)
                   : CURLE_OUT_OF_MEMORY;
    while (code != CURLE_OK && network_has_next(transfer->curl, &transfer->route));
    return code;
}

bool transfer_perform(struct transfer *transfer, struct error *err)
{
    CURLcode code = CURLE_OK;
    transfer->halt = reason_to_halt(transfer, false);
    if (transfer->halt == TRANSFER_GOING) {
        pthread_t thread;
        errno = pthread_create(&thread, NULL, guard, transfer);
        if (errno)
            return fail_errno(err, "cannot start a thread");
        code = perform(transfer);
        eventfd_write(transfer->done_fd, 1);
        pthread_join(thread, NULL);
    }

    struct report *report = transfer->job->report;
    const bool proxy_failed = code != CURLE_OK && transfer->route.proxy &&
                              curl_util_blame_proxy(transfer->curl, code, err);
    long made = 0;
    if (!proxy_failed && !curl_easy_getinfo(transfer->curl, CURLINFO_NUM_CONNECTS, &made) && made)
        connection_log_add(&report->connections,
                           (struct network_endpoint){transfer->host, transfer->port});

    /* Even after CURLE_OK: a shut socket looks like the end of an answer that has no length. */
    if (transfer->halt == TRANSFER_LATE) {
        report->limit = LIMIT_TIME;
        return fail(err, ERR_RETRY, "time ran out (%s)",
                    clock_format_span(report->spec->time_ms).text);
    }
    report->stopped = transfer->halt == TRANSFER_STOPPED;
    if (report->stopped)
        return fail(err, ERR_RETRY, "the job was stopped");
    if (proxy_failed)
        return false;
    return code == CURLE_OK ||
           fail(err, ERR_RETRY, "%s",
                transfer->trouble[0] ? transfer->trouble : curl_easy_strerror(code));
}

void transfer_release(struct transfer *transfer)
{
    if (!transfer->job)
        return;
    shut_sockets(transfer, SHUT_RD); /* libcurl may say goodbye, but not wait for an answer */
    curl_easy_cleanup(transfer->curl);
    curl_url_cleanup(transfer->url);
    curl_slist_free_all(transfer->resolved);
    closep(&transfer->done_fd);
}

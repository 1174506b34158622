#include "executor/egress/upstream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECT_MS = 15000 };

struct upstream {
    CURLM *multi;
    CURL *curl;
    struct curl_slist *addresses;
    curl_socket_t fd;
    struct network_route route;
    char why[CURL_ERROR_SIZE];
    struct error proxy_fault;
};

static bool set_up(struct upstream *upstream, const struct upstream_target *target)
{
    char url[300];
    snprintf(url, sizeof url, "%s://%.*s:%u", target->tls ? "https" : "http",
             STR_ARG(target->endpoint.host), target->endpoint.port);
    CURL *curl = upstream->curl = curl_util_new();
    upstream->multi = curl_multi_init();
    upstream->route = target->route;
    return curl && upstream->multi && !curl_easy_setopt(curl, CURLOPT_URL, url) &&
           !curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS) &&
           !curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, upstream->why);
}

/* Returns why there is no connection, or NULL. */
static const char *dial_once(struct upstream *upstream, const struct upstream_target *target,
                             int stop_fd)
{
    if (curl_multi_remove_handle(upstream->multi, upstream->curl) ||
        !network_dial(upstream->curl, target->endpoint, target->ca.len ? target->ca.ptr : NULL,
                      &upstream->route, &upstream->addresses) ||
        curl_multi_add_handle(upstream->multi, upstream->curl))
        return "out of memory";
    struct curl_waitfd stop = {stop_fd, CURL_WAIT_POLLIN, 0};
    for (int running = 1; running;) {
        CURLMcode code = curl_multi_perform(upstream->multi, &running);
        if (!code && running)
            code = curl_multi_poll(upstream->multi, &stop, 1, CONNECT_MS, NULL);
        if (code)
            return curl_multi_strerror(code);
        if (stop.revents)
            return "no answer by the time that the job ended";
    }
    const CURLMsg *done = curl_multi_info_read(upstream->multi, &(int){0});
    CURLcode code = done ? done->data.result : CURLE_COULDNT_CONNECT;
    if (code && upstream->route.proxy &&
        curl_util_blame_proxy(upstream->curl, code, &upstream->proxy_fault))
        return upstream->proxy_fault.text;
    long number = 0;
    if (code == CURLE_COULDNT_CONNECT &&
        !curl_easy_getinfo(upstream->curl, CURLINFO_OS_ERRNO, &number) && number)
        return strerrordesc_np((int)number);
    if (!code)
        code = curl_easy_getinfo(upstream->curl, CURLINFO_ACTIVESOCKET, &upstream->fd);
    if (code)
        return upstream->why[0] ? upstream->why : curl_easy_strerror(code);
    return upstream->fd == CURL_SOCKET_BAD ? "it closed the connection" : NULL;
}

static const char *dial(struct upstream *upstream, const struct upstream_target *target,
                        int stop_fd)
{
    const char *why = NULL;
    do
        why = dial_once(upstream, target, stop_fd);
    while (why && network_has_next(upstream->curl, &upstream->route));
    return why;
}

bool upstream_open(const struct upstream_target *target, int stop_fd, struct upstream **out,
                   struct error *err)
{
    CLEANUP(upstream_closep) struct upstream *upstream = calloc(1, sizeof *upstream);
    const char *why =
        upstream && set_up(upstream, target) ? dial(upstream, target, stop_fd) : "out of memory";
    if (why)
        return fail(err, ERR_RETRY, "cannot connect to %.*s:%u: %s", STR_ARG(target->endpoint.host),
                    target->endpoint.port, why);
    *out = TAKE(upstream);
    return true;
}

void upstream_close(struct upstream *upstream)
{
    curl_easy_cleanup(upstream->curl);
    curl_multi_cleanup(upstream->multi);
    curl_slist_free_all(upstream->addresses);
    free(upstream);
}

int upstream_fd(const struct upstream *upstream)
{
    return upstream->fd;
}

static ssize_t like_a_socket(CURLcode code, size_t count)
{
    errno = code == CURLE_AGAIN ? EAGAIN : ECONNRESET;
    return code ? -1 : (ssize_t)count;
}

ssize_t upstream_read(struct upstream *upstream, char *bytes, size_t room)
{
    size_t count = 0;
    const CURLcode code = curl_easy_recv(upstream->curl, bytes, room, &count);
    return like_a_socket(code, count);
}

ssize_t upstream_write(struct upstream *upstream, struct str bytes)
{
    size_t count = 0;
    const CURLcode code = curl_easy_send(upstream->curl, bytes.ptr, bytes.len, &count);
    return like_a_socket(code, count);
}

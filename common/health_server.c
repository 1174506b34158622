#include "common/health_server.h"
#include "common/daemon.h"
#include "common/json.h"
#include "common/listener.h"
#include "common/metrics.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONNECTIONS = 32, IDLE_SECONDS = 5 };

#define MEDIA_METRICS "text/plain; version=0.0.4; charset=utf-8"

struct health_server {
    struct monitored server;
    struct MHD_Daemon *daemon;
};

void readiness_note(struct readiness *readiness, const char *name, bool is_there)
{
    REQUIRE(readiness->count < READINESS_MAX_PARTS);
    readiness->parts[readiness->count++] = (struct readiness_part){name, is_there};
}

unsigned health_server_put_readiness(const struct monitored *server, struct buf *out)
{
    struct readiness readiness = {0};
    if (!daemon_draining())
        server->examine(server->context, &readiness);
    struct str missing[READINESS_MAX_PARTS];
    size_t count = 0;
    for (size_t i = 0; i < readiness.count; i++)
        if (!readiness.parts[i].is_there)
            missing[count++] = str_from(readiness.parts[i].name);

    const bool draining = daemon_draining();
    json_open(out, NULL, '{');
    json_put_text(out, "status", draining ? "draining" : count ? "unready" : "ready");
    json_put_strings(out, "missing", (struct str_list){missing, count});
    json_close(out, '}');
    return draining || count ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static void put_metrics(const struct monitored *server, struct buf *out)
{
    struct readiness readiness = {0};
    server->examine(server->context, &readiness);
    const struct metric up = metric_begin(out, "gauge", "warden_part_up", "part",
                                          "Whether a part that this server needs is there.");
    for (size_t i = 0; i < readiness.count; i++)
        metric_put(up, readiness.parts[i].name, readiness.parts[i].is_there);
    server->put_metrics(server->context, out, &readiness);
    metrics_put_process(out);
}

static unsigned answer(const struct health_server *health, const char *method, const char *path,
                       struct buf *out, const char **media)
{
    *media = "application/json";
    if (!str_is_among(str_from(method), "GET HEAD")) {
        buf_add_text(out, "{\"error\":\"This address takes only GET.\"}");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (strcmp(path, "/readyz") == 0)
        return health_server_put_readiness(&health->server, out);
    if (strcmp(path, "/healthz") == 0) {
        buf_add_text(out, HEALTH_SERVER_ALIVE);
        return MHD_HTTP_OK;
    }
    if (strcmp(path, "/metrics") == 0) {
        *media = MEDIA_METRICS;
        put_metrics(&health->server, out);
        return MHD_HTTP_OK;
    }
    buf_add_text(out, "{\"error\":\"This address has /healthz, /readyz and /metrics.\"}");
    return MHD_HTTP_NOT_FOUND;
}

/* Answers as soon as the headers are in, after which libmicrohttpd reads no body and hangs up. */
// NOLINTBEGIN(readability-non-const-parameter): the library's type
static enum MHD_Result on_request(void *health, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_len, void **state)
// NOLINTEND(readability-non-const-parameter)
{
    (void)version, (void)piece, (void)piece_len, (void)state;
    CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
    const char *media = NULL;
    const unsigned status = answer(health, method, path, &out, &media);
    struct str body = {0};
    struct error ignored = {0};
    if (!buf_finish(&out, &body, &ignored))
        return MHD_NO;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, (void *)body.ptr, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    const bool queued = MHD_add_response_header(response, "Content-Type", media) &&
                        MHD_add_response_header(response, "Allow", "GET, HEAD") &&
                        MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

bool health_server_start(const struct config *config, const char *setting, struct monitored server,
                         struct health_server **out, struct error *err)
{
    if (!config_text(config, setting))
        return true;
    CLEANUP(freep) struct health_server *health = calloc(1, sizeof *health);
    if (!health)
        return fail(err, ERR_RETRY, "out of memory");
    health->server = server;
    int socket = -1;
    if (!listener_open(setting, config_text(config, setting), &socket, err))
        return false;
    // clang-format off
    health->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, on_request, health,
        MHD_OPTION_LISTEN_SOCKET, socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_END);
    // clang-format on
    if (!health->daemon)
        return fail_errno(err, "cannot serve `%s`", setting);
    *out = TAKE(health);
    return true;
}

void health_server_stop(struct health_server *health)
{
    MHD_stop_daemon(health->daemon);
    free(health);
}

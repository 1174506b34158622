#include "executor/egress/proxy_connection.h"

#include "common/clock.h"
#include "common/host.h"
#include "executor/egress/tunnel.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEAD_MS (30 * SECOND_MS)
#define SILENCE_MS (15 * MINUTE_MS)
#define LINGER_MS (2 * SECOND_MS)
enum { FLOW_BYTES = 256 * KIB, AUTHORITY_BYTES = 262 };

struct proxy_connection {
    struct proxy_shared *shared;
    const struct door *door;
    struct relay relay;
    struct arena arena;
    struct http_message request;
    char bytes[RELAY_READ_BYTES];
    struct str early; /* what followed the head in `bytes` */
    bool answered;    /* so a failure can no longer be told in HTTP */
};

/* Returns what was read: nothing if the job has closed or ended, or the deadline has passed. */
static struct str read_by(struct proxy_connection *conn, int64_t deadline)
{
    struct pollfd events[] = {{conn->relay.job, POLLIN, 0}, {conn->shared->stop_fd, POLLIN, 0}};
    for (int64_t left; (left = deadline - clock_monotonic_ms()) > 0 && !events[1].revents;) {
        const ssize_t count = read(conn->relay.job, conn->bytes, sizeof conn->bytes);
        if (count >= 0 || errno != EAGAIN)
            return (struct str){conn->bytes, count > 0 ? (size_t)count : 0};
        poll(events, ARRAY_LEN(events), (int)left);
    }
    return (struct str){0};
}

static bool is_plain_target(struct str target)
{
    for (size_t i = 0; i < target.len; i++)
        if (!isgraph((unsigned char)target.ptr[i]) || target.ptr[i] == '#')
            return false;
    return true;
}

/* Leaves the request in its head if none was begun: clients open connections that they never use.
 */
static bool read_request(struct proxy_connection *conn, struct error *err)
{
    struct http_message *request = &conn->request;
    const int64_t deadline = clock_monotonic_ms() + HEAD_MS;
    while (request->state == HTTP_MESSAGE_IN_HEAD) {
        conn->early = read_by(conn, deadline);
        if (!conn->early.len && !request->head_bytes)
            return true;
        if (!http_message_read_head(request, &conn->early, err))
            return fail(err, ERR_INVALID, "the request %s", err->text);
    }
    return is_plain_target(request->line) ||
           fail(err, ERR_INVALID, "the request's URL has a character that has to be encoded");
}

static bool open_upstream(struct proxy_connection *conn, const struct upstream_target *target,
                          struct error *err)
{
    struct proxy_shared *shared = conn->shared;
    if (!upstream_open(target, shared->stop_fd, &conn->relay.upstream, err))
        return false;
    pthread_mutex_lock(&shared->connections_lock);
    connection_log_add(&shared->connections, target->endpoint);
    pthread_mutex_unlock(&shared->connections_lock);
    return true;
}

static bool through_door(struct proxy_connection *conn, struct str path, struct error *err)
{
    const struct network_door *spec = conn->door->spec;
    struct upstream_target target = {.endpoint = spec->target, .tls = spec->tls, .ca = spec->ca};
    struct forward_plan plan;
    return door_admit(&conn->arena, conn->door, conn->request.method, path, &plan, err) &&
           network_route_door(conn->shared->network, spec, &target.route, err) &&
           open_upstream(conn, &target, err) &&
           forward_run(&conn->relay, &plan, &conn->request, conn->early, &conn->answered, err);
}

static bool split_authority(struct str authority, struct network_endpoint *out, struct error *err)
{
    return (str_is_name(authority, "-_.:[]%", AUTHORITY_BYTES) &&
            host_split_port(authority, &out->host, &out->port, err)) ||
           fail(err, ERR_INVALID, "the request does not name a host and a port");
}

/* Gives the endpoint's host its one spelling. */
static bool dial(struct proxy_connection *conn, struct network_endpoint *endpoint,
                 struct error *err)
{
    struct upstream_target target = {0};
    if (!network_route(conn->shared->network, endpoint->host, endpoint->port, &target.route, err) ||
        !host_parse(&conn->arena, endpoint->host, &endpoint->host, err))
        return false;
    target.endpoint = *endpoint;
    return open_upstream(conn, &target, err);
}

/* A client's first words always fit into the socket's buffer, and so does our answer to them. */
static void answer(struct proxy_connection *conn, struct str text)
{
    conn->answered = true;
    send(conn->relay.job, text.ptr, text.len, MSG_NOSIGNAL);
}

static bool through_tunnel(struct proxy_connection *conn, struct error *err)
{
    struct network_endpoint endpoint = {0};
    if (!split_authority(conn->request.line, &endpoint, err) || !dial(conn, &endpoint, err))
        return false;
    answer(conn, STR("HTTP/1.1 200 Connection established\r\n\r\n"));
    return tunnel_run(&conn->relay, endpoint.host, conn->early, err) ||
           fail_context(err, "%s:%u", endpoint.host.ptr, endpoint.port);
}

/* A client that obeys the proxy variables may ask the proxy for a door. */
static const struct door *find_door(const struct proxy_shared *shared,
                                    struct network_endpoint endpoint)
{
    for (size_t i = 0; i < shared->network->door_count; i++)
        if (shared->doors[i].spec->port == endpoint.port &&
            str_is_among(endpoint.host, "127.0.0.1 localhost"))
            return &shared->doors[i];
    return NULL;
}

static bool through_proxy(struct proxy_connection *conn, struct error *err)
{
    const struct str url = conn->request.line, scheme = STR("http://");
    if (!str_is_caseless(str_slice(url, 0, scheme.len), scheme.ptr))
        return fail(err, ERR_INVALID, "the proxy takes CONNECT, and http:// URLs");
    const struct str rest = str_skip(url, scheme.len);
    size_t end = 0;
    while (end < rest.len && !str_has(STR("/?"), rest.ptr[end]))
        end++;
    struct forward_plan plan = {.authority = str_slice(rest, 0, end), .dropped = ""};
    struct network_endpoint endpoint = {.port = 80};
    const struct str path = str_skip(rest, end);
    if (!split_authority(plan.authority, &endpoint, err) ||
        !arena_printf(&conn->arena, &plan.target, err, "%s%.*s",
                      str_starts(path, STR("/")) ? "" : "/", STR_ARG(path)))
        return false;
    conn->door = find_door(conn->shared, endpoint);
    if (conn->door)
        return through_door(conn, plan.target, err);
    if (!dial(conn, &endpoint, err))
        return false;
    return forward_run(&conn->relay, &plan, &conn->request, conn->early, &conn->answered, err) ||
           fail_context(err, "%s:%u", endpoint.host.ptr, endpoint.port);
}

static bool serve(struct proxy_connection *conn, struct error *err)
{
    if (!read_request(conn, err))
        return false;
    if (conn->request.state == HTTP_MESSAGE_IN_HEAD)
        return true;
    if (conn->door)
        return through_door(conn, conn->request.line, err);
    return conn->request.parser.method == HTTP_CONNECT ? through_tunnel(conn, err)
                                                       : through_proxy(conn, err);
}

/* The cause is the status line's phrase too, since clients show no more of a failed CONNECT. */
static void refuse(struct proxy_connection *conn, struct error *why)
{
    if (conn->door)
        error_add_context(why, "door %u", conn->door->spec->port);
    for (char *byte = why->text; *byte; byte++)
        if (!isprint((unsigned char)*byte))
            *byte = '?';
    refusals_add(&conn->shared->refusals, why);
    struct str text;
    struct error ignored;
    if (!conn->answered &&
        arena_printf(&conn->arena, &text, &ignored,
                     "HTTP/1.1 %d warden: %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                     "Connection: close\r\n\r\nwarden: %s\n",
                     why->kind == ERR_INVALID ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY,
                     why->text, strlen("warden: \n") + strlen(why->text), why->text))
        answer(conn, text);
}

/* Closing with bytes unread would reset the connection, and the job could lose our answer. */
static void linger(struct proxy_connection *conn)
{
    shutdown(conn->relay.job, SHUT_WR);
    const int64_t deadline = clock_monotonic_ms() + LINGER_MS;
    while (read_by(conn, deadline).len)
        continue;
}

void proxy_connection_serve(struct proxy_shared *shared, const struct door *door, int socket)
{
    struct proxy_connection conn = {.shared = shared,
                                    .door = door,
                                    .relay = {.job = socket,
                                              .stop_fd = shared->stop_fd,
                                              .idle_ms = SILENCE_MS,
                                              .up.pending = buf_with_limit(FLOW_BYTES),
                                              .down.pending = buf_with_limit(FLOW_BYTES)},
                                    .arena = arena_with_limit(FLOW_BYTES)};
    http_message_init(&conn.request, HTTP_REQUEST);
    struct error why = {0};
    if (!serve(&conn, &why))
        refuse(&conn, &why);
    upstream_closep(&conn.relay.upstream);
    buf_wipe(&conn.relay.up.pending);
    buf_release(&conn.relay.down.pending);
    http_message_release(&conn.request);
    arena_release(&conn.arena);
    linger(&conn);
}

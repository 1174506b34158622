#include "executor/egress/visit.h"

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
#define FAREWELL_MS (2 * SECOND_MS)
enum { FLOW_BYTES = 256 * KIB, AUTHORITY_BYTES = 262 };

struct visit {
    struct visit_site *site;
    const struct door *door;
    struct relay relay;
    struct arena arena;
    struct message request;
    char bytes[RELAY_READ_BYTES];
    struct str early; /* what followed the head in `bytes` */
    bool answered;    /* so a failure can no longer be told in HTTP */
};

/* Returns what was read: nothing if the job has closed or ended, or the deadline has passed. */
static struct str read_by(struct visit *visit, int64_t deadline)
{
    struct pollfd events[] = {{visit->relay.job, POLLIN, 0}, {visit->site->stop_fd, POLLIN, 0}};
    for (int64_t left; (left = deadline - clock_steady()) > 0 && !events[1].revents;) {
        const ssize_t count = read(visit->relay.job, visit->bytes, sizeof visit->bytes);
        if (count >= 0 || errno != EAGAIN)
            return (struct str){visit->bytes, count > 0 ? (size_t)count : 0};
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
static bool read_request(struct visit *visit, struct error *err)
{
    struct message *request = &visit->request;
    const int64_t deadline = clock_steady() + HEAD_MS;
    while (request->state == MESSAGE_IN_HEAD) {
        visit->early = read_by(visit, deadline);
        if (!visit->early.len && !request->head_bytes)
            return true;
        if (!message_read_head(request, &visit->early, err))
            return fail(err, ERR_INVALID, "the request %s", err->text);
    }
    return is_plain_target(request->line) ||
           fail(err, ERR_INVALID, "the request's URL has a character that has to be encoded");
}

static bool open_upstream(struct visit *visit, const struct upstream_target *target,
                          struct error *err)
{
    struct visit_site *site = visit->site;
    if (!upstream_open(target, site->stop_fd, &visit->relay.upstream, err))
        return false;
    pthread_mutex_lock(&site->connections_lock);
    connections_add(&site->connections, target->endpoint);
    pthread_mutex_unlock(&site->connections_lock);
    return true;
}

static bool through_door(struct visit *visit, struct str path, struct error *err)
{
    const struct network_door *grant = visit->door->grant;
    struct upstream_target target = {.endpoint = grant->target, .tls = grant->tls, .ca = grant->ca};
    struct forward_plan plan;
    return door_admit(&visit->arena, visit->door, visit->request.method, path, &plan, err) &&
           network_route_door(visit->site->network, grant, &target.route, err) &&
           open_upstream(visit, &target, err) &&
           forward_run(&visit->relay, &plan, &visit->request, visit->early, &visit->answered, err);
}

static bool split_authority(struct str authority, struct network_endpoint *out, struct error *err)
{
    return (str_is_name(authority, "-_.:[]%", AUTHORITY_BYTES) &&
            host_split_port(authority, &out->host, &out->port, err)) ||
           fail(err, ERR_INVALID, "the request does not name a host and a port");
}

/* Gives the endpoint's host its one spelling. */
static bool dial(struct visit *visit, struct network_endpoint *endpoint, struct error *err)
{
    struct upstream_target target = {0};
    if (!network_route(visit->site->network, endpoint->host, endpoint->port, &target.route, err) ||
        !host_parse(&visit->arena, endpoint->host, &endpoint->host, err))
        return false;
    target.endpoint = *endpoint;
    return open_upstream(visit, &target, err);
}

/* A client's first words always fit into the socket's buffer, and so does our answer to them. */
static void answer(struct visit *visit, struct str text)
{
    visit->answered = true;
    send(visit->relay.job, text.ptr, text.len, MSG_NOSIGNAL);
}

static bool through_tunnel(struct visit *visit, struct error *err)
{
    struct network_endpoint endpoint = {0};
    if (!split_authority(visit->request.line, &endpoint, err) || !dial(visit, &endpoint, err))
        return false;
    answer(visit, STR("HTTP/1.1 200 Connection established\r\n\r\n"));
    return tunnel_run(&visit->relay, endpoint.host, visit->early, err) ||
           fail_context(err, "%s:%u", endpoint.host.ptr, endpoint.port);
}

/* A client that obeys the proxy variables may ask the proxy for a door. */
static const struct door *find_door(const struct visit_site *site, struct network_endpoint endpoint)
{
    for (size_t i = 0; i < site->network->door_count; i++)
        if (site->doors[i].grant->port == endpoint.port &&
            str_is_among(endpoint.host, "127.0.0.1 localhost"))
            return &site->doors[i];
    return NULL;
}

static bool through_proxy(struct visit *visit, struct error *err)
{
    const struct str url = visit->request.line, scheme = STR("http://");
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
        !arena_printf(&visit->arena, &plan.target, err, "%s%.*s",
                      str_starts(path, STR("/")) ? "" : "/", STR_ARG(path)))
        return false;
    visit->door = find_door(visit->site, endpoint);
    if (visit->door)
        return through_door(visit, plan.target, err);
    if (!dial(visit, &endpoint, err))
        return false;
    return forward_run(&visit->relay, &plan, &visit->request, visit->early, &visit->answered,
                       err) ||
           fail_context(err, "%s:%u", endpoint.host.ptr, endpoint.port);
}

static bool attend(struct visit *visit, struct error *err)
{
    if (!read_request(visit, err))
        return false;
    if (visit->request.state == MESSAGE_IN_HEAD)
        return true;
    if (visit->door)
        return through_door(visit, visit->request.line, err);
    return visit->request.parser.method == HTTP_CONNECT ? through_tunnel(visit, err)
                                                        : through_proxy(visit, err);
}

/* The cause is the status line's phrase too, since clients show no more of a failed CONNECT. */
static void refuse(struct visit *visit, struct error *why)
{
    if (visit->door)
        error_add_context(why, "door %u", visit->door->grant->port);
    for (char *byte = why->text; *byte; byte++)
        if (!isprint((unsigned char)*byte))
            *byte = '?';
    refusals_add(&visit->site->refusals, why);
    struct str text;
    struct error ignored;
    if (!visit->answered &&
        arena_printf(&visit->arena, &text, &ignored,
                     "HTTP/1.1 %d warden: %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                     "Connection: close\r\n\r\nwarden: %s\n",
                     why->kind == ERR_INVALID ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY,
                     why->text, strlen("warden: \n") + strlen(why->text), why->text))
        answer(visit, text);
}

/* Closing with bytes unread would reset the connection, and the job could lose our answer. */
static void take_leave(struct visit *visit)
{
    shutdown(visit->relay.job, SHUT_WR);
    const int64_t deadline = clock_steady() + FAREWELL_MS;
    while (read_by(visit, deadline).len)
        continue;
}

void visit_serve(struct visit_site *site, const struct door *door, int socket)
{
    struct visit visit = {.site = site,
                          .door = door,
                          .relay = {.job = socket,
                                    .stop_fd = site->stop_fd,
                                    .patience_ms = SILENCE_MS,
                                    .up.pending = buf_with_limit(FLOW_BYTES),
                                    .down.pending = buf_with_limit(FLOW_BYTES)},
                          .arena = arena_with_limit(FLOW_BYTES)};
    message_init(&visit.request, HTTP_REQUEST);
    struct error why = {0};
    if (!attend(&visit, &why))
        refuse(&visit, &why);
    upstream_closep(&visit.relay.upstream);
    buf_wipe(&visit.relay.up.pending);
    buf_release(&visit.relay.down.pending);
    message_release(&visit.request);
    arena_release(&visit.arena);
    take_leave(&visit);
}

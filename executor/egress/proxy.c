#include "executor/egress/proxy.h"

#include "common/clock.h"
#include "common/io.h"
#include "executor/egress/network.h"
#include "executor/egress/proxy_connection.h"
#include "executor/egress/proxy_variables.h"
#include "executor/sandbox/sandbox.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 64, SHORTAGE_PAUSE_MS = 100 };

struct slot {
    struct proxy *proxy;
    const struct door *door;
    int socket;
    pthread_t thread;
    bool taken;
    atomic_bool finished;
};

struct proxy {
    struct proxy_shared shared;
    struct sandbox_egress egress; /* a port for each door, and then the proxy's */
    const int *listeners;
    int finished_fd; /* counts slots that have become free */
    pthread_t acceptor;
    bool started;
    struct slot slots[MAX_CONNECTIONS];
};

static void note_failure(struct proxy *proxy, int number)
{
    struct error why;
    errno = number;
    error_set_errno(&why, "the executor cannot serve a connection");
    refusals_add(&proxy->shared.refusals, &why);
}

static void *serve_slot(void *argument)
{
    struct slot *slot = argument;
    proxy_connection_serve(&slot->proxy->shared, slot->door, slot->socket);
    close(slot->socket);
    slot->finished = true;
    eventfd_write(slot->proxy->finished_fd, 1);
    return NULL;
}

static void clear_slot(struct slot *slot)
{
    if (slot->taken)
        pthread_join(slot->thread, NULL);
    slot->taken = false;
    slot->finished = false;
}

static struct slot *free_slot(struct proxy *proxy)
{
    for (struct slot *slot = proxy->slots; slot < proxy->slots + MAX_CONNECTIONS; slot++)
        if (!slot->taken || slot->finished) {
            clear_slot(slot);
            return slot;
        }
    return NULL;
}

static void await_slot(struct proxy *proxy)
{
    struct error why;
    error_set(&why, ERR_RETRY, "a connection had to wait, since %d were open", MAX_CONNECTIONS);
    refusals_add(&proxy->shared.refusals, &why);
    struct pollfd events[] = {{proxy->shared.stop_fd, POLLIN, 0}, {proxy->finished_fd, POLLIN, 0}};
    poll(events, ARRAY_LEN(events), -1);
    eventfd_read(proxy->finished_fd, &(eventfd_t){0});
}

static void admit(struct proxy *proxy, size_t listener)
{
    struct slot *slot = free_slot(proxy);
    if (!slot) {
        await_slot(proxy);
        return;
    }
    slot->proxy = proxy;
    slot->door =
        listener < proxy->shared.network->door_count ? &proxy->shared.doors[listener] : NULL;
    slot->socket = accept4(proxy->listeners[listener], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    int problem = errno;
    if (slot->socket >= 0) {
        setsockopt(slot->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        problem = pthread_create(&slot->thread, NULL, serve_slot, slot);
        slot->taken = problem == 0;
    }
    if (slot->taken || problem == ECONNABORTED || (slot->socket < 0 && problem == EAGAIN))
        return;
    note_failure(proxy, problem);
    closep(&slot->socket);
    clock_sleep(SHORTAGE_PAUSE_MS);
}

static void *accept_all(void *argument)
{
    struct proxy *proxy = argument;
    const size_t count = proxy->egress.port_count;
    struct pollfd events[SANDBOX_MAX_PORTS + 1];
    for (size_t i = 0; i <= count; i++)
        events[i] =
            (struct pollfd){i < count ? proxy->listeners[i] : proxy->shared.stop_fd, POLLIN, 0};
    while (TEMP_FAILURE_RETRY(poll(events, count + 1, -1)) > 0 && !events[count].revents)
        for (size_t i = 0; i < count; i++)
            if (events[i].revents)
                admit(proxy, i);
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        clear_slot(&proxy->slots[i]);
    return NULL;
}

static void release(void *argument)
{
    struct proxy *proxy = argument;
    proxy_stop(proxy);
    closep(&proxy->shared.stop_fd);
    closep(&proxy->finished_fd);
}

static bool read_certificates(struct arena *arena, struct str *out, struct error *err)
{
    static const char *const places[] = {SANDBOX_CERTIFICATES, "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem"};
    const char *path = getenv("SSL_CERT_FILE");
    for (size_t i = 0; i < ARRAY_LEN(places) && !(path && *path); i++)
        path = access(places[i], F_OK) == 0 ? places[i] : NULL;
    *out = STR("");
    return !path || io_read_file(arena, path, 2 * MIB, out, err) ||
           fail_context(err, "the host's CA certificates");
}

/* What the sandbox needs so that ordinary programs find the doors and the proxy. */
static bool describe_egress(struct arena *arena, const struct network *network,
                            struct sandbox_egress *out, struct error *err)
{
    *out = (struct sandbox_egress){0};
    for (size_t i = 0; i < network->door_count; i++)
        out->ports[out->port_count++] = network->doors[i].port;
    out->ports[out->port_count++] = DOOR_PROXY_PORT;
    return proxy_variables(arena, network, &out->variables, err) &&
           read_certificates(arena, &out->certificates, err);
}

static bool open_doors(struct arena *arena, struct proxy_shared *shared,
                       const struct secrets *secrets, struct error *err)
{
    const struct network *network = shared->network;
    shared->doors = ARENA_NEW(arena, struct door, network->door_count, err);
    for (size_t i = 0; shared->doors && i < network->door_count; i++)
        if (!door_open(arena, &network->doors[i], secrets, &shared->doors[i], err))
            return fail_context(err, "door %u", network->doors[i].port);
    return shared->doors != NULL;
}

bool proxy_new(struct arena *arena, const struct json *spec, const struct secrets *secrets,
               struct proxy **out, struct error *err)
{
    *out = NULL;
    const struct network *network = NULL;
    if (!network_parse(arena, spec, &network, err))
        return false;
    if (!network->tunnel_count && !network->door_count)
        return true;

    struct proxy *proxy = ARENA_NEW(arena, struct proxy, 1, err);
    if (!proxy)
        return false;
    proxy->shared.network = network;
    pthread_mutex_init(&proxy->shared.refusals.lock, NULL);
    pthread_mutex_init(&proxy->shared.connections_lock, NULL);
    if (!open_doors(arena, &proxy->shared, secrets, err) ||
        !describe_egress(arena, network, &proxy->egress, err))
        return false;
    proxy->shared.stop_fd = eventfd(0, EFD_CLOEXEC);
    proxy->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!arena_own(arena, release, proxy, err))
        return false;
    *out = proxy;
    return (proxy->shared.stop_fd >= 0 && proxy->finished_fd >= 0) ||
           fail_errno(err, "cannot set up the job's proxy");
}

const struct sandbox_egress *proxy_egress(const struct proxy *proxy)
{
    return proxy ? &proxy->egress : NULL;
}

void proxy_start(struct proxy *proxy, const int *listeners)
{
    if (proxy)
        proxy->listeners = listeners;
    proxy_resume(proxy);
}

void proxy_resume(struct proxy *proxy)
{
    if (!proxy || proxy->started)
        return;
    const int problem = pthread_create(&proxy->acceptor, NULL, accept_all, proxy);
    proxy->started = problem == 0;
    if (problem)
        note_failure(proxy, problem);
}

void proxy_take_connections(struct proxy *proxy, struct connection_log *room)
{
    if (!proxy)
        return;
    pthread_mutex_lock(&proxy->shared.connections_lock);
    *room = proxy->shared.connections;
    proxy->shared.connections = (struct connection_log){0};
    pthread_mutex_unlock(&proxy->shared.connections_lock);
}

const struct refusals *proxy_stop(struct proxy *proxy)
{
    if (!proxy)
        return NULL;
    if (proxy->started) {
        eventfd_write(proxy->shared.stop_fd, 1);
        pthread_join(proxy->acceptor, NULL);
        eventfd_read(proxy->shared.stop_fd, &(eventfd_t){0});
        proxy->started = false;
    }
    return &proxy->shared.refusals;
}

const struct refusals *proxy_pause(struct proxy *proxy, struct refusals *room)
{
    if (!proxy_stop(proxy))
        return NULL;
    struct refusals *own = &proxy->shared.refusals;
    for (room->count = 0; room->count < own->count; room->count++)
        room->items[room->count] = own->items[room->count];
    own->count = 0;
    return room;
}

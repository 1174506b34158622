#include "warden/web/clients.h"
#include "common/clock.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    MOST_CONNECTIONS = 32768,
    FEWEST_CONNECTIONS = 64,
    OTHER_DESCRIPTORS = 256, /* for Kafka, Postgres, files and the monitor */
    SPARE_CONNECTIONS = 16,  /* for those that come while others are being cut off */
    REPLY_TIMEOUTS = 4,      /* a reply can be far larger than a request */
};

static size_t count_descriptors(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    const struct rlimit raised = {files.rlim_max, files.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
}

void clients_init(struct clients *clients, const struct config *config)
{
    const size_t descriptors = count_descriptors();
    *clients = (struct clients){
        .limit = MIN(MAX(descriptors, OTHER_DESCRIPTORS + FEWEST_CONNECTIONS) - OTHER_DESCRIPTORS,
                     MOST_CONNECTIONS),
        .config = config,
        .timeout_ms = config_number(config, "http_timeout")};
    for (size_t i = 0; i < ARRAY_LEN(clients->timed); i++)
        TAILQ_INIT(&clients->timed[i]);
    turn_queue_init(&clients->strangers, 0);
}

/* Proxies and localhost speak for many, and are always admitted. */
bool clients_admit(const struct clients *clients, const struct sockaddr *address)
{
    const struct peer peer = peer_of_socket(address);
    return peer_is_localhost(&peer) ||
           peer_is_among(&peer, config_list(clients->config, "trusted_proxies")) ||
           (int64_t)turn_queue_cost(&clients->strangers, str_from(peer_origin(&peer).address)) <
               config_number(clients->config, "connections_per_address");
}

void clients_set_state(struct clients *clients, struct client *client, enum client_state state)
{
    if (client->state != CLIENT_SERVED)
        TAILQ_REMOVE(&clients->timed[client->state], client, link);
    client->state = state;
    if (state == CLIENT_SERVED)
        return;
    client->deadline =
        clock_monotonic_ms() + (state == CLIENT_SENDING ? 1 : REPLY_TIMEOUTS) * clients->timeout_ms;
    TAILQ_INSERT_TAIL(&clients->timed[state], client, link);
}

static void cut_off(struct clients *clients, struct client *client)
{
    shutdown(client->socket, SHUT_RDWR);
    clients_set_state(clients, client, CLIENT_SERVED);
}

struct client *clients_add(struct clients *clients, int socket, const struct sockaddr *address)
{
    struct client *idlest = TAILQ_FIRST(&clients->timed[CLIENT_SENDING])
                                ?: TAILQ_FIRST(&clients->timed[CLIENT_RECEIVING]);
    if (idlest && clients->count + SPARE_CONNECTIONS >= clients->limit)
        cut_off(clients, idlest);

    CLEANUP(freep) struct client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (struct client){.socket = socket, .state = CLIENT_SERVED, .stranger.cost = 1};
    const struct peer peer = peer_of_socket(address);
    struct error ignored = {0};
    if (!turn_queue_add(&clients->strangers, str_from(peer_origin(&peer).address),
                        &client->stranger, &ignored))
        return NULL;
    clients->count++;
    clients_set_state(clients, client, CLIENT_SENDING);
    return TAKE(client);
}

void clients_remove(struct clients *clients, struct client *client)
{
    clients_set_state(clients, client, CLIENT_SERVED);
    turn_queue_release(&clients->strangers, &client->stranger);
    clients->count--;
    free(client->bearer);
    free(client);
}

void clients_note_bearer(struct clients *clients, struct client *client,
                         const struct bearer *bearer)
{
    turn_queue_release(&clients->strangers, &client->stranger);
    free(client->bearer);
    struct bearer *copy = client->bearer =
        malloc(sizeof *copy + bearer->name.len + bearer->session.len);
    if (!copy)
        return;
    char *text = (char *)(copy + 1);
    *copy = *bearer;
    copy->tools = (struct str_list){0};
    copy->name.ptr = memcpy(text, bearer->name.ptr, bearer->name.len);
    copy->session.ptr = memcpy(text + bearer->name.len, bearer->session.ptr, bearer->session.len);
}

int clients_cut_overdue(struct clients *clients)
{
    const int64_t now = clock_monotonic_ms();
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < ARRAY_LEN(clients->timed); i++) {
        struct client *first = NULL;
        while ((first = TAILQ_FIRST(&clients->timed[i])) && first->deadline <= now)
            cut_off(clients, first);
        next = first ? MIN(next, first->deadline) : next;
    }
    return next == INT64_MAX ? -1 : (int)MIN(next - now, INT_MAX);
}

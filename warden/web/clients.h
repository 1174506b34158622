/* clients - the HTTP server's open connections, and which of them to cut off.
 *
 * libmicrohttpd's own time-out counts only silence, so a client that sends a byte now and then
 * could hold a connection for ever. And when the server is nearly full, the connection that has
 * been idle for longest makes room, so that idle ones keep nobody out.
 *
 * Threads: the server's loop alone.
 */
#pragma once
#include "common/peer.h"
#include "warden/intake/agent_call.h"

enum client_state {
    CLIENT_SENDING,   /* we wait for a request, or for the rest of one */
    CLIENT_RECEIVING, /* it has a reply to take, or a piece of one */
    CLIENT_SERVED,    /* it waits for us, and has no deadline */
};

struct client {
    struct bearer *bearer; /* of the last agent's token that it has shown; or NULL */

    /* The rest is the module's. */
    int socket;
    enum client_state state;
    int64_t deadline;
    TAILQ_ENTRY(client) link;
    struct turn stranger; /* counts against its address, until it shows an agent's token */
};

struct clients {
    size_t limit; /* of open connections */

    /* The rest is the module's. */
    const struct config *config;
    int64_t timeout_ms;
    size_t count;
    TAILQ_HEAD(, client) timed[CLIENT_SERVED]; /* each in the order of deadlines */
    struct turn_queue strangers;
};

/* Raises the process's limit on descriptors as far as it may, and sizes `limit` by that. */
void clients_init(struct clients *clients, const struct config *config);
bool clients_admit(const struct clients *clients, const struct sockaddr *address);
/* NULL if there is no memory. Remove it before its socket is closed. */
struct client *clients_add(struct clients *clients, int socket, const struct sockaddr *address);
void clients_remove(struct clients *clients, struct client *client);

/* Its time starts anew. */
void clients_set_state(struct clients *clients, struct client *client, enum client_state state);
void clients_note_bearer(struct clients *clients, struct client *client,
                         const struct bearer *bearer);
/* Shuts down those that are overdue. Returns the ms until the next will be, or -1. */
int clients_cut_overdue(struct clients *clients);

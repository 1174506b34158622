/* health_server - /healthz, /readyz and /metrics on an address of their own.
 *
 * Trust:   there is no sign-in, so the address must be one that agents cannot reach.
 * Threads: the callbacks run in its own threads, several at once.
 */
#pragma once
#include "common/config.h"

enum { READINESS_MAX_PARTS = 4 };

/* What a server depends on, and whether each is there. The names are literals. */
struct readiness {
    struct readiness_part {
        const char *name;
        bool is_there;
    } parts[READINESS_MAX_PARTS];
    size_t count;
};

void readiness_note(struct readiness *readiness, const char *name, bool is_there);

struct monitored {
    void *context;
    void (*examine)(void *context, struct readiness *out);
    void (*put_metrics)(void *context, struct buf *out, const struct readiness *readiness);
};

#define HEALTH_SERVER_ALIVE "{\"status\":\"ok\"}"

/* Writes the answer of /readyz, and returns its HTTP status. */
unsigned health_server_put_readiness(const struct monitored *server, struct buf *out);

struct health_server;

/* `setting` names the address. If it is not set, nothing listens and *out stays NULL. */
MUST_CHECK bool health_server_start(const struct config *config, const char *setting,
                                    struct monitored server, struct health_server **out,
                                    struct error *err);
void health_server_stop(struct health_server *health); /* returns when no callback runs */
DEFINE_CLEANUP(struct health_server *, health_server_stop)

/* web_request - a request's way through the HTTP server, from its first line until its reply has
 * left. routes.c says what answers it.
 *
 * While a request waits, for a worker or for anything else, its connection is suspended and it
 * holds no thread. Callers take turns wherever requests queue: an agent is one caller, and so is an
 * address at one route.
 *
 * Threads: the server's loop alone.
 */
#pragma once
#include "warden/web/clients.h"
#include "warden/web/routes.h"
#include "warden/web/workers.h"

#include <pthread.h>

struct web_requests {
    struct clients clients;
    int wake_fd;      /* readable when web_requests_go_on() has something to do */
    size_t count;     /* that have not been freed */
    size_t waiting;   /* of those; the server must not be stopped before they have gone on */
    size_t answering; /* that have been read whole, and whose reply has not left */
    bool is_closed;   /* to new ones */

    /* The rest is the module's. */
    const struct service *service;
    struct workers *workers;
    struct turn_queue shares;  /* what each caller holds */
    struct turn_queue uploads; /* large bodies */
    size_t upload_count;
    pthread_mutex_t lock; /* of `woken` */
    STAILQ_HEAD(web_request_list, web_request) woken;
};

/* Release it even if this fails. It must not move. */
MUST_CHECK bool web_requests_init(struct web_requests *all, const struct service *service,
                                  struct error *err);
void web_requests_release(struct web_requests *all);
void web_requests_go_on(struct web_requests *all);

/* For libmicrohttpd. The context is the `struct web_requests`. */
void *web_request_begin(void *context, const char *target, struct MHD_Connection *connection);
enum MHD_Result web_request_advance(void *context, struct MHD_Connection *connection,
                                    const char *url, const char *method, const char *version,
                                    const char *piece, size_t *piece_len, void **state);
void web_request_end(void *context, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode why);

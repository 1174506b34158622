/* transfer - one exchange with one server through libcurl, within a job's permissions.
 *
 * It dials only the addresses that the job's `network` gives, directly or through the outbound
 * proxy, and verifies the server. It has a connection of its own, so libcurl never repeats a
 * request. The job's deadline and a stop order end it at once, by shutting its sockets: libcurl's
 * own time-out misses parts of SMTP.
 *
 * Memory:  CLEANUP(transfer_release) struct transfer transfer = {0}.
 * Errors:  phrases, for the caller's sentence.
 */
#pragma once
#include "common/curl_util.h"
#include "executor/remote/remote.h"

#include <pthread.h>
#include <stdatomic.h>

enum transfer_halt { TRANSFER_GOING, TRANSFER_LATE, TRANSFER_STOPPED };

struct transfer {
    struct remote_job *job;
    CURL *curl;
    CURLU *url;
    struct str scheme, host; /* in lower case; IPv6 in brackets */
    uint16_t port;

    struct network_route route;
    struct curl_slist *resolved;
    char trouble[CURL_ERROR_SIZE];
    int done_fd;
    _Atomic enum transfer_halt halt;
    pthread_mutex_t lock; /* for the sockets */
    int sockets[8];
    size_t socket_count;
};

/* Reads the URL and finds its route. `schemes` are separated by spaces. The caller then sets the
 * options of its protocol on transfer->curl. */
MUST_CHECK bool transfer_begin(struct transfer *transfer, struct remote_job *job, const char *url,
                               const char *schemes, struct error *err);
/* Notes the connection, and a stop or the time limit, in the report. */
MUST_CHECK bool transfer_perform(struct transfer *transfer, struct error *err);
void transfer_release(struct transfer *transfer);

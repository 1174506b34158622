/* outbound_proxy - the HTTP proxy through which this process reaches other servers: the settings
 * under `proxy`. Variables such as https_proxy are never read.
 *
 * Every connection is a CONNECT, also for plain HTTP. So the login never shares a request with what
 * a job wrote, and no server is sent it.
 *
 * Trust:   no error holds the login.
 * Threads: any. The first outbound_proxy_start() that succeeds sets it for the life of the process.
 */
#pragma once
#include "common/config.h"

struct outbound_proxy {
    const char *host; /* spelled as in common/host.h */
    uint16_t port;
    const char *user, *password; /* both NULL without a login */
    bool resolves_names;
};

/* ERR_INVALID for settings that cannot work. Until this is called, connections are direct. */
MUST_CHECK bool outbound_proxy_start(const struct config *config, struct error *err);

const struct outbound_proxy *outbound_proxy(void); /* NULL if none is set */
/* NULL too if the host, a name or an address with or without brackets, is reached directly. */
const struct outbound_proxy *outbound_proxy_for(struct str host);

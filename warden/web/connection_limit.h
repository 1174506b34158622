/* connection_limit - count the open connections of each address, so that one cannot take them all.
 *
 * Threads: libmicrohttpd's listening thread alone, which opens and closes every connection.
 */
#pragma once
#include "common/config.h"
#include "warden/web/peer.h"

struct connection_limit;

/* NULL if there is no memory. The caller frees it with free(). */
struct connection_limit *connection_limit_new(const struct config *config, size_t max_connections);
/* Proxies and localhost speak for many, and are always admitted. */
bool connection_limit_admits(const struct connection_limit *census, const struct sockaddr *address);
void connection_limit_add(struct connection_limit *census, const struct sockaddr *address);
void connection_limit_remove(struct connection_limit *census, const struct sockaddr *address);

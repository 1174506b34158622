/* census - count the open connections of each address, so that one cannot take them all.
 *
 * Threads: libmicrohttpd's listening thread alone, which opens and closes every connection.
 */
#pragma once
#include "common/config.h"
#include "warden/web/peer.h"

struct census;

/* NULL if there is no memory. The caller frees it with free(). */
struct census *census_new(const struct config *config, size_t max_connections);
/* Proxies and localhost speak for many, and are always admitted. */
bool census_admits(const struct census *census, const struct sockaddr *address);
void census_add(struct census *census, const struct sockaddr *address);
void census_remove(struct census *census, const struct sockaddr *address);

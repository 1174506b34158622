/* quota - how much an agent's requests may add to the database. docs/settings.md has the figures.
 *
 * Large requests draw on the agent's allowance, which refills evenly within an hour (a token
 * bucket). Small ones are free. Once Postgres's disk is down to its reserve, no large request is
 * stored, and the intakes take an agent's small ones slowly.
 *
 * Threads: any.
 */
#pragma once
#include "common/config.h"

#define QUOTA_FREE_BYTES (4 * KIB)
enum { QUOTA_SLOW_MS = 100 }; /* between two requests of an agent, while the disk is low */

struct quota;

MUST_CHECK bool quota_new(const struct config *config, struct quota **out, struct error *err);
void quota_free(struct quota *quota); /* NULL is fine */

/* Counts a request of that size. ERR_INVALID, with a sentence for the agent, if there is no room.
 */
MUST_CHECK bool quota_take(struct quota *quota, struct str agent, size_t bytes, struct error *why);
/* The same for output that is to be kept. It always counts, and leaves half of the allowance to
 * requests: an agent cannot tell beforehand how much a job will print. */
MUST_CHECK bool quota_take_kept(struct quota *quota, struct str agent, size_t bytes,
                                struct error *why);
bool quota_disk_is_low(struct quota *quota);

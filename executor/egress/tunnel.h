/* tunnel - relay a CONNECT, once the TLS name in its first bytes is that of its target.
 *
 * A target that is an address needs no TLS and no name, but may not have another's.
 *
 * Errors:  ERR_INVALID for a refusal; then no byte of the job's has gone on.
 */
#pragma once
#include "executor/egress/relay.h"

/* `early` is what the job sent behind its request. */
MUST_CHECK bool tunnel_run(struct relay *relay, struct str host, struct str early,
                           struct error *err);

/* listeners - a job's side of its network: listeners on its loopback, and certificates.
 *
 * The listeners are served by the executor. Init keeps none of them.
 */
#pragma once
#include "executor/sandbox/container/channel.h"

/* `egress` is the job's member of that name, or NULL. Call it before the root is sealed. */
MUST_CHECK bool listeners_write_certificates(const struct json *egress, struct error *err);
/* Adds a descriptor for each port to the message. */
MUST_CHECK bool listeners_listen(const struct json *egress, struct channel_message *message,
                                 struct error *err);

/* listeners - a job's side of its network: listeners on its loopback.
 *
 * The listeners are served by the executor. Init keeps none of them.
 */
#pragma once
#include "executor/sandbox/container/channel.h"

/* Adds a descriptor for each port to the message. `egress` is the job's member, or NULL. */
MUST_CHECK bool listeners_listen(const struct json *egress, struct channel_message *message,
                                 struct error *err);

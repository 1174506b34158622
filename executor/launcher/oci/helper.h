/* helper - a process beside a job in an OCI runtime, for what cannot be done from outside.
 *
 * It carries the connections to the job's egress over sockets that init hands it, and says when
 * the job has too many processes. A job that kills it loses its network and that explanation, and
 * gains nothing: an rlimit refuses the processes.
 */
#pragma once
#include "executor/sandbox/container/channel.h"

/* `processes` counts the helper and its parent too. */
MUST_CHECK bool helper_start(int channel, const struct channel_message *listeners,
                             int64_t processes, struct error *err);

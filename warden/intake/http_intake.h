/* http_intake - the queue of agents' calls over HTTP and MCP, and the threads that carry them out.
 *
 * What gathers during one commit shares the next, so a lone call waits for nothing and many callers
 * need few commits. Agents take turns at the places in a batch.
 *
 * Threads: any.
 */
#pragma once
#include "warden/intake/agent_call.h"

/* The service must outlive it. */
MUST_CHECK bool http_intake_start(const struct service *service, struct http_intake **out,
                                  struct error *err);
void http_intake_stop(struct http_intake *intake); /* after the last call's waker; NULL is fine */

/* The call must stay in place until its waker is called. */
void http_intake_add(struct http_intake *intake, struct agent_call *call);

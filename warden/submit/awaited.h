/* awaited - the requests that `warden submit --wait` has sent, and a thread that prints their
 * results as they come.
 *
 * Trust:   results may quote a tool's output, and are escaped again here.
 * Threads: one caller.
 */
#pragma once
#include "common/kafka.h"

struct awaited;

/* Whatever reaches the topic after this returns is seen. `deadline` is on the steady clock. */
MUST_CHECK bool awaited_new(const struct config *config, struct str agent, int64_t deadline,
                            struct awaited **out, struct error *err);
void awaited_free(struct awaited *awaited);
DEFINE_CLEANUP(struct awaited *, awaited_free)

/* kafka_send(), and then each is awaited under its derived id, and under ids[i] unless that is
 * empty. No id may be open already: one final result would have to answer both requests. */
MUST_CHECK bool awaited_send(struct awaited *awaited, struct kafka_producer *producer,
                             struct kafka_message *messages, const struct str *ids, size_t count,
                             struct error *err);
bool awaited_is_open(struct awaited *awaited, struct str id);
/* Until the id has its final result or, for the zeroed str, until all have. */
MUST_CHECK bool awaited_wait(struct awaited *awaited, struct str id, struct error *err);
/* True if every final result so far was `allowed` or `succeeded`. */
bool awaited_all_done(struct awaited *awaited);

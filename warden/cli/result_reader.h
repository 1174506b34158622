/* result_reader - the requests that `warden submit --wait` has sent, and a thread that prints their
 * results as they come.
 *
 * Trust:   results may quote a tool's output, and are escaped again here.
 * Threads: one caller.
 */
#pragma once
#include "common/kafka.h"

struct result_reader;

/* Whatever reaches the topic after this returns is seen. `deadline` is on the monotonic clock. */
MUST_CHECK bool result_reader_new(const struct config *config, struct str agent, int64_t deadline,
                                  struct result_reader **out, struct error *err);
void result_reader_free(struct result_reader *reader);
DEFINE_CLEANUP(struct result_reader *, result_reader_free)

/* kafka_send(), and then each is awaited under its derived id, and under ids[i] unless that is
 * empty. No id may be open already: one final result would have to answer both requests. */
MUST_CHECK bool result_reader_send(struct result_reader *reader, struct kafka_producer *producer,
                                   struct kafka_message *messages, const struct str *ids,
                                   size_t count, struct error *err);
bool result_reader_is_open(struct result_reader *reader, struct str id);
/* Until the id has its final result or, for the zeroed str, until all have. */
MUST_CHECK bool result_reader_wait(struct result_reader *reader, struct str id, struct error *err);
/* True if every final result so far was `allowed` or `succeeded`. */
bool result_reader_all_done(struct result_reader *reader);

/* trace - what a message on Kafka tells of a request, whatever the database knows of it.
 *
 * A warden sends jobs and results only after their commit, so a database that knows less than they
 * tell has lost commits.
 *
 * Trust:   jobs and requests are proved as their usual readers prove them. Results are not signed:
 *          only the broker's ACLs say that a warden wrote them.
 */
#pragma once
#include "common/kafka.h"
#include "warden/policy/policy.h"
#include "warden/store/requests.h"

/* Whose topics are read, and whose signatures count. */
struct installation {
    const struct config *config;
    const struct rules *rules;
    struct str_list keys; /* public, of the wardens */
};

enum trace_kind { TRACE_JOB = 1, TRACE_REQUEST = 2, TRACE_RESULT = 4 };

struct trace {
    enum trace_kind kind; /* 0: the message is no trace */
    struct str message;
    struct request_row row; /* as much of it as the message tells */
};

/* Adds to `*topics`. `kinds` are some of enum trace_kind, joined by |. */
MUST_CHECK bool trace_name_topics(struct arena *arena, const struct installation *installation,
                                  unsigned kinds, struct str_list *topics, struct error *err);
/* The trace lives in the arena. A message that is none is no error. */
MUST_CHECK bool trace_read(struct arena *arena, const struct installation *installation,
                           const rd_kafka_message_t *message, struct trace *out, struct error *err);
/* Whether a job or a result tells of a step that the stored row, which may be NULL, lacks. */
bool trace_is_ahead(const struct trace *trace, const struct request_row *stored);

/* topic_evidence - what a message on Kafka tells of a request, whatever the database knows of it.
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

enum evidence_kind { EVIDENCE_JOB = 1, EVIDENCE_REQUEST = 2, EVIDENCE_RESULT = 4 };

struct topic_evidence {
    enum evidence_kind kind; /* 0: the message tells nothing */
    struct str message;
    struct request_row row; /* as much of it as the message tells */
};

/* Adds to `*topics`. `kinds` are some of enum evidence_kind, joined by |. */
MUST_CHECK bool topic_evidence_sources(struct arena *arena, const struct installation *installation,
                                       unsigned kinds, struct str_list *topics, struct error *err);
/* *out lives in the arena. A message that tells nothing is no error. */
MUST_CHECK bool topic_evidence_read(struct arena *arena, const struct installation *installation,
                                    const rd_kafka_message_t *message, struct topic_evidence *out,
                                    struct error *err);
/* Whether a job or a result tells of a step that the stored row, which may be NULL, lacks. */
bool topic_evidence_is_ahead(const struct topic_evidence *evidence,
                             const struct request_row *stored);

/* intake - judge and record requests. Kafka, HTTP and MCP all hand them in here.
 *
 * Trust:   the caller has proved who sent each one. The bodies are hostile.
 * Errors:  a bad request is an answer, not an error. After an error the transaction is spoilt, and
 *          handing the same submissions in again is safe.
 */
#pragma once
#include "warden/request/raw_message.h"
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

/* Both are valid until the transaction ends. */
struct intake_answer {
    struct str request_id;           /* that the answer bears */
    const struct request_row *added; /* NULL unless the submission has made a row */
};

struct submission {
    const struct agent *agent;
    struct str session;        /* the only one that the sender may act in; empty for any */
    struct str_list tools;     /* the only ones that it may use; none for all */
    bool in_cell;              /* the sender has proved that it is in one */
    const struct json *report; /* NULL, or the changes of a cell, as its starter has listed them */
    struct raw_message raw;
    struct derived_id derived_id; /* the same whenever this very message is delivered */
    bool replayable;              /* others could send it again, so it needs an id and a time */
    struct intake_answer *answer; /* may be NULL */
};

/* Submissions that have been judged, and are still to be recorded. */
struct judged_batch {
    const struct rules *rules;
    const struct submission *submissions;
    size_t count;
    int64_t judged_at;
    struct judged_request *entries;
    /* The caller may set it to save two queries. The transaction then fails if an id is in use or
     * an agent is frozen, and has to be tried again without. */
    bool optimistic;
    /* The caller may set it too. Rows that have their answer may then be left there, for
     * requests_insert_or_fail(). */
    struct request_rows *unstored;
};

/* Needs no database, so it can be done while the batch before is being stored. The judged batch
 * lives in the arena and borrows the rest. */
MUST_CHECK bool intake_judge(struct arena *arena, const struct rules *rules,
                             const struct submission *submissions, size_t count, int64_t now,
                             struct judged_batch *out, struct error *err);
/* Uses the batch up. It is judged again if the transaction's time could give other verdicts. */
MUST_CHECK bool intake_record(const struct service *service, struct txn *txn,
                              struct judged_batch judged, struct error *err);

/* Whether the agent, held to `session` unless that is empty, may read, repeat or cancel the row. */
bool intake_shows(const struct request_row *row, struct str agent, struct str session);

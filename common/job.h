/* job - the four messages between a warden and an executor. docs/messages.md has the formats.
 *
 *   job      warden to executor, on Kafka. Signed for its pool.
 *   claim    executor to warden, POST to JOB_CLAIM_PATH. The first wins the job; the same again,
 *            with a new time, is the heartbeat, and may carry output.
 *   lease    the answer to a claim, signed. Only `run` lets a job start or go on.
 *   outcome  executor to warden, on Kafka.
 *
 * Trust:   check a message's signature (common/sign.h) before reading it.
 * Memory:  what is read points into the arena.
 */
#pragma once
#include "common/json.h"

#define JOB_CLAIM_PATH "/v1/jobs/claim"
#define JOB_NO_WORKSPACES "none" /* in a claim: the executor has no folder that it can use */
#define JOB_MESSAGE_BYTES (960 * KIB)
#define JOB_CLAIM_BYTES (256 * KIB)
#define JOB_PRINTED_BYTES (16 * KIB) /* of each stream, in a heartbeat */

/* Names of Kafka and HTTP headers. */
#define HEADER_SIGNATURE "warden-signature"
#define HEADER_EXECUTOR "warden-executor" /* its public key */
#define HEADER_AGENT "warden-agent"

/* A claim or an outcome as it arrives. */
struct executor_message {
    struct str public_key, signature, body;
};

/* One attempt at one action. */
struct job_name {
    struct str id, digest;
    int64_t attempt;
};

struct job {
    struct job_name name;
    struct str request_id, pool;
    struct str traceparent; /* valid, or empty */
    int64_t deadline;       /* for the claim */
    bool wants_findings;    /* it is a dry run, whose report is to have the digest of its output */
    const struct json *action;
    const struct json *preview; /* or NULL: the dry run's `action`, and the `findings` to hold */
    const struct json *changes; /* or NULL: the change set's `findings` to hold, `all` and `omit` */
};
/* Those members of a job as JSON text. The last two may be empty. */
struct job_texts {
    struct str action, preview, changes;
};
/* Takes them from `texts`, and ignores the job's own. */
void job_put(struct buf *out, const struct job *job, struct job_texts texts);
MUST_CHECK bool job_read(struct arena *arena, struct str text, struct job *out, struct error *err);

/* Output that the job's report has no room for, for the warden to keep. */
struct job_piece {
    struct str part;      /* its name; empty if there is no piece */
    int64_t offset, size; /* in the part, and the whole part's */
    struct str base64;
};

struct job_claim {
    struct job_name name;
    struct str nonce; /* random, and new whenever an executor reads the job */
    int64_t issued_at;
    struct str workspaces;      /* the id of the executor's folder, if the job needs a workspace */
    const struct json *printed; /* or NULL: the last lines of its output */
    struct job_piece piece;
};
/* Takes `printed` as text, which may be empty, and ignores the claim's own. */
void job_put_claim(struct buf *out, const struct job_claim *claim, struct str printed);
MUST_CHECK bool job_read_claim(struct arena *arena, struct str text, struct job_claim *out,
                               struct error *err);

struct job_lease {
    struct str claim; /* SHA-256 of the claim that this answers */
    bool run;
    int64_t lease_ms;   /* if run: the job has to end this long after the claim was sent */
    struct str reason;  /* if not; or why the claim's piece was not kept */
    int64_t kept_until; /* if it was */
};
void job_put_lease(struct buf *out, const struct job_lease *lease);
MUST_CHECK bool job_read_lease(struct arena *arena, struct str text, struct job_lease *out,
                               struct error *err);

struct job_outcome {
    struct job_name name;
    struct str nonce;
    bool is_stale;             /* its preview or change set did not hold: it was not started */
    struct str interrupted;    /* a sentence, if the executor stopped the job with no order to */
    const struct json *report; /* docs/messages.md */
};
/* Takes the report as text, and ignores outcome->report. */
void job_put_outcome(struct buf *out, const struct job_outcome *outcome, struct str report);
MUST_CHECK bool job_read_outcome(struct arena *arena, struct str text, struct job_outcome *out,
                                 struct error *err);

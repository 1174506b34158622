/* result - the answer that an agent gets. docs/messages.md has the format. */
#pragma once
#include "warden/model/status.h"
#include "warden/policy/stateful/mailbox.h"

#define RESULT_MAX_BYTES (960 * KIB)

/* Empty members are left out. */
struct result {
    struct str request_id;
    enum status status;
    struct str stage;  /* over HTTP: why it is PENDING, if it does not wait for people */
    struct str reason; /* a clause is made into a sentence */
    struct str rule;
    struct str about;           /* the reused id, when the answer comes under the derived one */
    struct str_list decided_by; /* accounts */
    struct str_list marks;      /* sorted: of what the agent gets to see with this result */
    struct str parameters;      /* JSON, as judged: what the caller of an ALLOWED one is to use */
    struct str changed_to; /* of a REJECTED one: the request_id of a person's changed version */
    const struct json *changed_parameters; /* that one's; may be NULL */
    const struct json *output;
    const struct json *printed; /* by a job that is still running */
    bool wants_output;          /* the caller of an ALLOWED one should report what it gets */
    bool is_erased;             /* it stands in for the result that was */
    bool retryable; /* the same action, under a new id, may get another answer and is safe to ask */
};

void result_put(struct buf *out, const struct result *result);

/* Takes status, reason and output from an executor's report (docs/messages.md). */
MUST_CHECK bool result_from_report(const struct json *report, struct result *result,
                                   struct error *err);

/* The same from what the warden carried out itself. */
void result_from_receipt(const struct mailbox_receipt *receipt, struct result *result);

/* Whether an MCP server's tool was not as the rules have pinned it. That is worth an alert. */
bool result_breaks_pin(const struct result *result);

/* The id of a request that brought none: from the place, time and bytes of its record. */
struct derived_id {
    char text[35];
};
struct derived_id result_derive_id(struct str topic, int64_t partition, int64_t offset,
                                   int64_t time_ms, struct str body);

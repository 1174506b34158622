/* approval_message - the message about a prompt, as things stand now. It never holds a job's
 * output, a changed file's content or a database's rows. */
#pragma once
#include "common/document.h"
#include "warden/notify/slack/slack.h"
#include "warden/present/describe.h"
#include "warden/present/describe_changes.h"
#include "warden/request/approval.h"

#define APPROVAL_MESSAGE_APPROVE "approve"
#define APPROVAL_MESSAGE_DENY "deny"

struct approval_message {
    struct request_row *row; /* that holds the prompt now; NULL if there is none */
    struct request request;
    struct description description;
    struct str brief;
    const struct json *origin;           /* may be NULL */
    struct changes_description *changes; /* may be NULL */
    struct str rows, tables; /* of a write that was tried: its counts, in all and for each table */
    struct str changes_digest;
    struct quorum quorum;
    bool applies;   /* the changes, and does not merely run on them */
    bool fits;      /* the action can be shown whole */
    bool is_masked; /* it has sensitive values */
};

/* `id` may be hostile. *out lives in the transaction's arena. */
MUST_CHECK bool approval_message_load(struct txn *txn, struct str id, struct approval_message *out,
                                      struct error *err);
/* Why it cannot be approved in Slack, as a sentence; NULL if it can. */
const char *approval_message_needs_page(const struct approval_message *approval);

/* A button's value is "ID:DIGEST". `bare` is for when Slack refuses the message: no text of the
 * agent's, and no buttons. */
void approval_message_put(struct doc message, const struct slack *slack,
                          const struct approval_message *approval, int64_t now, bool bare);

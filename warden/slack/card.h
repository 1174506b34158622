/* card - the message about a prompt, as things stand now. It never holds a job's output. */
#pragma once
#include "warden/approval/approval.h"
#include "warden/approval/describe.h"
#include "warden/slack/slack.h"

#define CARD_APPROVE "approve"
#define CARD_DENY "deny"

struct card {
    struct request_row *row; /* that holds the prompt now; NULL if there is none */
    struct request request;
    struct description description;
    struct str brief;
    const struct json *origin; /* may be NULL */
    struct tally tally;
    bool fits;      /* the action can be shown whole */
    bool is_masked; /* it has sensitive values */
};

/* `id` may be hostile. The card lives in the transaction's arena. */
MUST_CHECK bool card_load(struct txn *txn, struct str id, struct card *out, struct error *err);
/* Why it cannot be approved in Slack, as a sentence; NULL if it can. */
const char *card_needs_page(const struct card *card);

/* Leaves the message open, as blocks_end() does. A button's value is "ID:DIGEST". */
void card_put(struct buf *out, const struct slack *slack, const struct card *card, int64_t now);
/* For when Slack refuses the other: no text of the agent's, and no buttons. */
void card_put_bare(struct buf *out, const struct slack *slack, const struct card *card);

/* approval - people deciding a waiting request. Every channel comes through approval_cast().
 *
 * Trust:   the caller has authenticated the account. All else is checked here, under a row lock.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/accounts.h"
#include "warden/store/approvals.h"
#include "warden/store/requests.h"

enum { APPROVAL_NOTE_BYTES = 2000 };

#define APPROVAL_NOT_FOR_ACCOUNT "This account may not decide requests."
/* The answer is the same whether it does not exist or the account may not see it. */
#define APPROVAL_NOT_FOUND "There is no request with that id that this account may see."

enum approval_channel { CHANNEL_API, CHANNEL_WEB, CHANNEL_SLACK };

struct vote {
    struct str id;
    struct str digest;         /* of the action that was shown; empty if none was */
    struct str preview_digest; /* the same for its preview */
    struct str account;
    enum approval_channel channel;
    bool approve;
    struct str note;          /* with a denial: for the agent */
    struct grant_terms grant; /* with an approval on the web: let it stand */
};

struct vote_answer {
    enum {
        VOTE_FORBIDDEN, /* not this account, or not through this channel */
        VOTE_NOT_FOUND,
        VOTE_STALE, /* it no longer waits, is another action, or the rules now deny it */
        VOTE_COUNTED,
    } outcome;
    struct row_id id;   /* the vote's, or that of the request which has taken its prompt over */
    enum status status; /* of the request afterwards, if it was found */
    bool is_seen;       /* by the account, afterwards: changed rules may ask another group */
    char text[512];     /* a sentence for the person */
};

/* One transaction. False only if it could not be done; a refusal is an answer. */
MUST_CHECK bool approval_cast(const struct service *service, const struct vote *vote,
                              struct vote_answer *answer, struct error *err);

/* Ends a wait that nobody answered. The caller saves the row. */
MUST_CHECK bool approval_expire(struct txn *txn, struct request_row *row, struct error *err);

/* Where a request stands with each rule that asked. Accounts count as they are now, so that
 * disabling one takes back its approvals of what still waits. */
struct quorum {
    struct quorum_line {
        struct approval_need need;
        struct str_list approvers;
    } * lines;
    size_t count;
    struct str_list approvers; /* of all lines, each once */
    int64_t missing;           /* the most approvals that any line lacks */
};
MUST_CHECK bool quorum_load(struct txn *txn, const struct request_row *row, struct quorum *out,
                            struct error *err);
/* The same for these approvals. `needs` is as a row keeps it. */
MUST_CHECK bool quorum_count(struct txn *txn, struct str needs, struct approvals given,
                             struct quorum *out, struct error *err);

/* Whether the account's approval would count towards this need of the quorum. */
bool approval_counts_for(const struct quorum *quorum, const struct approval_need *need,
                         const struct account *account, bool on_web);
/* Whether the account's approval or denial would count. If not, *why has a sentence for them. */
MUST_CHECK bool quorum_may_decide(const struct quorum *quorum, const struct account *account,
                                  enum approval_channel channel, bool approve, struct error *why);

/* quorum - whose approvals count for a request, and how many it still needs. */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/accounts.h"
#include "warden/store/approvals.h"
#include "warden/store/requests.h"

#define QUORUM_NOT_FOR_ACCOUNT "This account may not decide requests."

enum approval_channel { CHANNEL_API, CHANNEL_WEB, CHANNEL_SLACK };

/* Where a request stands with each rule that asked. Accounts count as they are now, so that
 * disabling one takes back its approvals of what still waits. Once a request waits no more, they
 * count as quorum_save() last found them. */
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

MUST_CHECK bool quorum_save(struct txn *txn, const struct request_row *row,
                            const struct quorum *quorum, struct error *err);

/* Whether the account's approval would count towards this need of the quorum. */
bool quorum_counts_for(const struct quorum *quorum, const struct approval_need *need,
                       const struct account *account, bool on_web);
/* As struct approval has it. `signed_in_at` is 0 if it is not known. */
int64_t quorum_signin_age(int64_t signed_in_at, int64_t now);
/* Whether a rule that the account could approve for demands a younger sign-in. */
bool quorum_wants_signin(const struct quorum *quorum, const struct account *account,
                         int64_t signin_age_ms);
/* Whether the account's approval or denial would count. If not, *why has a sentence for them. */
MUST_CHECK bool quorum_may_decide(const struct quorum *quorum, const struct account *account,
                                  enum approval_channel channel, bool approve, struct error *why);

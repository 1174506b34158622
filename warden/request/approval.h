/* approval - people deciding a waiting request. Every channel comes through approval_cast().
 *
 * Trust:   the caller has authenticated the account. All else is checked here, under a row lock.
 */
#pragma once
#include "warden/request/amend.h"
#include "warden/request/quorum.h"
#include "warden/runtime/service.h"

#include <stdio.h>

enum { APPROVAL_NOTE_BYTES = 2000 };

/* The answer is the same whether it does not exist or the account may not see it. */
#define APPROVAL_NOT_FOUND "There is no request with that id that this account may see."

struct vote {
    struct str id;
    struct str digest;         /* of the action that was shown; empty if none was */
    struct str preview_digest; /* the same for its preview */
    struct str changes_digest; /* and for its change set */
    struct str account;
    enum approval_channel channel;
    int64_t signed_in_at; /* on the web; 0 if it is not known */
    bool approve;
    struct str note;          /* with a denial: for the agent */
    struct str_list omit;     /* with an approval of an apply: files to leave out */
    struct grant_terms grant; /* with an approval on the web: let it stand */
    struct edit edit;         /* with an approval: approve a changed request instead */
};

struct vote_answer {
    enum {
        VOTE_FORBIDDEN, /* not this account, or not through this channel */
        VOTE_NOT_FOUND,
        VOTE_INVALID, /* those files cannot be left out, or that change cannot be made */
        VOTE_STALE,   /* it no longer waits, is another action, or the rules now deny it */
        VOTE_COUNTED,
    } outcome;
    struct row_id id;   /* the vote's, or that of the request which has taken its place */
    enum status status; /* of the request afterwards, if it was found */
    bool is_seen;       /* by the account, afterwards: changed rules may ask another group */
    bool is_repeat;     /* it was refused, but the same vote of this account stands */
    bool wants_signin;  /* it is forbidden until the person has signed in again */
    char text[512];     /* a sentence for the person */
};

#define VOTE_SAY(answer, verdict, ...) \
    ((answer)->outcome = (verdict), snprintf((answer)->text, sizeof(answer)->text, __VA_ARGS__))

/* If it will not do, *why has a sentence for the person. */
MUST_CHECK bool approval_check_note(struct str note, struct error *why);
/* Whether that vote of the account's is on the request's record, and not void. */
MUST_CHECK bool approval_stands(struct txn *txn, const struct request_row *row, struct str account,
                                bool approve, bool *stands, struct error *err);

/* One transaction. False only if it could not be done; a refusal is an answer. */
MUST_CHECK bool approval_cast(const struct service *service, const struct vote *vote,
                              struct vote_answer *answer, struct error *err);

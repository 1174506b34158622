/* alert - tell the operators of something that they should look at. docs/messages.md has the
 * format.
 *
 * With the transaction's commit an alert goes to the audit trail and the alerts topic, and to Slack
 * and the webhook where those are set up.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/audit.h"

struct alert {
    const char *kind; /* one of those in docs/monitoring.md */
    struct audit_subject subject;
    struct str reason;
    struct str source; /* JSON: where the message came from; may be empty */

    /* For a rule's alert. */
    struct str request_id;
    const struct request *request;
    const struct decision *decision;
};

MUST_CHECK bool alert_raise(struct txn *txn, const struct alert *alert, struct error *err);

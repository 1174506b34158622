/* raw_message - put bytes that came from outside on the record, whatever they are. */
#pragma once
#include "common/trace.h"
#include "warden/store/audit.h"

struct raw_message {
    struct str source;        /* JSON: the door, and the place in it */
    struct str body;          /* hostile */
    struct traceparent trace; /* that came beside it */
    size_t omitted;           /* the size of a body that is not to be stored at all */
};

/* About how much of the body goes on the record. */
size_t raw_message_stored_size(const struct raw_message *arrival);
void raw_message_omit_body(struct raw_message *arrival);

/* Keeps the body whole if it could be a request, and else its size, its digest and its start. */
void raw_message_put_members(struct buf *out, const struct raw_message *arrival);
/* An event of those members. `reason` may be empty. */
MUST_CHECK bool raw_message_record(struct txn *txn, const char *kind, struct audit_subject subject,
                                   const struct raw_message *arrival, struct str reason,
                                   struct error *err);

/* The members of an event that show the message, for an audit_subject's `withheld`. */
#define RAW_MESSAGE_BODY_KEYS "body body_base64 sha256"

/* For a message whose sender could not be proved: an event and an alert, charged to nobody.
 * `subject` says only what to mask in it. */
MUST_CHECK bool raw_message_forged(struct txn *txn, const struct raw_message *arrival,
                                   struct audit_subject subject, struct str reason,
                                   struct error *err);

/* mailbox - the results of the tools by which agents send and read messages.
 *
 * Trust:   a message's text is hostile. Its sender and marks are set by the warden.
 * Memory:  a receipt lives in the arena.
 */
#pragma once
#include "common/json.h"

struct mailbox_message {
    struct str from, text;
    struct str_list marks;
    int64_t sent_at;
};

struct mailbox_receipt {
    bool succeeded;
    struct str reason;
    const struct json *output; /* may be NULL */
    struct str_list marks;     /* the caller sets the tool's, and reading adds the message's */
};

/* `was_taken` is false if the recipient has too many unread ones. */
MUST_CHECK bool mailbox_receipt_for_sending(struct arena *arena, struct str to, bool was_taken,
                                            struct mailbox_receipt *receipt, struct error *err);
/* `message` is NULL if there was none. */
MUST_CHECK bool mailbox_receipt_for_reading(struct arena *arena,
                                            const struct mailbox_message *message,
                                            struct mailbox_receipt *receipt, struct error *err);

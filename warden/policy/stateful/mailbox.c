#include "warden/policy/stateful/mailbox.h"

#include "common/clock.h"
#include "warden/policy/stateful/facts.h"
#include "warden/policy/stateful/marks.h"

bool mailbox_receipt_for_sending(struct arena *arena, struct str to, bool was_taken,
                                 struct mailbox_receipt *receipt, struct error *err)
{
    receipt->succeeded = was_taken;
    if (was_taken)
        return arena_printf(arena, &receipt->reason, err, "The message is in the inbox of %.*s.",
                            STR_ARG(to));
    return arena_printf(arena, &receipt->reason, err,
                        "%d messages from you are unread in the inbox of %.*s, so this one was not "
                        "sent; try again later.",
                        MAILBOX_UNREAD_MAX, STR_ARG(to));
}

bool mailbox_receipt_for_reading(struct arena *arena, const struct mailbox_message *message,
                                 struct mailbox_receipt *receipt, struct error *err)
{
    receipt->succeeded = true;
    receipt->reason = STR("The inbox is empty.");
    if (!message)
        return true;

    CLEANUP(buf_release) struct buf json = buf_with_limit((size_t)8 * MAILBOX_TEXT_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "from", message->from);
    json_put_text(&json, "sent_at", clock_format(message->sent_at).text);
    json_put_string(&json, "stdout", message->text);
    json_close(&json, '}');
    struct str text;
    return buf_finish(&json, &text, err) &&
           json_parse(arena, text, JSON_MESSAGE_DEPTH, &receipt->output, err) &&
           marks_add(arena, &receipt->marks, message->marks, err) &&
           arena_printf(arena, &receipt->reason, err, "This message is from the agent %.*s.",
                        STR_ARG(message->from));
}

/* terminal - ask the person at /dev/tty about one action.
 *
 * Trust:   the request is hostile. All of the action is shown, and nothing in it can move the
 *          cursor or pass for a line of ours.
 */
#pragma once
#include "warden/policy/policy.h"

enum terminal_answer {
    TERMINAL_ABSENT,
    TERMINAL_NOT_ENOUGH,
    TERMINAL_NO,
    TERMINAL_TOO_LATE,
    TERMINAL_YES
};

bool terminal_is_there(void);
/* Whether one person's yes at a terminal is all that the rules ask for. */
bool terminal_is_enough(const struct decision *decision);
/* A sentence. */
const char *terminal_reason(enum terminal_answer answer);

/* `preview`, `changes` and `origin` may be NULL. An error counts as TERMINAL_ABSENT. */
enum terminal_answer terminal_ask(const struct request *request, const struct decision *decision,
                                  const struct json *preview, const struct json *changes,
                                  const struct json *origin, struct arena *arena);
/* About a request as the approvals API shows it. */
enum terminal_answer terminal_ask_stored(const struct json *request, struct arena *arena);

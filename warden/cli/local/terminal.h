/* terminal - ask the person at /dev/tty about one action, for `warden exec`.
 *
 * Trust:   the request is hostile. All of the action is shown, and nothing in it can move the
 *          cursor or pass for a line of ours.
 */
#pragma once
#include "warden/policy/policy.h"

enum terminal_answer { TERMINAL_ABSENT, TERMINAL_NO, TERMINAL_TOO_LATE, TERMINAL_YES };

bool terminal_is_there(void);
/* `preview`, `changes` and `origin` may be NULL. An error counts as TERMINAL_ABSENT. */
enum terminal_answer terminal_ask(const struct request *request, const struct decision *decision,
                                  const struct json *preview, const struct json *changes,
                                  const struct json *origin, struct arena *arena);

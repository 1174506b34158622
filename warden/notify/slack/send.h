/* send - post Slack's notices, and keep the messages about prompts up to date.
 *
 * A message is written when it is sent, from the state of that moment. So a change that comes
 * before the post needs no update, and one that comes during it waits behind it.
 */
#pragma once
#include "warden/runtime/service.h"

/* Runs until the program stops. */
MUST_CHECK bool slack_send_run(const struct service *service, struct error *err);

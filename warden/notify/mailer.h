/* mailer - send summaries to each group's e-mail addresses, through the operator's mail server.
 *
 * Trust:   the password goes only over verified TLS, and into no error.
 */
#pragma once
#include "warden/notify/notifier.h"

/* *out is NULL if e-mail is not set up. It lives in the arena. */
MUST_CHECK bool mailer_load(struct arena *arena, const struct config *config,
                            const struct notifier **out, struct error *err);
/* Runs until the program stops. */
MUST_CHECK bool mailer_run(const struct service *service, struct error *err);
/* Connects and logs in, and sends no message. */
MUST_CHECK bool mailer_try(const struct notifier *notifier, struct error *err);

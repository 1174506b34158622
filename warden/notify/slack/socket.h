/* socket - Socket Mode: clicks come over a WebSocket that we open (libwebsockets).
 *
 * Trust:   nothing on it is signed. What makes it Slack's is the certificate, which is checked
 *          against the system's authorities and the host's name.
 */
#pragma once
#include "warden/runtime/service.h"

/* Connects again and again until the program stops. Returns at once without an app token. */
MUST_CHECK bool slack_socket_run(const struct service *service, struct error *err);

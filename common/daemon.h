/* daemon - what a server owes to whoever runs it: logs in their format, word of its state for
 * systemd (NOTIFY_SOCKET), and time to drain between SIGTERM and the stop.
 *
 * Threads: any, after daemon_attach().
 */
#pragma once
#include "common/config.h"

/* Reads log_format, log_level and drain_time. It takes the place of program_catch_stop(). Call it
 * before anything is logged. */
MUST_CHECK bool daemon_attach(const struct config *config, struct error *err);
/* That part alone, for a program that is no server. */
MUST_CHECK bool daemon_set_log_level(const struct config *config, struct error *err);

void daemon_ready(void); /* after the start, and after each daemon_reloading() */
void daemon_reloading(void);

/* From SIGTERM on. program_stop() follows after drain_time, or at the next signal. */
bool daemon_draining(void);

/* ready - whether a private server that was just started can be used yet.
 *
 * Each looks once, for a second or so at most, at the address in the environment.
 */
#pragma once
#include <stdbool.h>

bool ready_kafka(void);
bool ready_postgres(void);
/* These know only the servers that got their login from settings_log_in(). */
bool ready_warden(void);
bool ready_executor(void);

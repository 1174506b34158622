/* ready - does a part of the stack answer yet? Each looks once, for a second or so at most, at the
 * address that settings_apply() has put into the environment. */
#pragma once
#include "common/base.h"

bool ready_kafka(void);
bool ready_postgres(void);
bool ready_warden(void);   /* it answers HTTP, and has been given the requests to read */
bool ready_executor(void); /* it has been given the jobs, so it can build sandboxes */

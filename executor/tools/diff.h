/* diff - print what a write or a delete would change, as a unified diff by the system's diff. */
#pragma once
#include "common/str.h"

/* `old` is the open file, or -1 if there is none. `content` is the zeroed str for a delete, and
 * otherwise lies at SANDBOX_SCRIPT too. Returns the job's exit code, which is 0 for a change too.
 */
int diff_print(const char *path, int old, struct str content);

/* diff - the job's part in showing what a write, an edit or a delete would change.
 *
 * Errors:  both return the job's exit code, which is 0 for a change too.
 */
#pragma once
#include "executor/tools/exchange.h"

/* Carries out an EXCHANGE_COMPARE with the system's diff. A label is NULL where no file is. */
int diff_print(const struct exchange_order *order, const char *old_label, const char *new_label);
/* Carries out an EXCHANGE_DIGEST. */
int diff_print_digest(const char *path, int fd);

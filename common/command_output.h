/* command_output - run a command that the operator has named, and take what it prints.
 *
 * It gets our environment and no input, and none of our other descriptors.
 *
 * Errors:  ERR_RETRY if it is late, and else ERR_INVALID. One has the last line that the command
 *          wrote to standard error, and nothing of its standard output.
 * Threads: any.
 */
#pragma once
#include "common/arena.h"

/* It is looked for in PATH. Its writes fail past `limit` bytes. Its process group is killed when it
 * ends or is late. */
MUST_CHECK bool command_output(struct arena *arena, const char *const *argv, size_t limit,
                               int patience_ms, struct str *out, struct error *err);

/* environment - the variables of an executor that a command starts beside a warden. */
#pragma once
#include "common/arena.h"

/* `added`, and then ours without what a warden or an approver holds: the ways into the database,
 * an account's token, and the secrets of notifications. For execve(). */
MUST_CHECK bool environment_for_executor(struct arena *arena, struct str_list added,
                                         const char *const **out, struct error *err);

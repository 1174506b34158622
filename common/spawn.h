/* spawn - start a program of the host's with nothing of ours but what it is given. */
#pragma once
#include "common/base.h"

#include <sys/types.h>

/* In a session of its own, with every signal as a new process has it. `fds` become its first
 * descriptors, with /dev/null for -1; they are put in place from the last down.
 * A `path` with no slash is looked for in our own PATH. Returns an errno. */
MUST_CHECK int spawn_alone(const char *path, char *const argv[], char *const environment[],
                           const int *fds, int count, pid_t *pid);

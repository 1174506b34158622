/* folder_mode - give a folder a set-group-ID mode for a job, as chmod, cp -a and git ask for.
 *
 * No job may leave a set-ID program in a mount, and a seccomp filter cannot tell a folder from a
 * file. So the filter holds each such call, and a child of the launcher's carries it out, in the
 * job's root and with no more rights than the job. It changes only what it holds open and has seen
 * to be a folder, so a job gains nothing by changing the path meanwhile.
 */
#pragma once
#include "executor/sandbox/container/syscalls.h"

#include <linux/seccomp.h>

enum { FOLDER_MODE_REFUSED = 255 }; /* it is no folder, or the call is no chmod */

/* `calls` is the listener that gave the call, and `users` the sandbox's user namespace. Returns 0,
 * an errno or the above. */
int folder_mode_set(int calls, const struct seccomp_notif *call,
                    const struct syscall_with_mode *kind, int users);

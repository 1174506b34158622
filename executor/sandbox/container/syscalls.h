/* syscalls - the seccomp allow-list, compiled once for every sandbox. */
#pragma once
#include "common/error.h"

#include <sys/syscall.h>

/* The list takes the kernel long to load, so init loads it before the job comes. It differs from
 * the job's by these calls alone, with which init attaches the mounts, and which it then gives up.
 */
static const unsigned syscalls_for_mounts[] = {SYS_mount, SYS_umount2, SYS_open_tree,
                                               SYS_move_mount, SYS_mount_setattr};

enum syscalls_user { SYSCALLS_OF_JOB, SYSCALLS_OF_INIT, SYSCALLS_OF_RUNTIME };

/* Fails if this kernel cannot filter system calls. */
MUST_CHECK bool syscalls_probe(struct error *err);
/* A file in memory that holds the BPF program. */
MUST_CHECK bool syscalls_compile(enum syscalls_user user, int *fd, struct error *err);

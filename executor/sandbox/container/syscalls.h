/* syscalls - the seccomp allow-list, compiled once for every sandbox. */
#pragma once
#include "common/error.h"

#include <sys/syscall.h>

/* The list takes the kernel long to load, so init loads it before the job comes. It differs from
 * the job's by these calls alone, with which init attaches the mounts, and which it then gives up.
 */
static const unsigned syscalls_for_mounts[] = {SYS_mount, SYS_umount2, SYS_open_tree,
                                               SYS_move_mount, SYS_mount_setattr};

/* These say "not permitted", which tells the job's author more than "not implemented". */
static const unsigned syscalls_refused[] = {SYS_unshare,
                                            SYS_setns,
                                            SYS_pivot_root,
                                            SYS_chroot,
                                            SYS_fsopen,
                                            SYS_fsmount,
                                            SYS_ptrace,
                                            SYS_process_vm_readv,
                                            SYS_process_vm_writev,
                                            SYS_pidfd_getfd,
                                            SYS_bpf,
                                            SYS_perf_event_open,
                                            SYS_userfaultfd,
                                            SYS_keyctl,
                                            SYS_add_key,
                                            SYS_request_key,
                                            SYS_open_by_handle_at,
                                            SYS_sethostname,
                                            SYS_syslog,
                                            SYS_reboot,
                                            SYS_init_module,
                                            SYS_finit_module,
                                            SYS_settimeofday,
                                            SYS_clock_settime};

/* The same on every architecture. The second is newer than the headers that we build with. */
enum { SYSCALLS_LAST_KNOWN = 449, SYSCALLS_FCHMODAT2 = 452 };

/* In a mount a job acts as the folder's owner, who may be root. It must not be able to leave a
 * set-user-ID or set-group-ID program there for somebody outside to run. */
enum { BY_DESCRIPTOR = 1, BY_PATH = 2 };
static const struct syscall_with_mode {
    unsigned number, mode_at;
    unsigned names; /* how a chmod names its file; 0 for a call that makes one */
} syscalls_with_mode[] = {
    {SYS_openat, 3, 0},
    {SYS_mknodat, 2, 0},
    {SYS_fchmod, 1, BY_DESCRIPTOR},
    {SYS_fchmodat, 2, BY_DESCRIPTOR | BY_PATH},
    {SYSCALLS_FCHMODAT2, 2, BY_DESCRIPTOR | BY_PATH},
#ifdef SYS_open /* not on arm64 */
    {SYS_open, 2, 0},
    {SYS_creat, 1, 0},
    {SYS_mknod, 1, 0},
    {SYS_chmod, 1, BY_PATH},
#endif
};

/* Init's filter holds what it does not allow, for the launcher to answer (launcher/watch.h). A
 * runtime's holds only set-ID modes. So the filter of a job in a runtime, which may be unable to
 * hold a call, leaves a set-group-ID chmod to that. */
enum syscalls_user { SYSCALLS_OF_JOB, SYSCALLS_OF_INIT, SYSCALLS_OF_RUNTIME };

/* Fails if this kernel cannot filter system calls. */
MUST_CHECK bool syscalls_probe(struct error *err);
/* A file in memory that holds the BPF program. */
MUST_CHECK bool syscalls_compile(enum syscalls_user user, int *fd, struct error *err);
/* To be freed. NULL if it is not known. */
char *syscalls_name(unsigned number);

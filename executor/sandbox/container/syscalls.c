#include "executor/sandbox/container/syscalls.h"

#include "common/str.h"
#include "executor/sandbox/container/channel.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whatever is not listed fails with ENOSYS, so that libraries fall back from calls newer than this
 * list. That includes clone3, whose flags a filter cannot see. openat2 is for the `file` tool:
 * init takes it away from programs. */
static const char allowed[] =
    /* descriptors */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee copy_file_range "
    "fsync fdatasync sync_file_range fadvise64 readahead fallocate ftruncate memfd_create "
    /* files */
    "openat2 access faccessat faccessat2 stat lstat fstat newfstatat statx statfs fstatfs "
    "getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat "
    "renameat2 link linkat symlink symlinkat readlink readlinkat truncate umask chown fchown "
    "lchown fchownat utime utimes utimensat futimesat getxattr lgetxattr fgetxattr listxattr "
    "llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
    "inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    /* waiting */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 futex futex_waitv pause restart_syscall "
    /* memory */
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall membarrier get_mempolicy pkey_alloc pkey_free pkey_mprotect "
    /* processes */
    "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp "
    "setpgid getsid setsid set_tid_address set_robust_list rseq arch_prctl prctl pidfd_open "
    "getrlimit setrlimit prlimit64 getrusage times getpriority setpriority ioprio_get sched_yield "
    "sched_getaffinity sched_setaffinity sched_getparam sched_getscheduler sched_getattr "
    "sched_get_priority_max sched_get_priority_min sched_rr_get_interval getcpu "
    /* identity, which cannot change: there is one user and no capability */
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
    "setresuid setresgid setfsuid setfsgid setgroups capget capset "
    /* giving up more */
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    /* signals */
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd "
    "signalfd4 "
    /* time */
    "time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer "
    "setitimer timer_create timer_delete timer_settime timer_gettime timer_getoverrun "
    "timerfd_create timerfd_settime timerfd_gettime "
    /* sockets */
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg "
    /* System V, within the job's own namespace */
    "shmget shmat shmdt shmctl semget semop semtimedop semctl "
    /* the rest */
    "uname sysinfo getrandom";

/* With which an OCI runtime builds its own sandbox, and gVisor catches the job's calls. */
static const char for_runtime[] =
    "clone unshare setns mount umount2 pivot_root chroot sethostname ptrace";

/* These say "not permitted", which tells the job's author more. So do syscalls_for_mounts. */
static const char refused[] =
    "unshare setns pivot_root chroot fsopen fsmount ptrace process_vm_readv process_vm_writev "
    "pidfd_getfd bpf perf_event_open userfaultfd io_uring_setup keyctl add_key request_key "
    "open_by_handle_at sethostname syslog reboot init_module finit_module settimeofday "
    "clock_settime";

/* In a mount a job acts as the folder's owner, who may be root. It must not be able to leave a
 * set-user-ID or set-group-ID program there for somebody outside to run. */
static const struct {
    const char *name;
    unsigned mode_argument;
} takes_mode[] = {
    {"open", 2},   {"openat", 3},   {"creat", 1},     {"mknod", 1}, {"mknodat", 2},
    {"fchmod", 1}, {"fchmodat", 2}, {"fchmodat2", 2}, {"chmod", 1},
};

static const struct {
    unsigned family, protocol;
} sockets[] = {
    {AF_UNIX, 0},
    {AF_INET, 0},
    {AF_INET, IPPROTO_TCP},
    {AF_INET, IPPROTO_UDP},
    {AF_INET6, 0},
    {AF_INET6, IPPROTO_TCP},
    {AF_INET6, IPPROTO_UDP},
    {AF_NETLINK, NETLINK_ROUTE}, /* how libc lists interfaces */
};

#define NEW_NAMESPACES                                                                         \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
     CLONE_NEWCGROUP)
#define BITS(argument, mask, value) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value)
#define EQUALS(argument, value) SCMP_CMP(argument, SCMP_CMP_EQ, value, 0)

struct rules {
    scmp_filter_ctx context;
    int problem; /* the first, as a negative errno */
};

static void add(struct rules *rules, uint32_t action, const char *name, unsigned count,
                const struct scmp_arg_cmp *conditions)
{
    const int number = seccomp_syscall_resolve_name(name);
    if (number >= 0 && !rules->problem) /* each architecture lacks some */
        rules->problem = seccomp_rule_add_array(rules->context, action, number, count, conditions);
}

static void add_if(struct rules *rules, uint32_t action, const char *name, struct scmp_arg_cmp when)
{
    add(rules, action, name, 1, &when);
}

static void add_each(struct rules *rules, uint32_t action, struct str names)
{
    while (names.len) {
        struct str word;
        str_cut(names, ' ', &word, &names);
        char name[32];
        snprintf(name, sizeof name, "%.*s", STR_ARG(word));
        add(rules, action, name, 0, NULL);
    }
}

static void add_all(struct rules *rules, enum syscalls_user user)
{
    add_each(rules, SCMP_ACT_ALLOW, str_from(allowed));
    if (user == SYSCALLS_OF_RUNTIME) {
        add_each(rules, SCMP_ACT_ALLOW, str_from(for_runtime));
    } else {
        add_each(rules, SCMP_ACT_ERRNO(EPERM), str_from(refused));
        const uint32_t mounting = user == SYSCALLS_OF_INIT ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM);
        for (size_t i = 0; i < ARRAY_LEN(syscalls_for_mounts) && !rules->problem; i++)
            rules->problem =
                seccomp_rule_add(rules->context, mounting, (int)syscalls_for_mounts[i], 0);
        add_if(rules, SCMP_ACT_ALLOW, "clone", BITS(0, NEW_NAMESPACES, 0));
    }
    add_if(rules, SCMP_ACT_ALLOW, "socketpair", EQUALS(0, AF_UNIX));
    for (size_t i = 0; i < ARRAY_LEN(sockets); i++) {
        const struct scmp_arg_cmp when[] = {EQUALS(0, sockets[i].family),
                                            EQUALS(2, sockets[i].protocol)};
        add(rules, SCMP_ACT_ALLOW, "socket", ARRAY_LEN(when), when);
    }
    for (size_t i = 0; i < ARRAY_LEN(takes_mode); i++) {
        const char *name = takes_mode[i].name;
        const unsigned mode = takes_mode[i].mode_argument;
        add_if(rules, SCMP_ACT_ALLOW, name, BITS(mode, S_ISUID | S_ISGID, 0));
        add_if(rules, SCMP_ACT_ERRNO(EPERM), name, BITS(mode, S_ISUID, S_ISUID));
        add_if(rules, SCMP_ACT_ERRNO(EPERM), name, BITS(mode, S_ISGID, S_ISGID));
    }
}

bool syscalls_probe(struct error *err)
{
    const uint32_t action = SECCOMP_RET_KILL_PROCESS;
    return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0 ||
           fail_errno(err, "it needs a kernel with CONFIG_SECCOMP_FILTER");
}

bool syscalls_compile(enum syscalls_user user, int *fd, struct error *err)
{
    CLEANUP(closep) int file = -1;
    if (!channel_pack(STR(""), &file, err))
        return false;
    struct rules rules = {seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), 0};
    if (!rules.context)
        return fail(err, ERR_RETRY, "no memory for the seccomp filter");
    /* A 32-bit call has other numbers, so it could mean anything. */
    rules.problem = seccomp_attr_set(rules.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (!rules.problem) /* a binary tree, which the kernel loads faster than a long chain */
        rules.problem = seccomp_attr_set(rules.context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    add_all(&rules, user);
    if (!rules.problem)
        rules.problem = seccomp_export_bpf(rules.context, file);
    seccomp_release(rules.context);
    errno = -rules.problem;
    if (rules.problem)
        return fail_errno(err, "compiling the seccomp filter");
    *fd = TAKE_FD(file);
    return true;
}

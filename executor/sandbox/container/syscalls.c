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
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self "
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

/* Programs try these as a matter of course and do without them, so they explain no failure. */
static const char optional[] = "clone3 mbind set_mempolicy name_to_handle_at";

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
    uint32_t otherwise;
    int problem; /* the first, as a negative errno */
};

static void add_number(struct rules *rules, uint32_t action, int number, unsigned count,
                       const struct scmp_arg_cmp *conditions)
{
    /* Each architecture lacks some calls. libseccomp takes no rule that changes nothing. */
    if (number >= 0 && action != rules->otherwise && !rules->problem)
        rules->problem = seccomp_rule_add_array(rules->context, action, number, count, conditions);
}

static void add(struct rules *rules, uint32_t action, const char *name, unsigned count,
                const struct scmp_arg_cmp *conditions)
{
    add_number(rules, action, seccomp_syscall_resolve_name(name), count, conditions);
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

static void add_modes(struct rules *rules, enum syscalls_user user)
{
    const uint32_t refusal = user == SYSCALLS_OF_JOB ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_NOTIFY;
    for (size_t i = 0; i < ARRAY_LEN(syscalls_with_mode); i++) {
        const struct syscall_with_mode *call = &syscalls_with_mode[i];
        const int number = (int)call->number;
        const mode_t set_id = S_ISUID | (user == SYSCALLS_OF_JOB && call->names ? 0 : S_ISGID);
        add_number(rules, SCMP_ACT_ALLOW, number, 1, &BITS(call->mode_at, set_id, 0));
        for (mode_t bit = S_ISGID; bit <= S_ISUID; bit <<= 1)
            if (set_id & bit)
                add_number(rules, refusal, number, 1, &BITS(call->mode_at, bit, bit));
    }
}

static void add_all(struct rules *rules, enum syscalls_user user)
{
    add_each(rules, SCMP_ACT_ALLOW, str_from(allowed));
    if (user == SYSCALLS_OF_RUNTIME) {
        add_each(rules, SCMP_ACT_ALLOW, str_from(for_runtime));
    } else {
        add_each(rules, SCMP_ACT_ERRNO(ENOSYS), str_from(optional));
        add_each(rules, SCMP_ACT_ERRNO(EPERM), STR("io_uring_setup")); /* as optional */
        for (size_t i = 0; user == SYSCALLS_OF_JOB && i < ARRAY_LEN(syscalls_refused); i++)
            add_number(rules, SCMP_ACT_ERRNO(EPERM), (int)syscalls_refused[i], 0, NULL);
        const uint32_t mounting = user == SYSCALLS_OF_INIT ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM);
        for (size_t i = 0; i < ARRAY_LEN(syscalls_for_mounts); i++)
            add_number(rules, mounting, (int)syscalls_for_mounts[i], 0, NULL);
        add_if(rules, SCMP_ACT_ALLOW, "clone", BITS(0, NEW_NAMESPACES, 0));
    }
    /* The newest listener gets the calls that any filter holds, and can let them through. EINVAL is
     * what a kernel without listeners says, so programs do without. */
    const unsigned listens = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    add_if(rules, SCMP_ACT_ALLOW, "seccomp", BITS(1, listens, 0));
    add_if(rules, SCMP_ACT_ERRNO(EINVAL), "seccomp", BITS(1, listens, listens));
    add_if(rules, SCMP_ACT_ALLOW, "socketpair", EQUALS(0, AF_UNIX));
    for (size_t i = 0; i < ARRAY_LEN(sockets); i++) {
        const struct scmp_arg_cmp when[] = {EQUALS(0, sockets[i].family),
                                            EQUALS(2, sockets[i].protocol)};
        add(rules, SCMP_ACT_ALLOW, "socket", ARRAY_LEN(when), when);
    }
    /* Go asks for multipath TCP first. */
    add_if(rules, SCMP_ACT_ERRNO(ENOSYS), "socket", EQUALS(2, IPPROTO_MPTCP));
    add_modes(rules, user);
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
    const uint32_t otherwise = user == SYSCALLS_OF_INIT ? SCMP_ACT_NOTIFY : SCMP_ACT_ERRNO(ENOSYS);
    struct rules rules = {seccomp_init(otherwise), otherwise, 0};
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

char *syscalls_name(unsigned number)
{
    return seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)number);
}

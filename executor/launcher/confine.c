#include "executor/launcher/confine.h"

#include "executor/sandbox/container/syscalls.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OPEN_FILES = 4096 };

/* Never above what the executor itself may use. */
static bool lower(__rlimit_resource_t resource, int64_t to)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    if ((rlim_t)to < limit.rlim_max)
        limit.rlim_max = (rlim_t)to;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(resource, &limit) == 0;
}

bool confine_resources(struct error *err)
{
    /* Unlike 0, a core limit of 1 also keeps the dump from a crash handler on the host. */
    return (lower(RLIMIT_CORE, 1) && lower(RLIMIT_RTPRIO, 0) && lower(RLIMIT_NICE, 0)) ||
           fail_errno(err, "cannot set rlimits");
}

bool confine_open_files(void)
{
    return lower(RLIMIT_NOFILE, OPEN_FILES);
}

/* The kernel counts processes per user namespace. That takes in init and perhaps the launcher, and
 * one more lets the executor see that the job went beyond its limit. */
bool confine_without_cgroups(const struct sandbox_spec *spec, struct error *err)
{
    return (lower(RLIMIT_DATA, spec->memory) && lower(RLIMIT_NPROC, spec->processes + 3)) ||
           fail_errno(err, "cannot set rlimits");
}

bool confine_guest_resources(int64_t processes, struct error *err)
{
    return (confine_open_files() && lower(RLIMIT_NPROC, processes + 1)) ||
           fail_errno(err, "cannot set rlimits");
}

bool confine_programs(struct error *err)
{
    unsigned long capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability) == 0)
        capability++;
    return errno == EINVAL /* past the last one */ || fail_errno(err, "cannot give up privileges");
}

bool confine_self(struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    /* Not dumpable: the job cannot reach init through /proc. */
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_errno(err, "cannot give up privileges");
    return true;
}

bool confine_drop_privileges(struct error *err)
{
    return confine_programs(err) && confine_self(err);
}

static int load(const void *instructions, size_t size, unsigned flags)
{
    const struct sock_fprog program = {(unsigned short)(size / sizeof(struct sock_filter)),
                                       (struct sock_filter *)instructions};
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

/* Once we have taken a call, no signal ends it: it could fail though it was carried out, or begin
 * again for ever. Linux has that flag since 5.19. */
static int load_with_listener(struct str filter)
{
    const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    const int calls = load(filter.ptr, filter.len, flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    return calls < 0 && errno == EINVAL ? load(filter.ptr, filter.len, flags) : calls;
}

bool confine_load_seccomp(struct str filter, int *calls, struct error *err)
{
    /* There is one listener at most, and a container that we run in may have it. */
    if (calls && (*calls = load_with_listener(filter)) >= 0)
        return true;
    return ((!calls || errno == EBUSY) && load(filter.ptr, filter.len, 0) == 0) ||
           fail_errno(err, "cannot load the seccomp filter");
}

static size_t refuse(struct sock_filter *filter, size_t len, unsigned call, unsigned with)
{
    filter[len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1);
    filter[len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | with);
    return len;
}

/* FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE, which the kernel's headers do not export.
 */
#define AS_FALLOCATE(number) _IOW('X', number, char[48])

/* The first three type into a terminal, or reach the kernel's line disciplines, where flaws are
 * common. The allow-list cannot say "all requests but these". */
static const unsigned refused_ioctls[] = {TIOCSTI,          TIOCLINUX,        TIOCSETD,
                                          AS_FALLOCATE(40), AS_FALLOCATE(42), AS_FALLOCATE(57)};

/* Comes last, since it loads the request. The kernel reads only the lower half of that. */
static size_t refuse_ioctls(struct sock_filter *filter, size_t len)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the lower half comes first");
    filter[len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0,
                                                 1 + 2 * ARRAY_LEN(refused_ioctls));
    filter[len++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                                 offsetof(struct seccomp_data, args[1]));
    for (size_t i = 0; i < ARRAY_LEN(refused_ioctls); i++)
        len = refuse(filter, len, refused_ioctls[i], EPERM);
    return len;
}

static bool writes_to_host(const struct sandbox_spec *spec)
{
    for (size_t i = 0; spec && i < spec->mount_count; i++)
        if (sandbox_spec_may_write(&spec->mounts[i]))
            return true;
    return false;
}

/* The allow-list deals with other architectures' numbers. */
static bool narrow(size_t mount_calls, const struct sandbox_spec *spec, bool starts_programs,
                   struct error *err)
{
    struct sock_filter
        filter[2 * (ARRAY_LEN(syscalls_for_mounts) + ARRAY_LEN(refused_ioctls)) + 8] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    size_t len = 1;
    for (size_t i = 0; i < mount_calls; i++)
        len = refuse(filter, len, syscalls_for_mounts[i], EPERM);
    /* A filter cannot see the mode that openat2 gives a new file, so it could be set-user-ID. */
    if (starts_programs)
        len = refuse(filter, len, SYS_openat2, ENOSYS);
    /* It takes a whole disk at once, before the executor could look. libc then writes instead. */
    if (starts_programs && writes_to_host(spec))
        len = refuse(filter, len, SYS_fallocate, EOPNOTSUPP);
    len = refuse_ioctls(filter, len);
    filter[len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    return load(filter, len * sizeof *filter, 0) == 0 ||
           fail_errno(err, "cannot narrow the seccomp filter");
}

bool confine_narrow_seccomp(const struct sandbox_spec *spec, bool starts_programs,
                            struct error *err)
{
    return narrow(ARRAY_LEN(syscalls_for_mounts), spec, starts_programs, err);
}

bool confine_system_calls(struct str filter, const struct sandbox_spec *spec, bool starts_programs,
                          int *calls, struct error *err)
{
    return confine_load_seccomp(filter, calls, err) &&
           (!starts_programs || narrow(0, spec, true, err));
}

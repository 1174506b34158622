#include "executor/sandbox/container/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than the headers that we build with. */
#define FS_REFER (UINT64_C(1) << 13)
#define FS_TRUNCATE (UINT64_C(1) << 14)
#define FS_IOCTL_DEV (UINT64_C(1) << 15)
#define FS_RESOLVE_UNIX (UINT64_C(1) << 16) /* connect to a socket made outside the sandbox */

#define FS_READ \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define FS_ON_FILES                                                                              \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
     FS_TRUNCATE | FS_IOCTL_DEV)
#define FS_NEVER (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | FS_RESOLVE_UNIX)

static long kernel_version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static uint64_t known_rights(void)
{
    const long version = kernel_version();
    return (FS_REFER - 1) | (version >= 2 ? FS_REFER : 0) | (version >= 3 ? FS_TRUNCATE : 0) |
           (version >= 5 ? FS_IOCTL_DEV : 0) | (version >= 9 ? FS_RESOLVE_UNIX : 0);
}

bool landlock_probe(struct error *err)
{
    return kernel_version() >= 1 ||
           fail_errno(err, "it needs Linux 5.13 or later, with landlock in the lsm= boot option");
}

bool landlock_begin(int *ruleset, struct error *err)
{
    const struct landlock_ruleset_attr handled = {.handled_access_fs = known_rights()};
    *ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    return *ruleset >= 0 || fail_errno(err, "starting Landlock");
}

bool landlock_allow(int ruleset, const char *path, enum landlock_access access, struct error *err)
{
    static const uint64_t rights[] = {
        [LANDLOCK_READ] = FS_READ,
        [LANDLOCK_DEVICES] = FS_ON_FILES,
        [LANDLOCK_WRITE] = ~FS_NEVER,
    };
    struct stat status;
    CLEANUP(closep) const int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(err, "opening %s for Landlock", path);
    struct landlock_path_beneath_attr rule = {rights[access] & known_rights(), fd};
    if (!S_ISDIR(status.st_mode))
        rule.allowed_access &= FS_ON_FILES;
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           fail_errno(err, "adding %s to Landlock", path);
}

bool landlock_enforce(int ruleset, struct error *err)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ||
           fail_errno(err, "enforcing Landlock");
}

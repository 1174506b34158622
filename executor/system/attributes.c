#include "executor/system/attributes.h"

#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

void attributes_copy(int from, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    fremovexattr(to, "system.posix_acl_access"); /* that of the folder */
    const ssize_t len = flistxattr(from, names, sizeof names);
    for (ssize_t at = 0; at < len; at += (ssize_t)strlen(names + at) + 1) {
        const ssize_t size = fgetxattr(from, names + at, value, sizeof value);
        if (size >= 0 && strcmp(names + at, "security.capability") != 0)
            fsetxattr(to, names + at, value, (size_t)size, 0);
    }
}

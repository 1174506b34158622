#include "executor/launcher/image.h"

#include "executor/launcher/bind_tree.h"
#include "executor/sandbox/pinned.h"
#include "executor/system/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Not an empty folder, like the /mnt of most images: being read-only, it would keep mounts out. */
static bool is_worth_having(const char *name)
{
    CLEANUP(closedirp) DIR *folder = dir_list(AT_FDCWD, name);
    return !folder || dir_next(folder);
}

static bool spread(const char *from, const char *to)
{
    CLEANUP(closep) const int folder = open(from, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder < 0 ? errno == ENOENT || errno == ENOTDIR
                      : bind_tree_entries(folder, to, is_worth_having);
}

bool image_spread(struct error *err)
{
    const bool ssl_is_ours = access("/etc/ssl", F_OK) == 0; /* made for a network grant */
    return (spread(PINNED_IMAGE_AT, "") && spread(PINNED_IMAGE_AT "/etc", "/etc") &&
            (!ssl_is_ours || spread(PINNED_IMAGE_AT "/etc/ssl", "/etc/ssl"))) ||
           fail_errno(err, "cannot build the sandbox's root from its image");
}

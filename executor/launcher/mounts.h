/* mounts - carry a permitted host path into a sandbox that was built before the job was known.
 *
 * The launcher copies it from the host's tree, and init attaches the copy. Neither follows a link.
 */
#pragma once
#include "executor/launcher/identity.h"
#include "executor/sandbox/sandbox_spec.h"

/* A tree, not yet attached, with no set-ID programs or devices. Sets errno. */
int mounts_copy(const char *path, bool writable);
/* In the launcher. One without the right to mount moves into the user namespace of `init_fd`. */
MUST_CHECK bool mounts_detach(const struct sandbox_mount *mount, const struct identity *identity,
                              int init_fd, int *tree, struct error *err);
/* Opens the place for a tree at this relative path, and makes it if need be. Sets errno. */
int mounts_make_point(int top, const char *path, int tree);
/* In init, while its root can still be written. */
MUST_CHECK bool mounts_attach(const struct sandbox_mount *mount, int tree, struct error *err);
/* Those of a tmpfs that holds a job to this limit `disk`. */
struct mounts_options {
    char text[80];
};
struct mounts_options mounts_disk_options(int64_t bytes);
/* Makes a tmpfs of our own read-only, in every mount of it: a runtime has copies. Sets errno. */
MUST_CHECK bool mounts_seal(const char *path);
/* In init, once it has no capability: fails, naming the fix, if the job could not use the mount. */
MUST_CHECK bool mounts_check(const struct sandbox_mount *mount, struct error *err);

/* host_mounts - put the files of container/host_files.h into a sandbox. Both steps run in init. */
#pragma once
#include "executor/sandbox/container/host_files.h"

struct host_mounts {
    struct host_file files[HOST_FILES_MAX];
    int trees[HOST_FILES_MAX];
    size_t count;
};

/* While the host's root is in sight and we are still the executor's user, who alone may be able to
 * enter a home folder. What has gone since it was listed is left out. */
MUST_CHECK bool host_mounts_detach(struct str list, struct host_mounts *out, struct error *err);
/* In the job's root, which is the working directory. Closes what the first step opened. */
MUST_CHECK bool host_mounts_attach(struct host_mounts *mounts, struct error *err);

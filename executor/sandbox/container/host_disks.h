/* host_disks - keep a job from filling the host's disks that it can write to.
 *
 * The kernel has no limit for that, so the disks are watched: more often, the less room is left.
 * Others use them too, so a job is stopped for what a disk has lost only if it has written that
 * much itself. A job can hide its writing, and is then stopped at the reserve with all the others.
 *
 * Memory:  a zeroed host_disks watches nothing. Release it in any case.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

enum { HOST_DISKS_MAX = 2 * SANDBOX_SPEC_MAX_MOUNTS };

struct host_disks {
    int64_t quota;
    bool writes_layers; /* while it runs, and not only when its changes are saved */
    size_t count;
    struct host_disk {
        int fd;
        dev_t device;
        int64_t reserve, free_at_start;
        bool has_mount, has_layer; /* a mount with `write`; the layer of a staged one */
    } items[HOST_DISKS_MAX];
};

/* Before the job starts. ERR_RETRY if it could write to a disk that has only its reserve left. */
MUST_CHECK bool host_disks_open(struct disk_bounds bounds, const struct sandbox_spec *spec,
                                struct host_disks *out, struct error *err);
void host_disks_release(struct host_disks *disks);

/* While the job runs. `proc` is its /proc. *check_ms is how soon to ask again. */
enum sandbox_limit host_disks_reached(const struct host_disks *disks, int proc, int *check_ms);
/* Whether saving so many bytes of changes leaves the reserve alone. */
bool host_disks_can_save(const struct host_disks *disks, int64_t bytes);

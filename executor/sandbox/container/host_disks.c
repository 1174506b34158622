#include "executor/sandbox/container/host_disks.h"

#include "executor/sandbox/container/proc_usage.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum { MOST_RESERVED = 20 /* one part in so many */, LONGEST_CHECK_MS = 1000 };
#define SMALL_BYTES ((int64_t)MIB)        /* what a job may add to a disk that is nearly full */
#define BYTES_PER_MS ((int64_t)(8 * MIB)) /* more than a job can write */

DEFINE_CLEANUP(FILE *, endmntent)

/* A disk that runs out of inodes is as full as one that runs out of blocks. */
static int64_t free_bytes(const struct statvfs *disk)
{
    double blocks = (double)disk->f_bavail;
    if (disk->f_files)
        blocks =
            MIN(blocks, (double)disk->f_blocks * (double)disk->f_favail / (double)disk->f_files);
    return (int64_t)MIN(blocks * (double)disk->f_frsize, 0x1p62);
}

static int64_t free_now(const struct host_disk *disk)
{
    struct statvfs status;
    return fstatvfs(disk->fd, &status) == 0 ? free_bytes(&status) : 0;
}

static bool is_written(const struct host_disks *disks, const struct host_disk *disk)
{
    return disk->has_mount || disks->writes_layers;
}

static bool add_disk(struct host_disks *disks, const char *path, struct host_disk disk,
                     struct error *err)
{
    CLEANUP(closep) int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat file;
    struct statvfs status;
    if (fd < 0 && (errno == EACCES || errno == ENOENT))
        return true; /* then the job does not reach it either */
    if (fd < 0 || fstat(fd, &file) < 0 || fstatvfs(fd, &status) < 0)
        return fail_errno(err, "cannot tell how full the disk of %s is", path);
    if (status.f_blocks == 0 || (status.f_flag & ST_RDONLY))
        return true;
    const double size = (double)status.f_blocks * (double)status.f_frsize;
    disk.reserve = (int64_t)MIN((double)disk.reserve, size / MOST_RESERVED);
    disk.free_at_start = free_bytes(&status);
    disk.device = file.st_dev;
    if (is_written(disks, &disk) && disk.free_at_start < disk.reserve)
        return fail(err, ERR_RETRY,
                    "the disk of %s has only its reserve left (executor.disk_reserve); an operator "
                    "has to make room",
                    path);
    for (size_t i = 0; i < disks->count; i++) {
        if (disks->items[i].device == disk.device) {
            disks->items[i].has_mount |= disk.has_mount;
            disks->items[i].has_layer |= disk.has_layer;
            return true;
        }
    }
    if (disks->count == HOST_DISKS_MAX)
        return fail(err, ERR_INVALID, "its mounts hold over %d file systems", HOST_DISKS_MAX);
    disk.fd = TAKE_FD(fd);
    disks->items[disks->count++] = disk;
    return true;
}

static bool add_disks_beneath(struct host_disks *disks, const struct sandbox_spec *spec,
                              struct host_disk written, struct error *err)
{
    CLEANUP(endmntentp) FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return fail_errno(err, "cannot list the host's mounts");
    struct mntent entry;
    char line[2 * PATH_MAX];
    while (getmntent_r(table, &entry, line, sizeof line))
        for (size_t i = 0; i < spec->mount_count; i++)
            if (spec->mounts[i].write &&
                sandbox_spec_lies_in(str_from(entry.mnt_dir), spec->mounts[i].host) &&
                !add_disk(disks, entry.mnt_dir, written, err))
                return false;
    return true;
}

bool host_disks_open(struct disk_bounds bounds, const struct sandbox_spec *spec,
                     struct host_disks *out, struct error *err)
{
    const struct host_disk written = {.reserve = bounds.reserve, .has_mount = true};
    const struct host_disk of_layer = {.reserve = bounds.reserve, .has_layer = true};
    out->quota = bounds.mount_quota;
    out->writes_layers = spec->is_durable;
    bool writes = false;
    for (const struct sandbox_mount *mount = spec->mounts; mount < spec->mounts + spec->mount_count;
         mount++) {
        writes |= mount->write;
        if ((mount->write && !add_disk(out, mount->host.ptr, written, err)) ||
            (mount->layer.len && !add_disk(out, mount->layer.ptr, of_layer, err)))
            return false;
    }
    return !writes || add_disks_beneath(out, spec, written, err);
}

void host_disks_release(struct host_disks *disks)
{
    while (disks->count)
        closep(&disks->items[--disks->count].fd);
}

enum sandbox_limit host_disks_reached(const struct host_disks *disks, int proc, int *check_ms)
{
    int64_t lost = 0, soonest = LONGEST_CHECK_MS;
    bool is_nearly_full = false;
    for (const struct host_disk *disk = disks->items; disk < disks->items + disks->count; disk++) {
        if (!is_written(disks, disk))
            continue;
        const int64_t room = free_now(disk) - disk->reserve;
        const int64_t its_loss = disk->free_at_start - disk->reserve - room;
        if (room < 0)
            return LIMIT_DISK_RESERVE;
        is_nearly_full |= room < disk->reserve && its_loss > SMALL_BYTES;
        lost += disk->has_mount ? MAX(its_loss, 0) : 0;
        soonest = MIN(soonest, room / BYTES_PER_MS + 1);
    }
    *check_ms = (int)soonest;
    if (!is_nearly_full && lost <= disks->quota)
        return LIMIT_NONE;
    const int64_t written = proc_usage_written(proc);
    if (MIN(lost, written) > disks->quota)
        return LIMIT_MOUNT_QUOTA;
    return is_nearly_full && written > SMALL_BYTES ? LIMIT_DISK_RESERVE : LIMIT_NONE;
}

bool host_disks_can_save(const struct host_disks *disks, int64_t bytes)
{
    for (const struct host_disk *disk = disks->items; disk < disks->items + disks->count; disk++)
        if (bytes && disk->has_layer && free_now(disk) - bytes < disk->reserve)
            return false;
    return true;
}

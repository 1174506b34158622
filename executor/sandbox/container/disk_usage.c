#include "executor/sandbox/container/disk_usage.h"

#include "executor/system/tree.h"

#include <sys/vfs.h>

enum { PAGE_BYTES = 4096 };

struct disk_usage disk_usage_begin(const struct sandbox *sandbox, int64_t limit, bool is_on_disk)
{
    struct disk_usage usage = {limit, is_on_disk, INT64_MAX};
    struct statfs disk;
    if (is_on_disk && fstatfs(sandbox->overlays[0].upper, &disk) == 0)
        usage.free_at_start = (int64_t)disk.f_bavail * disk.f_bsize;
    return usage;
}

static bool is_full(int tmpfs, int64_t *used)
{
    struct statfs disk;
    if (fstatfs(tmpfs, &disk) < 0)
        return false;
    *used += (int64_t)(disk.f_blocks - disk.f_bfree) * disk.f_bsize;
    return disk.f_bfree == 0 || disk.f_ffree == 0;
}

static bool take_room(void *context, struct tree_entry *entry, struct error *err)
{
    (void)err;
    int64_t *room = context;
    *room -= S_ISDIR(entry->status.st_mode) ? 0 : entry->status.st_blocks * 512;
    return *room >= 0;
}

/* Others use that disk too, so what it has lost only says when to count the job's files. A job can
 * keep files from being counted, and is then stopped by host_disks.h. */
static bool is_over_on_disk(const struct disk_usage *usage, const struct sandbox *sandbox,
                            int64_t room)
{
    struct statfs disk;
    struct error ignored;
    if (fstatfs(sandbox->overlays[0].upper, &disk) < 0)
        return true;
    if (usage->free_at_start - (int64_t)disk.f_bavail * disk.f_bsize <= room)
        return false;
    for (size_t i = 0; i < sandbox->overlay_count; i++)
        if (!tree_walk_readable(sandbox->overlays[i].upper, take_room, &room, &ignored))
            return true;
    return false;
}

bool disk_usage_is_over(const struct disk_usage *usage, const struct sandbox *sandbox)
{
    const int64_t limit = usage->limit + PAGE_BYTES - 1;
    int64_t used = 0;
    if (is_full(sandbox->work, &used))
        return true;
    if (!sandbox->overlay_count)
        return false;
    return usage->is_on_disk ? is_over_on_disk(usage, sandbox, limit - used)
                             : is_full(sandbox->overlays[0].upper, &used) || used > limit;
}

int64_t disk_usage_unsaved(const struct disk_usage *usage, const struct sandbox *sandbox)
{
    int64_t used = 0;
    if (sandbox->overlay_count && !usage->is_on_disk)
        is_full(sandbox->overlays[0].upper, &used);
    return used;
}

/* disk_usage - whether a job has gone beyond its limit `disk`. */
#pragma once
#include "executor/sandbox/sandbox.h"

struct disk_usage {
    int64_t limit;
    /* Only if the job's overlays keep their changes on the host's disk, where nothing caps them. */
    bool is_on_disk;
    int64_t free_at_start;
};

/* Once the sandbox has its overlays, if any. */
struct disk_usage disk_usage_begin(const struct sandbox *sandbox, int64_t limit, bool is_on_disk);
bool disk_usage_is_over(const struct disk_usage *usage, const struct sandbox *sandbox);
/* The bytes of the job's changes that are in memory, and still have to go to their layers. */
int64_t disk_usage_unsaved(const struct disk_usage *usage, const struct sandbox *sandbox);

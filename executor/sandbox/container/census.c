#include "executor/sandbox/container/census.h"

#include "common/str.h"
#include "executor/system/folder.h"
#include "executor/system/knob.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_TIME_FIELD = 14, LAST_TIME_FIELD = 17 }; /* of /proc/PID/stat */

static bool is_process(const struct dirent *entry)
{
    return entry->d_name[0] >= '1' && entry->d_name[0] <= '9';
}

static int64_t cpu_ticks(int process)
{
    const struct knob stat = knob_read(process, "stat");
    /* The second field is a name that the job chose, in brackets. */
    struct str field, rest = str_from(strrchr(stat.text, ')'));
    int64_t total = 0, ticks = 0;
    for (int i = 2; i <= LAST_TIME_FIELD && str_cut(rest, ' ', &field, &rest); i++)
        if (i >= FIRST_TIME_FIELD && str_to_int(field, &ticks))
            total += ticks;
    return total;
}

struct census census_take(int proc)
{
    struct census census = {0};
    CLEANUP(closedirp) DIR *listing = folder_list(proc, ".");
    for (const struct dirent *entry; (entry = folder_next(listing));) {
        if (!is_process(entry))
            continue;
        CLEANUP(closep) const int process = openat(proc, entry->d_name, O_PATH | O_CLOEXEC);
        const struct knob status = knob_read(process, "status");
        census.threads += knob_number(&status, "Threads:");
        census.memory +=
            1024 * (knob_number(&status, "RssAnon:") + knob_number(&status, "RssShmem:"));
        census.shared += 1024 * knob_number(&status, "RssShmem:");
        census.cpu_ms += cpu_ticks(process) * 1000 / sysconf(_SC_CLK_TCK);
    }
    return census;
}

int census_open_gvisor_memory(int proc)
{
    CLEANUP(closedirp) DIR *processes = folder_list(proc, ".");
    for (const struct dirent *process; (process = folder_next(processes));) {
        char path[sizeof process->d_name + 8];
        snprintf(path, sizeof path, "%s/fd", process->d_name);
        CLEANUP(closedirp) DIR *files = is_process(process) ? folder_list(proc, path) : NULL;
        for (const struct dirent *file; files && (file = folder_next(files));) {
            char target[64] = "";
            if (readlinkat(dirfd(files), file->d_name, target, sizeof target - 1) > 0 &&
                str_starts(str_from(target), STR("/memfd:runsc-memory")))
                return openat(dirfd(files), file->d_name, O_PATH | O_CLOEXEC);
        }
    }
    return -1;
}

#include "executor/sandbox/container/proc_usage.h"

#include "common/str.h"
#include "executor/system/dir.h"
#include "executor/system/kernel_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { FIRST_TIME_FIELD = 14, LAST_TIME_FIELD = 17 }; /* of /proc/PID/stat */

static bool is_process(const struct dirent *entry)
{
    return entry->d_name[0] >= '1' && entry->d_name[0] <= '9';
}

static int64_t cpu_ticks(int process)
{
    const struct kernel_file stat = kernel_file_read(process, "stat");
    /* The second field is a name that the job chose, in brackets. */
    struct str field, rest = str_from(strrchr(stat.text, ')'));
    int64_t total = 0, ticks = 0;
    for (int i = 2; i <= LAST_TIME_FIELD && str_cut(rest, ' ', &field, &rest); i++)
        if (i >= FIRST_TIME_FIELD && str_to_int(field, &ticks))
            total += ticks;
    return total;
}

struct proc_usage proc_usage_take(int proc)
{
    struct proc_usage usage = {0};
    CLEANUP(closedirp) DIR *listing = dir_list(proc, ".");
    for (const struct dirent *entry; (entry = dir_next(listing));) {
        if (!is_process(entry))
            continue;
        CLEANUP(closep) const int process = openat(proc, entry->d_name, O_PATH | O_CLOEXEC);
        const struct kernel_file status = kernel_file_read(process, "status");
        usage.threads += kernel_file_number(&status, "Threads:");
        usage.memory += 1024 * (kernel_file_number(&status, "RssAnon:") +
                                kernel_file_number(&status, "RssShmem:"));
        usage.shared += 1024 * kernel_file_number(&status, "RssShmem:");
        usage.cpu_ms += cpu_ticks(process) * 1000 / sysconf(_SC_CLK_TCK);
    }
    return usage;
}

int64_t proc_usage_written(int proc)
{
    int64_t written = 0;
    bool is_told = false;
    CLEANUP(closedirp) DIR *listing = dir_list(proc, ".");
    for (const struct dirent *entry; (entry = dir_next(listing));) {
        if (!is_process(entry))
            continue;
        CLEANUP(closep) const int process = openat(proc, entry->d_name, O_PATH | O_CLOEXEC);
        const struct kernel_file io = kernel_file_read(process, "io");
        is_told |= io.text[0] != '\0';
        /* The first leaves mapped files out, and the second disks that are only memory. */
        written += MAX(kernel_file_number(&io, "wchar:"), kernel_file_number(&io, "write_bytes:"));
    }
    return is_told ? written : INT64_MAX;
}

int proc_usage_open_gvisor_memory(int proc)
{
    CLEANUP(closedirp) DIR *processes = dir_list(proc, ".");
    for (const struct dirent *process; (process = dir_next(processes));) {
        char path[sizeof process->d_name + 8];
        snprintf(path, sizeof path, "%s/fd", process->d_name);
        CLEANUP(closedirp) DIR *files = is_process(process) ? dir_list(proc, path) : NULL;
        for (const struct dirent *file; files && (file = dir_next(files));) {
            char target[64] = "";
            if (readlinkat(dirfd(files), file->d_name, target, sizeof target - 1) > 0 &&
                str_starts(str_from(target), STR("/memfd:runsc-memory")))
                return openat(dirfd(files), file->d_name, O_PATH | O_CLOEXEC);
        }
    }
    return -1;
}

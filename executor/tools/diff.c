#include "executor/tools/diff.h"

#include "common/digest.h"
#include "executor/tools/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOTHING "/dev/null"

enum { DIFF_DIFFERENT = 1 };

int diff_print(const struct exchange_order *order, const char *old_label, const char *new_label)
{
    char paths[2][32];
    for (size_t i = 0; i < 2; i++) {
        const int fd = memfd_create("text", 0); /* open until the job ends */
        if (fd < 0 || !exchange_copy(STDIN_FILENO, order->lens[i], fd))
            return process_complain(PROCESS_FAILED, "diff");
        snprintf(paths[i], sizeof paths[i], "/proc/self/fd/%d", fd);
    }
    const int code = process_run(
        (char *[]){"/usr/bin/diff", "-u", "-L", old_label ? (char *)old_label : NOTHING, "-L",
                   new_label ? (char *)new_label : NOTHING, paths[0], paths[1], NULL});
    return code == DIFF_DIFFERENT ? 0 : code;
}

int diff_print_digest(const char *path, int fd)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    uint8_t chunk[64 * KIB];
    int64_t size = 0;
    ssize_t len;
    for (; (len = pread(fd, chunk, sizeof chunk, size)) > 0; size += len)
        sha256_update(&hash, (size_t)len, chunk);
    if (len < 0 ||
        dprintf(STDOUT_FILENO, "The present one has %" PRId64 " bytes, with the SHA-256 %s.\n",
                size, digest_finish(hash).hex) < 0)
        return process_complain(PROCESS_FAILED, path);
    return 0;
}

#include "common/command_output.h"
#include "common/clock.h"
#include "common/spawn.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMPLAINT_BYTES = 300 };

/* A file that cannot grow, so nobody has to read while the command runs. */
static int open_room(size_t size)
{
    CLEANUP(closep) int fd = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return fd < 0 || ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0
               ? -1
               : TAKE_FD(fd);
}

static bool read_room(struct arena *arena, int fd, size_t size, struct str *out, struct error *err)
{
    char *bytes = ARENA_NEW(arena, char, size + 1, err);
    if (!bytes)
        return false;
    if (pread(fd, bytes, size, 0) < 0)
        return fail_errno(err, "cannot read a command's output");
    *out = str_from(bytes);
    return true;
}

static bool await_end(pid_t pid, int patience_ms, int *status, struct error *err)
{
    CLEANUP(closep) const int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd end = {fd, POLLIN, 0};
    const int ready = fd < 0 ? -1 : (int)TEMP_FAILURE_RETRY(poll(&end, 1, patience_ms));
    if (ready < 0)
        error_set_errno(err, "cannot wait for it");
    else if (ready == 0)
        error_set(err, ERR_RETRY, "it took more than %s", clock_format_span(patience_ms).text);
    kill(-pid, SIGKILL);
    return (TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) == pid ||
            fail_errno(err, "cannot wait for it")) &&
           ready > 0;
}

bool command_output(struct arena *arena, const char *const *argv, size_t limit, int patience_ms,
                    struct str *out, struct error *err)
{
    CLEANUP(closep) const int output = open_room(limit + 1);
    CLEANUP(closep) const int errors = open_room(limit);
    pid_t pid = 0;
    if (output < 0 || errors < 0 ||
        (errno =
             spawn_alone(argv[0], (char **)argv, environ, (int[]){-1, output, errors}, 3, &pid)))
        return fail(err, ERR_INVALID, "cannot start %s: %s", argv[0], strerrordesc_np(errno));
    int status = 0;
    struct str said = {0};
    if (!await_end(pid, patience_ms, &status, err) ||
        !read_room(arena, output, limit + 1, out, err) ||
        !read_room(arena, errors, limit, &said, err))
        return false;
    if (status == 0)
        return out->len <= limit || fail(err, ERR_INVALID, "it printed over %zu bytes", limit);
    said = str_trim(said);
    const char *line_end = memrchr(said.ptr, '\n', said.len);
    said = text_prefix(line_end ? str_skip(said, (size_t)(line_end - said.ptr) + 1) : said,
                       COMPLAINT_BYTES);
    return fail(err, ERR_INVALID, "it ended with %s %d%s%.*s",
                WIFEXITED(status) ? "code" : "signal",
                WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), said.len ? ": " : "",
                STR_ARG(said));
}

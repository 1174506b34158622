#include "executor/launcher/oci/runtime.h"

#include "common/io.h"
#include "executor/launcher/confine.h"
#include "executor/launcher/identity.h"
#include "executor/launcher/preload_shim.h"
#include "executor/launcher/watch.h"
#include "executor/sandbox/gvisor/bundle.h"
#include "executor/sandbox/sandbox.h"
#include "executor/tools/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 1024, MAX_WORDS = 64 };

/* In a new user namespace it can build its own sandbox, but cannot undo a read-only mount. */
static bool confine_runtime(struct str filter, int inner, struct error *err)
{
    if (prctl(PR_SET_DUMPABLE, 1) < 0 || !identity_nest(0, SANDBOX_ID, CLONE_NEWNS) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "cannot give the runtime a user namespace");
    int calls = -1;
    return confine_resources(err) &&
           (!filter.len || confine_system_calls(filter, NULL, true, &calls, err)) &&
           watch_hand_over(inner, WATCH_CALLS, calls, err);
}

static _Noreturn void become_runtime(const struct json *command, struct str filter, int inner,
                                     int channel)
{
    struct error err = {0};
    char *argv[MAX_WORDS + 1] = {0};
    size_t count = 0;
    JSON_EACH (word, command)
        if (count < MAX_WORDS)
            argv[count++] = (char *)word->text.ptr;
    if (count < command->count || !count) {
        error_set(&err, ERR_INVALID, "executor.oci_runtime has too many words");
    } else if (dup2(channel, STDIN_FILENO) >= 0 && confine_runtime(filter, inner, &err)) {
        closefrom(STDERR_FILENO + 1);
        setenv("PATH", "/usr/local/bin:/usr/bin:/usr/local/sbin:/usr/sbin", 1);
        execvp(argv[0], argv);
        error_set_errno(&err, "cannot run %s", argv[0]);
        error_set(&err, ERR_INTERNAL,
                  "%s. Install it beneath /usr (`sudo apt-get install runsc`), or name another in "
                  "executor.oci_runtime",
                  err.text);
    }
    dprintf(STDERR_FILENO, "%s", err.text);
    _exit(PROCESS_CANNOT_RUN);
}

static bool write_config(struct str config, struct error *err)
{
    CLEANUP(closep)
    const int fd = open(BUNDLE_FOLDER "/config.json", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    return fd >= 0 ? io_write_all(fd, config, err) : fail_errno(err, "cannot write the bundle");
}

static bool fail_with_complaints(int complaints, struct error *err)
{
    char text[400];
    const ssize_t len = read(complaints, text, sizeof text);
    const struct str said =
        len > 0 ? str_trim((struct str){text, (size_t)len}) : str_from(err->text);
    return fail(err, ERR_INTERNAL, "the OCI runtime did not start: %.*s", STR_ARG(said));
}

bool runtime_start(const struct json *plan, struct str filter, int inner, int complaints,
                   struct runtime *out, struct error *err)
{
    int ends[2];
    if (!write_config(json_get_string(plan, "config"), err) || !channel_pair(ends, err))
        return false;
    *out =
        (struct runtime){.channel = ends[0], .over_limit = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    out->pid = out->over_limit < 0 ? -1 : fork();
    if (out->pid == 0)
        become_runtime(json_get(plan, "command"), filter, inner, ends[1]);
    if (out->pid < 0)
        return fail_errno(err, "cannot start the OCI runtime");
    close(ends[1]);
    struct channel_message ready;
    if (!channel_expect(out->channel, CHANNEL_READY, &ready, err))
        return fail_with_complaints(complaints, err);
    out->layer = ready.value & RUNTIME_IS_GVISOR ? LAYER_GVISOR : LAYER_OCI;
    return !(ready.value & RUNTIME_NEEDS_SHIM) || preload_shim_gvisor(err);
}

/* Unix sockets, the only kind that gVisor takes from outside. Their names are abstract, and belong
 * to a network namespace that the guest is not in. */
bool runtime_listen(const struct json *egress, struct channel_message *message, struct error *err)
{
    JSON_EACH (port, json_get(egress, "ports")) {
        REQUIRE(message->fd_count < SANDBOX_MAX_PORTS);
        const struct sockaddr any = {.sa_family = AF_UNIX};
        const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        message->fds[message->fd_count++] = fd;
        if (fd < 0 || bind(fd, &any, sizeof any.sa_family) < 0 || listen(fd, BACKLOG) < 0)
            return fail_errno(err, "cannot listen for the sandbox's port %s", port->text.ptr);
    }
    return true;
}

static int dial(int listener)
{
    struct sockaddr_un address;
    socklen_t len = sizeof address;
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && getsockname(listener, (struct sockaddr *)&address, &len) == 0 &&
                   connect(fd, (struct sockaddr *)&address, len) == 0
               ? TAKE_FD(fd)
               : -1;
}

static _Noreturn void serve_guest(const struct runtime *runtime,
                                  const struct channel_message *listeners)
{
    struct error ignored;
    char said[DENIALS_QUERY_BYTES];
    for (ssize_t len;
         (len = TEMP_FAILURE_RETRY(recv(runtime->channel, said, sizeof said, 0))) > 0;) {
        if (len > 1) {
            denials_repeat_query((struct str){said, (size_t)len});
            continue;
        }
        const uint8_t asked = (uint8_t)said[0];
        if (asked >= listeners->fd_count) {
            eventfd_write(runtime->over_limit, 1);
            continue;
        }
        const int fd = dial(listeners->fds[asked]);
        CLEANUP(channel_release) struct channel_message answer = {CHANNEL_READY, 0, {fd}, fd >= 0};
        if (!channel_send(runtime->channel, &answer, &ignored))
            break;
    }
    _exit(0);
}

bool runtime_run(const struct runtime *runtime, const struct channel_message *job,
                 const struct channel_message *listeners, struct error *err)
{
    struct channel_message started;
    if (!channel_send(runtime->channel, job, err) ||
        !channel_expect(runtime->channel, CHANNEL_STARTED, &started, err))
        return false;
    const pid_t server = fork();
    if (server == 0) {
        close(STDIN_FILENO);
        close(CHANNEL_LAUNCHER_FD);
        serve_guest(runtime, listeners);
    }
    /* Only now may the job run: on failure nothing of it must have. */
    return server > 0 ? channel_send(runtime->channel, &started, err)
                      : fail_errno(err, "cannot serve the sandbox's connections");
}

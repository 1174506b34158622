/* warden-launcher - builds one sandbox, and stays outside it until its job is over.
 *
 * The executor starts it with no environment and one descriptor (container/channel.h). It has one
 * thread, and reads no secret and no file that the job wrote. It answers the calls and the look-ups
 * that the job may not make (watch.h).
 */
#include "common/options.h"
#include "executor/launcher/identity.h"
#include "executor/launcher/init.h"
#include "executor/launcher/mounts.h"
#include "executor/launcher/oci/runtime.h"
#include "executor/launcher/overlay.h"
#include "executor/launcher/unix_sockets.h"
#include "executor/launcher/watch.h"
#include "executor/sandbox/gvisor/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Init adds the cgroup namespace itself, once it is in its cgroup. */
#define NAMESPACES \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

enum { LINGER_MS = 10 };
enum { EXECUTOR = WATCH_SOURCES, INIT, EVENT_COUNT };

struct launch {
    struct identity identity;
    pid_t init;
    int init_fd; /* a pidfd */
    int inner;   /* the channel to init */
    struct pollfd events[EVENT_COUNT];
    struct watch watch;
};

/* The last to let go of a namespace has it taken apart, which is slow. If that were init, the
 * job's end would be told so much later. The descriptors close when we exit. */
static void hold_namespaces(pid_t init)
{
    static const char *const kinds[] = {"mnt", "ipc"}; /* the watch holds the network */
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/ns/%s", init, kinds[i]);
        (void)open(path, O_RDONLY | O_CLOEXEC);
    }
}

static bool start_init(struct launch *launch, struct error *err)
{
    CLEANUP(channel_release) struct channel_message build = {0};
    int ends[2];
    if (!channel_expect(CHANNEL_LAUNCHER_FD, CHANNEL_BUILD, &build, err) ||
        !identity_choose(&launch->identity, err) || !channel_pair(ends, err))
        return false;
    launch->inner = ends[0];
    CLEANUP(closep) const int theirs = ends[1];

    /* With no stack of its own, clone() returns twice like fork(). */
    launch->init = (pid_t)syscall(SYS_clone, NAMESPACES | CLONE_PIDFD | SIGCHLD, NULL,
                                  &launch->init_fd, NULL, NULL);
    if (launch->init == 0) {
        close(launch->inner);
        init_main(theirs);
    }
    if (launch->init < 0) {
        error_set_errno(err, "cannot make namespaces");
        return identity_explain_refusal(err);
    }
    if (!identity_map(&launch->identity, launch->init, err))
        return identity_explain_refusal(err);
    hold_namespaces(launch->init);
    watch_begin(&launch->watch, launch->events, launch->init, launch->inner);
    return channel_send(launch->inner, &build, err);
}

/* Waits until the executor speaks or goes, or init ends. False for the last. */
static bool await_executor(struct launch *launch)
{
    struct pollfd *events = launch->events;
    events[EXECUTOR] = (struct pollfd){CHANNEL_LAUNCHER_FD, POLLIN, 0};
    events[INIT] = (struct pollfd){launch->init_fd, POLLIN, 0};
    while (TEMP_FAILURE_RETRY(poll(events, EVENT_COUNT, -1)) > 0 && !events[INIT].revents) {
        if (events[EXECUTOR].revents)
            return true;
        watch_serve(&launch->watch);
    }
    return false;
}

static bool pass_job(const struct launch *launch, struct error *err)
{
    CLEANUP(channel_release) struct channel_message message = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(INIT_ARENA_BYTES);
    struct init_job job;
    if (!channel_expect(CHANNEL_LAUNCHER_FD, CHANNEL_JOB, &message, err) ||
        !init_read_job(message.fds[0], &arena, &job, err))
        return false;
    CLEANUP(channel_release)
    struct channel_message sockets = {CHANNEL_SOCKETS, .fds = {-1}, .fd_count = 1};
    if (job.spec.mount_count && !unix_sockets_find(&job.spec, &sockets.fds[0], err))
        return false;
    int *const trees = message.fds + message.fd_count;
    for (size_t i = 0; i < job.spec.mount_count; i++) {
        if (!mounts_detach(&job.spec.mounts[i], &launch->identity, launch->init_fd, &trees[i], err))
            return false;
        message.fd_count++;
    }
    CLEANUP(channel_release) struct channel_message overlays = {.type = CHANNEL_OVERLAYS};
    if (sandbox_spec_count_staged(&job.spec) &&
        (!overlay_make_all(&job.spec, trees, &overlays, err) ||
         !channel_send(CHANNEL_LAUNCHER_FD, &overlays, err)))
        return false;
    return channel_send(launch->inner, &message, err) &&
           (!job.spec.mount_count || channel_send(launch->inner, &sockets, err));
}

static bool supervise(struct launch *launch, struct error *err)
{
    if (!start_init(launch, err))
        return false;
    if (!await_executor(launch))
        return true;
    if (!pass_job(launch, err))
        return false;
    await_executor(launch);
    return true;
}

/* The kernel kills every process of a PID namespace with its init, and reports init last. */
static unsigned end_sandbox(pid_t init)
{
    int status = SIGKILL;
    kill(init, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(init, &status, 0));
    return (unsigned)(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], BUNDLE_INIT_ARGUMENT) == 0)
        guest_main();
    int type = 0;
    if (getsockopt(CHANNEL_LAUNCHER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) <
        0) {
        fputs("warden-launcher is started by warden-executor, not by hand\n", stderr);
        return EXIT_USAGE;
    }
    struct launch launch = {.init = -1};
    struct error err = {0};
    if (!supervise(&launch, &err))
        channel_send_failure(CHANNEL_LAUNCHER_FD, &err);
    if (launch.init < 0)
        return EXIT_NOT_DONE;
    struct channel_message ended = {.type = CHANNEL_ENDED, .value = end_sandbox(launch.init)};
    if (ended.value && launch.watch.events) {
        watch_end(&launch.watch);
        const struct str denials = {(const char *)&launch.watch.denials, sizeof(struct denials)};
        ended.fd_count = channel_pack(denials, &ended.fds[0], &err);
    }
    if (!channel_send(CHANNEL_LAUNCHER_FD, &ended, &err))
        return EXIT_NOT_DONE;
    /* Our exit would take the processor from the report. The executor hangs up when it may. */
    poll(&(struct pollfd){.fd = CHANNEL_LAUNCHER_FD}, 1, LINGER_MS);
    return EXIT_DONE;
}

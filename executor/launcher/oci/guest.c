/* guest - process 1 inside an OCI runtime. */
#include "common/options.h"
#include "executor/launcher/confine.h"
#include "executor/launcher/environment.h"
#include "executor/launcher/identity.h"
#include "executor/launcher/listeners.h"
#include "executor/launcher/oci/helper.h"
#include "executor/launcher/oci/runtime.h"
#include "executor/launcher/preload_shim.h"
#include "executor/sandbox/gvisor/bundle.h"
#include "executor/tools/tool.h"

#include <fcntl.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_KERNEL_LOG = 3, OUR_PROCESSES = 2 }; /* this one and the helper */

struct guest {
    int channel;
    struct arena arena;
    struct init_job job;
    const struct tool *tool;
};

/* The runtime's name proves nothing. Linux's own log is closed to us, so it cannot say this. */
static bool is_on_gvisor(void)
{
    char log[4096] = "";
    return klogctl(READ_KERNEL_LOG, log, sizeof log - 1) > 0 && strstr(log, "Starting gVisor");
}

static bool get_ready(const struct guest *guest, struct error *err)
{
    const struct channel_message ready = {
        .type = CHANNEL_READY,
        .value = (is_on_gvisor() ? RUNTIME_IS_GVISOR : 0U) |
                 (preload_shim_gvisor_is_needed() ? RUNTIME_NEEDS_SHIM : 0U)};
    CLEANUP(closep) const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || !identity_nest(SANDBOX_ID, 0, 0))
        return fail_errno(err, "cannot become the sandbox's user");
    if (access(BUNDLE_INNER_ROOT, F_OK) == 0 && (chroot(BUNDLE_INNER_ROOT) < 0 || chdir("/") < 0))
        return fail_errno(err, "cannot enter the job's root");
    umask(022);
    return confine_drop_privileges(err) && channel_send(guest->channel, &ready, err);
}

static bool take_job(struct guest *guest, struct error *err)
{
    CLEANUP(channel_release) struct channel_message message = {0}, listeners = {0};
    struct channel_message started = {.type = CHANNEL_STARTED};
    struct init_job *job = &guest->job;
    struct str filter;
    if (!channel_expect(guest->channel, CHANNEL_JOB, &message, err) ||
        !init_read_job(message.fds[RUNTIME_JOB], &guest->arena, job, err) ||
        !channel_unpack(message.fds[RUNTIME_FILTER], &guest->arena, &filter, err) ||
        !tool_find(job->run, &guest->tool, err))
        return false;
    struct stat witness; /* else the job would run without its mounts, image and pins */
    if (stat(BUNDLE_WITNESS, &witness) < 0 || !witness.st_size)
        return fail(err, ERR_INTERNAL, "this OCI runtime does not let mounts propagate to the job");
    if (chdir(SANDBOX_WORK) < 0 ||
        (job->has_input && dup2(message.fds[RUNTIME_INPUT], STDIN_FILENO) < 0))
        return fail_errno(err, "cannot give the job its folder and input");
    const int64_t processes = job->spec.processes + OUR_PROCESSES;
    return environment_set(job, err) && listeners_listen(job->egress, &listeners, err) &&
           confine_guest_resources(processes, err) &&
           (!filter.len ||
            confine_system_calls(filter, &job->spec, guest->tool->starts_programs, NULL, err)) &&
           environment_add_secrets(message.fds[RUNTIME_SECRETS], &guest->arena, err) &&
           helper_start(guest->channel, &listeners, processes, err) &&
           channel_send(guest->channel, &started, err) &&
           channel_expect(guest->channel, CHANNEL_STARTED, &started, err);
}

void guest_main(void)
{
    struct guest guest = {.channel = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
                          .arena = arena_with_limit(INIT_ARENA_BYTES)};
    struct error err = {0};
    if (!get_ready(&guest, &err) || !take_job(&guest, &err)) {
        channel_send_failure(guest.channel, &err);
        _exit(EXIT_NOT_DONE);
    }
    closefrom(STDERR_FILENO + 1);
    _exit(guest.tool->run(guest.job.run, &guest.job.spec));
}

#include "executor/launcher/init.h"

#include "common/options.h"
#include "executor/archive/archive.h"
#include "executor/launcher/certificates.h"
#include "executor/launcher/confine.h"
#include "executor/launcher/devices.h"
#include "executor/launcher/environment.h"
#include "executor/launcher/identity.h"
#include "executor/launcher/listeners.h"
#include "executor/launcher/mounts.h"
#include "executor/launcher/oci/runtime.h"
#include "executor/launcher/preload_shim.h"
#include "executor/launcher/root.h"
#include "executor/launcher/unix_sockets.h"
#include "executor/launcher/watch.h"
#include "executor/sandbox/sandbox.h"
#include "executor/system/kernel_file.h"
#include "executor/tools/process.h"
#include "executor/tools/tool.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct init {
    int inner;
    struct arena arena;
    unsigned layers;
    struct str filter;
    struct host_mounts host_mounts;
    int rules; /* Landlock's, until they are enforced */
    struct init_job job;
    const struct tool *tool;
    int secret_env; /* the file of the job's secrets */

    const struct json *plan; /* NULL unless a runtime runs the job; then it needs all of these */
    struct str runtime_filter;
    struct runtime runtime;
    int job_file, filter_file;
};

static bool read_paths(struct str base64, struct arena *arena, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf paths = buf_with_limit(INIT_ARENA_BYTES);
    return !base64.len || (digest_decode_base64(base64, &paths)
                               ? arena_copy_buf(arena, &paths, out, err)
                               : fail(err, ERR_INTERNAL, "cannot read the paths to hide"));
}

bool init_read_job(int fd, struct arena *arena, struct init_job *out, struct error *err)
{
    struct str text;
    const struct json *job = NULL;
    if (!channel_unpack(fd, arena, &text, err) ||
        !json_parse(arena, text, JSON_MESSAGE_DEPTH, &job, err))
        return false;
    out->run = json_get(job, "run");
    out->egress = json_get(job, "egress");
    out->has_program = json_get_bool(job, "program");
    out->has_input = json_get_bool(job, "input");
    if (!sandbox_spec_parse(json_get(job, "sandbox"), &out->spec, err))
        return false;
    struct sandbox_mount *mount = out->spec.mounts;
    JSON_EACH (more, json_get(job, "mounts")) {
        mount->layer = json_get_string(more, "layer");
        if (!read_paths(json_get_string(more, "hidden"), arena, &mount->hidden, err) ||
            !read_paths(json_get_string(more, "held"), arena, &mount->held, err) ||
            !read_paths(json_get_string(more, "stand_ins"), arena, &mount->stand_ins, err))
            return false;
        mount++;
    }
    return true;
}

static bool await_build(struct init *init, struct error *err)
{
    CLEANUP(channel_release) struct channel_message build = {0};
    struct str plan, host_files;
    if (!channel_expect(init->inner, CHANNEL_BUILD, &build, err) ||
        !channel_unpack(build.fds[BUILD_FILTER], &init->arena, &init->filter, err) ||
        !channel_unpack(build.fds[BUILD_RUNTIME_FILTER], &init->arena, &init->runtime_filter,
                        err) ||
        !channel_unpack(build.fds[BUILD_PLAN], &init->arena, &plan, err) ||
        !channel_unpack(build.fds[BUILD_HOST_FILES], &init->arena, &host_files, err) ||
        (plan.len && !json_parse(&init->arena, plan, JSON_MESSAGE_DEPTH, &init->plan, err)))
        return false;
    init->layers = build.value;
    init->filter_file = TAKE_FD(build.fds[BUILD_FILTER]);
    for (size_t i = BUILD_COUNT; i < build.fd_count; i++)
        if (write(build.fds[i], "0", 1) != 1)
            return fail_errno(err, "cannot join the sandbox's cgroup");
    return host_mounts_detach(host_files, &init->host_mounts, err) || identity_explain_refusal(err);
}

/* Capabilities in our namespaces stay until confine_drop_privileges(). */
static bool become_job_user(struct error *err)
{
    /* When the host runs out of memory, jobs go first. */
    kernel_file_write(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
    if (setresgid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID) < 0 ||
        setresuid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID) < 0)
        return fail_errno(err, "cannot become the sandbox's user");
    /* After the change of user, which clears it. If the launcher is dead already, no job comes. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0)
        return fail_errno(err, "cannot tie the sandbox to its launcher");
    umask(022);
    return true;
}

static bool set_up_namespaces(struct error *err)
{
    if (unshare(CLONE_NEWCGROUP) < 0 || sethostname(ROOT_HOSTNAME, strlen(ROOT_HOSTNAME)) < 0 ||
        setdomainname("", 0) < 0)
        return fail_errno(err, "cannot set up the sandbox's namespaces");
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    CLEANUP(closep) const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return (fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0) ||
           fail_errno(err, "cannot bring up the sandbox's loopback");
}

/* Made here, so that the job owns it and can open it again as /dev/stdout. Returns the far end. */
static int make_stream(int fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    CLEANUP(closep) int far = ends[0];
    CLEANUP(closep) const int near = ends[1];
    return dup2(near, fd) < 0 || fcntl(far, F_SETFL, O_NONBLOCK) < 0 ? -1 : TAKE_FD(far);
}

static bool say_ready(struct init *init, struct error *err)
{
    /* The one that we were started with lies on a mount of the host's. */
    CLEANUP(closep) const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
        return fail_errno(err, "cannot open the sandbox's /dev/null");

    CLEANUP(channel_release)
    struct channel_message ready = {CHANNEL_READY, 0, {-1, -1, -1, -1, -1}, READY_OVER_LIMIT};
    ready.fds[READY_STDOUT] = make_stream(STDOUT_FILENO);
    ready.fds[READY_STDERR] = make_stream(STDERR_FILENO);
    ready.fds[READY_PROC] = open("/proc", O_PATH | O_CLOEXEC);
    ready.fds[READY_INIT] = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (init->plan && (!runtime_start(init->plan, init->runtime_filter, init->inner,
                                      ready.fds[READY_STDERR], &init->runtime, err) ||
                       !root_enter_bundle(err)))
        return false;
    ready.fds[READY_WORK] = open(SANDBOX_WORK, O_PATH | O_CLOEXEC);
    ready.value = init->runtime.layer;
    if (init->plan)
        ready.fds[ready.fd_count++] = fcntl(init->runtime.over_limit, F_DUPFD_CLOEXEC, 0);
    return channel_send(CHANNEL_LAUNCHER_FD, &ready, err);
}

/* What needs no job, so that none waits for it. A runtime could not start after this. */
static bool confine_early(struct init *init, struct error *err)
{
    int calls = -1;
    return confine_resources(err) && confine_programs(err) &&
           (!(init->layers & LAYER_LANDLOCK) || root_draft_rules(&init->rules, err)) &&
           (!(init->layers & LAYER_SECCOMP) || confine_load_seccomp(init->filter, &calls, err)) &&
           watch_hand_over(init->inner, WATCH_CALLS, calls, err);
}

static bool build(struct init *init, struct error *err)
{
    if (!await_build(init, err))
        return false;
    CLEANUP(closep) const int self = init->plan ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC) : -1;
    struct devices devices;
    /* AppArmor lets a namespace be made, and then refuses what is done in it. */
    if (!become_job_user(err) || !set_up_namespaces(err) ||
        !devices_detach(json_get(init->plan, "devices"), init->layers & LAYER_KVM, &devices, err) ||
        !(init->plan ? root_build_bundle(self, &init->host_mounts, err)
                     : root_build(&init->host_mounts, err)) ||
        !devices_attach(&devices, err))
        return identity_explain_refusal(err);
    return watch_hand_over(init->inner, WATCH_DNS, denials_open_dns(), err) &&
           (init->plan || confine_early(init, err)) && say_ready(init, err);
}

/* Here and not in the executor, so that the files are the job's own and count towards its limits.
 */
static bool fill_work(int archive, struct error *err)
{
    CLEANUP(closep) const int work = open(SANDBOX_WORK, O_PATH | O_CLOEXEC);
    return archive_unpack(archive, work, err) || fail_context(err, "filling " SANDBOX_WORK);
}

static bool await_sockets(struct init *init, struct str *paths, struct error *err)
{
    CLEANUP(channel_release) struct channel_message message = {0};
    *paths = STR("");
    return !init->job.spec.mount_count ||
           (channel_expect(init->inner, CHANNEL_SOCKETS, &message, err) &&
            channel_unpack(message.fds[0], &init->arena, paths, err));
}

static bool await_job(struct init *init, struct error *err)
{
    CLEANUP(channel_release) struct channel_message message = {0};
    struct init_job *job = &init->job;
    struct str sockets;
    if (!channel_expect(init->inner, CHANNEL_JOB, &message, err) ||
        !init_read_job(message.fds[0], &init->arena, job, err) ||
        !await_sockets(init, &sockets, err) || !tool_find(job->run, &init->tool, err))
        return false;
    const size_t mounts_at = 2 + message.value + job->has_program + job->has_input;
    REQUIRE(message.fd_count == mounts_at + job->spec.mount_count);
    if (job->has_input && dup2(message.fds[mounts_at - 1], STDIN_FILENO) < 0)
        return fail_errno(err, "cannot give the job its standard input");
    if (job->has_program && !root_add_program(message.fds[2 + message.value], SANDBOX_PROGRAM))
        return fail_errno(err, "cannot write " SANDBOX_PROGRAM);
    init->job_file = TAKE_FD(message.fds[0]);
    init->secret_env = TAKE_FD(message.fds[1]);
    const struct str script = init->tool->script ? init->tool->script(job->run) : (struct str){0};
    return (!job->has_program || preload_shim_wasmer(err)) &&
           (!job->egress || preload_shim_node(err)) && certificates_write(job->egress, err) &&
           environment_set(job, err) &&
           root_finish(&job->spec, message.fds + mounts_at, &init->host_mounts, script, err) &&
           unix_sockets_cover(sockets, err) && (!message.value || fill_work(message.fds[2], err));
}

static bool check_mounts(const struct sandbox_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (!mounts_check(&spec->mounts[i], err))
            return false;
    return true;
}

/* What confine_early() has left. */
static bool confine_late(const struct init *init, struct error *err)
{
    const struct sandbox_spec *spec = &init->job.spec;
    return (!(init->layers & LAYER_RLIMITS) || confine_without_cgroups(spec, err)) &&
           confine_self(err) && check_mounts(spec, err) &&
           (!(init->layers & LAYER_LANDLOCK) || root_restrict(init->rules, spec, err)) &&
           (!(init->layers & LAYER_SECCOMP) ||
            confine_narrow_seccomp(spec, init->tool->starts_programs, err));
}

/* For an init that only waits for the runtime. The guest sets the job's own limits. */
static bool confine_beside_runtime(const struct init *init, struct error *err)
{
    return confine_resources(err) && confine_drop_privileges(err) &&
           check_mounts(&init->job.spec, err) &&
           (!(init->layers & LAYER_SECCOMP) ||
            confine_system_calls(init->filter, &init->job.spec, init->tool->starts_programs, NULL,
                                 err));
}

static bool start_here(struct init *init, struct channel_message *started, struct error *err)
{
    return listeners_listen(init->job.egress, started, err) && confine_late(init, err) &&
           environment_add_secrets(init->secret_env, &init->arena, err);
}

static bool start_in_runtime(struct init *init, struct channel_message *started, struct error *err)
{
    const struct channel_message job = {
        .type = CHANNEL_JOB,
        .fds = {[RUNTIME_JOB] = init->job_file,
                [RUNTIME_SECRETS] = init->secret_env,
                [RUNTIME_FILTER] = init->filter_file,
                [RUNTIME_INPUT] = STDIN_FILENO},
        .fd_count = (size_t)RUNTIME_INPUT + init->job.has_input,
    };
    return runtime_listen(init->job.egress, started, err) && confine_beside_runtime(init, err) &&
           runtime_run(&init->runtime, &job, started, err);
}

void init_main(int inner)
{
    struct init init = {.inner = inner, .rules = -1, .arena = arena_with_limit(INIT_ARENA_BYTES)};
    struct error err = {0};
    struct channel_message started = {.type = CHANNEL_STARTED};
    if (!build(&init, &err) || !await_job(&init, &err) ||
        !(init.plan ? start_in_runtime : start_here)(&init, &started, &err) ||
        !channel_send(CHANNEL_LAUNCHER_FD, &started, &err)) {
        channel_send_failure(CHANNEL_LAUNCHER_FD, &err);
        _exit(EXIT_NOT_DONE);
    }
    if (!confine_open_files())
        _exit(EXIT_NOT_DONE);
    closefrom(init.plan ? STDIN_FILENO : STDERR_FILENO + 1);
    _exit(init.plan ? process_wait(&init.runtime.pid, 1)
                    : init.tool->run(init.job.run, &init.job.spec));
}

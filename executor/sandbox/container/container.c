/* container - the executor's side of the `container` level. executor/launcher/ has the other. */
#include "executor/sandbox/container/container.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/spawn.h"
#include "executor/job_metrics.h"
#include "executor/sandbox/container/cgroup.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/container/disk_usage.h"
#include "executor/sandbox/container/host_disks.h"
#include "executor/sandbox/container/host_files.h"
#include "executor/sandbox/container/landlock.h"
#include "executor/sandbox/container/proc_usage.h"
#include "executor/sandbox/container/syscalls.h"
#include "executor/sandbox/warm_pool.h"
#include "executor/system/await.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAUNCHER "warden-launcher"
#define JOB_BYTES (8 * MIB)
/* A runtime counts the job's processes itself. Its own threads, and those that it needs for each
 * of the job's, only have a generous bound. */
enum { RUNTIME_THREADS = 512, RUNTIME_THREADS_EACH = 16 };

struct container {
    struct sandbox base; /* its ended_fd is the channel */
    struct warm_pool *warm_pool;
    bool is_over; /* no process of its job is left */
    pid_t launcher;
    struct cgroup cgroup;
    int proc, init;   /* once it is ready: its /proc and a pidfd */
    int over_limit;   /* only with a runtime: see READY_OVER_LIMIT */
    int guest_memory; /* only with gVisor and no cgroups */
    int64_t memory, processes, cpu_ms;
    struct disk_usage disk;
    struct host_disks host_disks;
};

struct pool {
    struct sandbox_pool base;
    struct disk_bounds disk_bounds;
    struct arena arena;
    struct str launcher;
    unsigned layers;
    int files[BUILD_COUNT];
    struct cgroup home;
    atomic_uint_fast64_t built;
    struct warm_pool *warm_pool; /* the launchers of its spares may still be building */
};

static void container_free(void *item)
{
    struct container *box = item;
    closep(&box->base.ended_fd); /* which has the launcher kill the sandbox and exit */
    if (box->launcher > 0)
        TEMP_FAILURE_RETRY(waitpid(box->launcher, NULL, 0));
    closep(&box->base.streams[0]);
    closep(&box->base.streams[1]);
    closep(&box->base.work);
    while (box->base.listener_count)
        closep(&box->base.listeners[--box->base.listener_count]);
    for (size_t i = 0; i < box->base.overlay_count; i++) {
        closep(&box->base.overlays[i].upper);
        closep(&box->base.overlays[i].view);
    }
    closep(&box->proc);
    closep(&box->init);
    closep(&box->over_limit);
    closep(&box->guest_memory);
    host_disks_release(&box->host_disks);
    cgroup_remove(&box->cgroup);
    free(box);
}
DEFINE_CLEANUP(struct container *, container_free)

/* With no environment, no terminal, and no descriptor but its channel. Returns an errno. */
static int spawn_launcher(const char *path, int channel, pid_t *pid)
{
    const int fds[] = {-1, -1, -1, [CHANNEL_LAUNCHER_FD] = channel};
    return spawn_alone(path, (char *[]){LAUNCHER, NULL}, (char *[]){NULL}, fds, ARRAY_LEN(fds),
                       pid);
}

/* Sets a launcher building, and does not wait for it. */
static bool begin_building(void *context, void **out, struct error *err)
{
    struct pool *pool = context;
    CLEANUP(container_freep) struct container *box = malloc(sizeof *box);
    if (!box)
        return fail(err, ERR_RETRY, "no memory for a sandbox");
    *box = (struct container){.base = {pool->base.level, pool->layers, {-1, -1}, -1, -1},
                              .cgroup = CGROUP_NONE,
                              .proc = -1,
                              .init = -1,
                              .over_limit = -1,
                              .guest_memory = -1};

    CLEANUP(channel_release)
    struct channel_message build = {.type = CHANNEL_BUILD, .value = pool->layers};
    for (; build.fd_count < BUILD_COUNT; build.fd_count++)
        build.fds[build.fd_count] = fcntl(pool->files[build.fd_count], F_DUPFD_CLOEXEC, 0);
    if ((pool->layers & LAYER_CGROUPS) &&
        (!cgroup_make(&pool->home, pool->built++, &box->cgroup, err) ||
         !cgroup_open_procs(&box->cgroup, build.fds, &build.fd_count, err)))
        return false;

    int ends[2];
    if (!channel_pair(ends, err))
        return false;
    box->base.ended_fd = ends[0];
    CLEANUP(closep) const int theirs = ends[1];
    errno = spawn_launcher(pool->launcher.ptr, theirs, &box->launcher);
    if (errno)
        return fail_errno(err, "cannot start %s", pool->launcher.ptr);
    if (!channel_send(ends[0], &build, err))
        return false;
    *out = TAKE(box);
    return true;
}

static bool await_ready(void *item, struct error *err)
{
    struct container *box = item;
    if (box->proc >= 0)
        return true;
    struct channel_message ready;
    if (!channel_expect(box->base.ended_fd, CHANNEL_READY, &ready, err))
        return false;
    REQUIRE(ready.fd_count >= READY_OVER_LIMIT);
    box->base.layers |= ready.value;
    box->over_limit = ready.fd_count > READY_OVER_LIMIT ? ready.fds[READY_OVER_LIMIT] : -1;
    box->base.streams[0] = ready.fds[READY_STDOUT];
    box->base.streams[1] = ready.fds[READY_STDERR];
    box->base.work = ready.fds[READY_WORK];
    box->proc = ready.fds[READY_PROC];
    box->init = ready.fds[READY_INIT];
    if (!(box->base.layers & LAYER_GVISOR) || (box->base.layers & LAYER_CGROUPS))
        return true;
    box->guest_memory = proc_usage_open_gvisor_memory(box->proc);
    return box->guest_memory >= 0 ||
           fail(err, ERR_INTERNAL, "the memory of this gVisor cannot be counted without cgroups");
}

/* A ready sandbox has nothing more to say until it gets a job, unless somebody killed it. */
static bool is_silent(const struct container *box)
{
    char byte;
    return recv(box->base.ended_fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

static bool take_ready(struct pool *pool, struct container **out, struct error *err)
{
    const int64_t began_at = clock_monotonic_ms();
    void *item = NULL;
    warm_pool_take(pool->warm_pool, &item);
    const bool is_spare = item && await_ready(item, err) && is_silent(item);
    if (item && !is_spare)
        container_free(item);
    if (!is_spare && !begin_building(pool, &item, err))
        return false;
    *out = item;
    if (!await_ready(item, err))
        return false;
    job_metrics.started_ahead += is_spare;
    job_metrics.started_cold += !is_spare;
    histogram_add(&job_metrics.sandbox_waits, clock_monotonic_ms() - began_at, 1);
    return true;
}

/* In base64, since a file's name need not be UTF-8. */
static void put_paths(struct buf *out, const char *key, struct str paths)
{
    if (!paths.len)
        return;
    json_put_key(out, str_from(key));
    buf_add_byte(out, '"');
    digest_add_base64(out, paths);
    buf_add_byte(out, '"');
}

static bool send_job(const struct container *box, const struct sandbox_job *job, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(JOB_BYTES);
    json_open(&json, NULL, '{');
    sandbox_spec_write(&json, "sandbox", job->spec);
    sandbox_put_job(&json, job);
    json_put_bool(&json, "program", job->program != NULL);
    json_open(&json, "mounts", '[');
    for (size_t i = 0; i < job->spec->mount_count; i++) {
        json_open(&json, NULL, '{');
        json_put_string(&json, "layer", job->spec->mounts[i].layer);
        put_paths(&json, "hidden", job->spec->mounts[i].hidden);
        put_paths(&json, "held", job->spec->mounts[i].held);
        put_paths(&json, "stand_ins", job->spec->mounts[i].stand_ins);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    struct str text;
    CLEANUP(closep) int job_file = -1;
    CLEANUP(closep) int secret_env = -1;
    if (!buf_finish(&json, &text, err) || !channel_pack(text, &job_file, err) ||
        !channel_pack(job->secret_env, &secret_env, err))
        return false;

    struct channel_message message = {CHANNEL_JOB, job->archive != NULL, {job_file, secret_env}, 2};
    if (job->archive)
        message.fds[message.fd_count++] = *job->archive;
    if (job->program)
        message.fds[message.fd_count++] = *job->program;
    if (job->input)
        message.fds[message.fd_count++] = *job->input;
    return channel_send(box->base.ended_fd, &message, err);
}

static bool await_overlays(struct container *box, const struct sandbox_spec *spec,
                           struct error *err)
{
    struct channel_message made = {0};
    if (sandbox_spec_count_staged(spec) &&
        !channel_expect(box->base.ended_fd, CHANNEL_OVERLAYS, &made, err))
        return false;
    REQUIRE(made.fd_count == 2 * sandbox_spec_count_staged(spec));
    for (size_t i = 0; i < made.fd_count; i += 2)
        box->base.overlays[box->base.overlay_count++] =
            (struct sandbox_overlay){made.fds[i], made.fds[i + 1], made.value & OVERLAYS_BY_ROOT};
    box->disk = disk_usage_begin(&box->base, spec->disk, made.value & OVERLAYS_ON_DISK);
    box->host_disks.writes_layers |= box->disk.is_on_disk;
    return true;
}

static int64_t cpu_ms_used(const struct container *box)
{
    const int64_t counted = cgroup_cpu_ms(&box->cgroup);
    return counted < 0 ? proc_usage_take(box->proc).cpu_ms : counted;
}

static int64_t memory_used(const struct container *box, const struct proc_usage *usage)
{
    struct stat file;
    if (box->guest_memory < 0 || fstat(box->guest_memory, &file) < 0)
        return usage->memory;
    return usage->memory - usage->shared + file.st_blocks * 512;
}

/* What init uses, and what a runtime used to start, is ours and not the job's. */
static void set_limits(struct container *box, const struct sandbox_spec *spec)
{
    box->cpu_ms = spec->cpu_ms;
    box->memory = spec->memory;
    box->processes = spec->processes + 1;
    if (box->over_limit < 0)
        return;
    box->cpu_ms += box->cpu_ms ? cpu_ms_used(box) : 0;
    const struct proc_usage usage = proc_usage_take(box->proc);
    box->memory += memory_used(box, &usage);
    box->processes = RUNTIME_THREADS + RUNTIME_THREADS_EACH * spec->processes;
}

static bool container_start(struct sandbox_pool *base, const struct sandbox_job *job,
                            struct sandbox **out, struct error *err)
{
    struct pool *pool = (struct pool *)base;
    CLEANUP(container_freep) struct container *box = NULL;
    if (!take_ready(pool, &box, err))
        return false;
    if (pool->disk_bounds.reserve &&
        !host_disks_open(pool->disk_bounds, job->spec, &box->host_disks, err))
        return false;
    box->base.check_ms = box->host_disks.count > 0;
    set_limits(box, job->spec);
    box->warm_pool = pool->warm_pool;
    if ((pool->layers & LAYER_CGROUPS) &&
        !cgroup_limit(&box->cgroup, box->memory, box->processes, err))
        return false;
    struct channel_message started;
    if (!send_job(box, job, err) || !await_overlays(box, job->spec, err) ||
        !channel_expect(box->base.ended_fd, CHANNEL_STARTED, &started, err))
        return false;
    REQUIRE(started.fd_count <= SANDBOX_MAX_PORTS);
    for (size_t i = 0; i < started.fd_count; i++)
        box->base.listeners[box->base.listener_count++] = started.fds[i];
    *out = &TAKE(box)->base;
    return true;
}

/* Without cgroups: rlimits bind each process alone. */
static enum sandbox_limit add_up_processes(const struct container *box)
{
    const struct proc_usage usage = proc_usage_take(box->proc);
    if (usage.threads > box->processes)
        return LIMIT_PROCESSES;
    return memory_used(box, &usage) > box->memory ? LIMIT_MEMORY : LIMIT_NONE;
}

static enum sandbox_limit host_disk_reached(struct container *box)
{
    if (!box->host_disks.count)
        return LIMIT_NONE;
    if (!box->is_over)
        return host_disks_reached(&box->host_disks, box->proc, &box->base.check_ms);
    return host_disks_can_save(&box->host_disks, disk_usage_unsaved(&box->disk, &box->base))
               ? LIMIT_NONE
               : LIMIT_DISK_RESERVE;
}

static enum sandbox_limit container_reached(struct sandbox *base)
{
    struct container *box = (struct container *)base;
    if (disk_usage_is_over(&box->disk, base))
        return LIMIT_DISK;
    const enum sandbox_limit of_host = host_disk_reached(box);
    if (of_host != LIMIT_NONE)
        return of_host;
    if (box->cpu_ms && cpu_ms_used(box) > box->cpu_ms)
        return LIMIT_CPU;
    if (box->over_limit >= 0 && await_readable(box->over_limit, 0))
        return LIMIT_PROCESSES;
    return base->layers & LAYER_CGROUPS ? cgroup_reached(&box->cgroup) : add_up_processes(box);
}

static int container_finish(struct sandbox *base)
{
    struct container *box = (struct container *)base;
    box->is_over = true;
    shutdown(base->ended_fd, SHUT_WR);
    CLEANUP(channel_release) struct channel_message ended = {0};
    struct error why;
    if (channel_expect(base->ended_fd, CHANNEL_ENDED, &ended, &why)) {
        if (ended.fd_count && pread(ended.fds[0], &base->denials, sizeof base->denials, 0) < 0)
            base->denials = (struct denials){0};
        return (int)ended.value;
    }
    /* Somebody killed the launcher, and that kills init, which goes last of its namespace. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){box->init, POLLIN, 0}, 1, -1));
    return 128 + SIGKILL;
}

static void container_destroy(struct sandbox *base)
{
    struct container *box = (struct container *)base;
    if (!box->is_over) {
        container_free(box);
        return;
    }
    if (warm_pool_is_busy(box->warm_pool))
        close(TAKE_FD(base->ended_fd)); /* so that the launcher has gone when it is cleared */
    warm_pool_retire(box->warm_pool, box);
}

static void pool_free(struct pool *pool)
{
    warm_pool_free(pool->warm_pool);
    cgroup_remove(&pool->home);
    for (size_t i = 0; i < BUILD_COUNT; i++)
        closep(&pool->files[i]);
    arena_release(&pool->arena);
    free(pool);
}
DEFINE_CLEANUP(struct pool *, pool_free)

static void container_close(struct sandbox_pool *base)
{
    pool_free((struct pool *)base);
}

static bool settle_layer(struct pool *pool, const struct sandbox_options *options,
                         enum sandbox_layer layer, bool present, struct error *err)
{
    if (present)
        pool->layers |= layer;
    else if (layer == LAYER_CGROUPS)
        pool->layers |= LAYER_RLIMITS;
    return present || sandbox_do_without(options, layer, err);
}

static bool make_filter(bool wanted, enum syscalls_user user, int *fd, struct error *err)
{
    return wanted ? syscalls_compile(user, fd, err) : channel_pack(STR(""), fd, err);
}

bool container_open_with(struct str plan, const struct sandbox_options *options,
                         struct sandbox_pool **out, struct error *err)
{
    CLEANUP(pool_freep) struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *pool = (struct pool){.base = {&sandbox_container},
                          .disk_bounds = options->disk_bounds,
                          .arena = arena_with_limit(MIB),
                          .files = {-1, -1, -1, -1},
                          .layers = LAYER_NAMESPACES | (options->with_kvm ? LAYER_KVM : 0),
                          .home = CGROUP_NONE};
    if (!io_sibling_program(&pool->arena, LAUNCHER, &pool->launcher, err) ||
        !settle_layer(pool, options, LAYER_SECCOMP, syscalls_probe(err), err) ||
        /* Landlock would keep a runtime from mounting. */
        (!plan.len && !settle_layer(pool, options, LAYER_LANDLOCK, landlock_probe(err), err)) ||
        !settle_layer(pool, options, LAYER_CGROUPS, cgroup_make_home(&pool->home, err), err))
        return false;
    const bool filters = pool->layers & LAYER_SECCOMP;
    const enum syscalls_user user = plan.len ? SYSCALLS_OF_JOB : SYSCALLS_OF_INIT;
    struct str host_files;
    if (!host_files_find(&pool->arena, &host_files, err) ||
        !channel_pack(host_files, &pool->files[BUILD_HOST_FILES], err) ||
        !make_filter(filters, user, &pool->files[BUILD_FILTER], err) ||
        !make_filter(filters && plan.len, SYSCALLS_OF_RUNTIME, &pool->files[BUILD_RUNTIME_FILTER],
                     err) ||
        !channel_pack(plan, &pool->files[BUILD_PLAN], err))
        return false;

    const struct warm_pool_supplier supplier = {pool, begin_building, await_ready, container_free,
                                                options->is_for_one_job ? REFILL_NEVER
                                                                        : REFILL_WHEN_TAKEN};
    if (!warm_pool_new(supplier, options->spares, &pool->warm_pool, err))
        return false;
    *out = &TAKE(pool)->base;
    return true;
}

static bool container_open(const struct sandbox_options *options, struct sandbox_pool **out,
                           struct error *err)
{
    return container_open_with(STR(""), options, out, err);
}

const struct sandbox_level sandbox_container = {
    .name = "container",
    .open = container_open,
    .close = container_close,
    .start = container_start,
    .reached = container_reached,
    .finish = container_finish,
    .destroy = container_destroy,
};

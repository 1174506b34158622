/* microvm - the executor's side of the `microvm` level. protocol.h shows the other parts.
 *
 * Of all that a guest sends once it has a job, only a `struct event` gets here, by its proxy.
 */

#include "common/clock.h"
#include "common/document.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/job_spec.h"
#include "executor/sandbox/microvm/machine.h"
#include "executor/sandbox/microvm/protocol.h"
#include "executor/sandbox/warm_pool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define GUEST_PROXY_BYTES ((int64_t)(160 * MIB))
#define START_MS MINUTE_MS
#define LAST_FILES_MS (10 * SECOND_MS) /* for the files of a job that is cut short */

struct pool {
    struct sandbox_pool base;
    struct sandbox_pool *containers;
    struct machine_maker *maker;
    struct warm_pool *spares;
    int64_t memory; /* the most that a job in a spare can have */
};

struct microvm {
    struct sandbox base; /* a copy of the guest proxy's, whose descriptors those are */
    struct pool *pool;
    bool has_place; /* in the warm pool */
    struct machine *machine;
    struct sandbox *guest_proxy;
    int event; /* the guest proxy's standard input */
    bool leaves_files;
    enum sandbox_limit limit; /* as the guest tells it */
};

static void microvm_free(struct microvm *vm)
{
    if (vm->guest_proxy)
        sandbox_container.destroy(vm->guest_proxy);
    closep(&vm->event);
    if (vm->has_place)
        warm_pool_retire(vm->pool->spares, vm->machine);
    else
        machine_free(vm->machine);
    free(vm);
}
DEFINE_CLEANUP(struct microvm *, microvm_free)

/* While its files are unpacked, the guest holds them twice. */
static int64_t memory_for(const struct sandbox_job *job)
{
    struct stat status;
    const int64_t files = job->archive && fstat(*job->archive, &status) == 0 ? status.st_size : 0;
    return MAX(job->spec->memory, 2 * files);
}

/* One that is ready: a spare if one will do, and else one that boots now. */
static bool take_machine(struct microvm *vm, int64_t memory, struct error *err)
{
    const struct pool *pool = vm->pool;
    void *spare = NULL;
    vm->has_place = memory <= pool->memory && warm_pool_take(pool->spares, &spare);
    vm->machine = spare;
    if (spare && machine_await(spare, err))
        return true;
    machine_free(TAKE(vm->machine));
    return pool->maker->boot(pool->maker, memory, &vm->machine, err) &&
           machine_await(vm->machine, err);
}

static bool send_job(const struct microvm *vm, const struct sandbox_job *job, struct error *err)
{
    CLEANUP(channel_release)
    struct channel_message message = {CHANNEL_JOB,
                                      job->archive != NULL,
                                      {fcntl(vm->machine->wire, F_DUPFD_CLOEXEC, 0), -1, -1},
                                      GUEST_PROXY_ARCHIVE};
    if (job->archive)
        message.fds[message.fd_count++] = fcntl(*job->archive, F_DUPFD_CLOEXEC, 0);
    if (job->input)
        message.fds[message.fd_count++] = fcntl(*job->input, F_DUPFD_CLOEXEC, 0);
    return job_spec_pack(job, &message.fds[GUEST_PROXY_JOB_SPEC], err) &&
           channel_pack(job->secret_env, &message.fds[GUEST_PROXY_SECRETS], err) &&
           (lseek(message.fds[GUEST_PROXY_SECRETS], 0, SEEK_SET) == 0 ||
            fail_errno(err, "cannot rewind the job's secrets")) &&
           channel_send(vm->event, &message, err);
}

static bool make_guest_proxy_run(const struct sandbox_job *job, struct arena *arena,
                                 struct str *out, struct error *err)
{
    CLEANUP(doc_release) struct doc run = doc_new_object(KIB);
    doc_text(run, "kind", GUEST_PROXY_KIND);
    doc_bool(run, "leaves_files", job->spec->leaves_files);
    const struct doc ports = doc_array(run, "ports");
    for (size_t i = 0; job->egress && i < job->egress->port_count; i++)
        doc_int(ports, NULL, job->egress->ports[i]);
    return doc_finish(run, arena, out, err);
}

/* The mounts lie in one another as they do for the job, so the host hides and protects the same. */
static bool make_guest_proxy_spec(const struct sandbox_spec *job, struct arena *arena,
                                  struct sandbox_spec *out, struct error *err)
{
    const int copies = (job->leaves_files ? 3 : 0) + (sandbox_spec_count_staged(job) ? 2 : 0);
    *out = (struct sandbox_spec){.isolation = STR("container"),
                                 .time_ms = job->time_ms,
                                 .output = job->output,
                                 .memory = GUEST_PROXY_BYTES + copies * job->disk,
                                 .processes = 1,
                                 .disk = job->disk,
                                 .is_durable = job->is_durable,
                                 .mount_count = job->mount_count};
    for (size_t i = 0; i < job->mount_count; i++) {
        out->mounts[i] = job->mounts[i];
        out->mounts[i].git_file = (struct str){0}; /* the guest covers that */
        if (!arena_printf(arena, &out->mounts[i].at, err, GUEST_PROXY_MOUNTS "%s",
                          job->mounts[i].at.ptr))
            return false;
    }
    return true;
}

static bool start_guest_proxy(struct microvm *vm, const struct sandbox_job *job, struct error *err)
{
    int ends[2];
    if (!channel_pair(ends, err))
        return false;
    vm->event = ends[0];
    CLEANUP(closep) const int theirs = ends[1];

    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct sandbox_spec spec;
    struct sandbox_egress egress = job->egress ? *job->egress : (struct sandbox_egress){0};
    egress.certificates = STR("");
    struct sandbox_job guest_proxy = {.spec = &spec, .egress = &egress, .input = &theirs};
    return make_guest_proxy_spec(job->spec, &arena, &spec, err) &&
           make_guest_proxy_run(job, &arena, &guest_proxy.own_run, err) && send_job(vm, job, err) &&
           sandbox_container.start(vm->pool->containers, &guest_proxy, &vm->guest_proxy, err);
}

static bool read_event(const struct microvm *vm, int timeout_ms, struct event *out)
{
    char bytes[sizeof *out + 1];
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){vm->event, POLLIN, 0}, 1, timeout_ms));
    const ssize_t len = recv(vm->event, bytes, sizeof bytes, MSG_DONTWAIT);
    return len > 0 && protocol_parse_event((struct str){bytes, (size_t)len}, out);
}

static bool microvm_start(struct sandbox_pool *base, const struct sandbox_job *job,
                          struct sandbox **out, struct error *err)
{
    CLEANUP(microvm_freep) struct microvm *vm = malloc(sizeof *vm);
    if (!vm)
        return fail(err, ERR_RETRY, "no memory for a sandbox");
    *vm = (struct microvm){
        .pool = (struct pool *)base, .event = -1, .leaves_files = job->spec->leaves_files};
    if (!take_machine(vm, memory_for(job), err) || !start_guest_proxy(vm, job, err))
        return false;
    /* A guest that dies or is silent may have run the job, so that counts as a start. */
    struct event event;
    if (read_event(vm, START_MS, &event) && event.kind == EVENT_REFUSED)
        return fail(err, event.error_kind, "%s", event.text);
    vm->base = *vm->guest_proxy;
    vm->base.level = &sandbox_microvm;
    if (vm->machine->container)
        vm->base.layers &= vm->machine->container->layers;
    vm->base.layers |= vm->pool->maker->layer;
    vm->base.work = -1; /* until the job's files are there */
    vm->base.is_lost = true;
    *out = &TAKE(vm)->base;
    return true;
}

static enum sandbox_limit microvm_reached(struct sandbox *base)
{
    const struct microvm *vm = (struct microvm *)base;
    enum sandbox_limit limit = vm->limit;
    if (limit == LIMIT_NONE && vm->machine->container)
        limit = sandbox_container.reached(vm->machine->container);
    if (limit == LIMIT_NONE)
        limit = sandbox_container.reached(vm->guest_proxy);
    base->check_ms = vm->guest_proxy->check_ms;
    return limit;
}

/* Without its guest proxy a guest reaches nothing, so the machine can be switched off later. */
static int microvm_finish(struct sandbox *base)
{
    struct microvm *vm = (struct microvm *)base;
    if (vm->leaves_files && shutdown(vm->event, SHUT_WR) == 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){base->ended_fd, POLLIN, 0}, 1, LAST_FILES_MS));
    const int exit_code = sandbox_container.finish(vm->guest_proxy);
    for (struct event event; read_event(vm, 0, &event);) {
        vm->limit = event.limit;
        base->work = event.has_work ? vm->guest_proxy->work : -1;
        base->denials = event.denials;
        base->is_lost = false;
    }
    return exit_code;
}

static void microvm_destroy(struct sandbox *base)
{
    microvm_free((struct microvm *)base);
}

static void pool_free(struct pool *pool)
{
    warm_pool_free(pool->spares);
    if (pool->maker)
        pool->maker->close(pool->maker);
    if (pool->containers)
        sandbox_container.close(pool->containers);
    free(pool);
}
DEFINE_CLEANUP(struct pool *, pool_free)

static void microvm_close(struct sandbox_pool *base)
{
    pool_free((struct pool *)base);
}

static bool boot_spare(void *context, void **out, struct error *err)
{
    const struct pool *pool = context;
    struct machine *machine = NULL;
    const bool boots = pool->maker->boot(pool->maker, pool->memory, &machine, err);
    *out = machine;
    return boots;
}

bool microvm_open_with(machine_open_fn *open_maker, const struct sandbox_options *options,
                       struct sandbox_pool **out, struct error *err)
{
    CLEANUP(pool_freep) struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *pool = (struct pool){.base = {&sandbox_microvm}};
    pool->memory = config_number(options->config, "executor.microvm_memory");
    const struct warm_pool_supplier supplier = {pool, boot_spare, machine_await, machine_free,
                                                REFILL_WHEN_RETIRED};
    if (!sandbox_container.open(options, &pool->containers, err) ||
        !open_maker(options, pool->containers, &pool->maker, err) ||
        !warm_pool_new(supplier, options->spares, &pool->spares, err))
        return false;
    *out = &TAKE(pool)->base;
    return true;
}

static bool microvm_open(const struct sandbox_options *options, struct sandbox_pool **out,
                         struct error *err)
{
    return microvm_open_with(qemu_open, options, out, err);
}

const struct sandbox_level sandbox_microvm = {
    .name = "microvm",
    .open = microvm_open,
    .close = microvm_close,
    .start = microvm_start,
    .reached = microvm_reached,
    .finish = microvm_finish,
    .destroy = microvm_destroy,
};

/* microvm - the executor's side of the `microvm` level. protocol.h shows the other parts.
 *
 * Of all that a guest sends once it has a job, only a `struct news` gets here, through the porter.
 */
#include "executor/sandbox/microvm/microvm.h"

#include "common/clock.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/fleet.h"
#include "executor/sandbox/microvm/order.h"
#include "executor/sandbox/microvm/porter.h"
#include "executor/sandbox/microvm/protocol.h"
#include "executor/sandbox/microvm/qemu.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PORTER_BYTES ((int64_t)(160 * MIB))
#define START_MS MINUTE_MS
#define LAST_FILES_MS (10 * SECOND_MS) /* for the files of a job that is cut short */

struct pool {
    struct sandbox_pool base;
    struct sandbox_pool *containers;
    struct machine_maker *maker;
    struct fleet *fleet;
};

struct microvm {
    struct sandbox base; /* a copy of the porter's, whose descriptors those are */
    struct pool *pool;
    struct berth *berth;
    struct machine *machine;
    struct sandbox *porter;
    int news; /* the porter's standard input */
    bool leaves_files;
    enum sandbox_limit limit; /* as the guest tells it */
};

static void microvm_free(struct microvm *vm)
{
    if (vm->porter)
        sandbox_container.destroy(vm->porter);
    closep(&vm->news);
    fleet_retire(vm->berth, vm->machine);
    free(vm);
}
DEFINE_CLEANUP(struct microvm *, microvm_free)

/* While its files are unpacked, the guest holds them twice. */
static int64_t memory_for(const struct sandbox_job *job)
{
    int64_t files = 0;
    struct stat status;
    for (size_t i = 0; i < job->archive_count; i++)
        if (fstat(job->archives[i], &status) == 0)
            files += status.st_size;
    return MAX(job->grant->memory, 2 * files);
}

static bool send_job(const struct microvm *vm, const struct sandbox_job *job, struct error *err)
{
    CLEANUP(channel_release)
    struct channel_message message = {
        CHANNEL_JOB, 0, {fcntl(vm->machine->wire, F_DUPFD_CLOEXEC, 0), -1, -1}, PORTER_ARCHIVES};
    for (; message.value < job->archive_count; message.value++)
        message.fds[message.fd_count++] = fcntl(job->archives[message.value], F_DUPFD_CLOEXEC, 0);
    if (job->input)
        message.fds[message.fd_count++] = fcntl(*job->input, F_DUPFD_CLOEXEC, 0);
    return order_pack(job, &message.fds[PORTER_ORDER], err) &&
           channel_pack(job->handed, &message.fds[PORTER_HANDED], err) &&
           (lseek(message.fds[PORTER_HANDED], 0, SEEK_SET) == 0 ||
            fail_errno(err, "cannot rewind the job's secrets")) &&
           channel_send(vm->news, &message, err);
}

static bool make_porter_run(const struct sandbox_job *job, struct arena *arena,
                            const struct json **run, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(KIB);
    json_open(&json, NULL, '{');
    json_put_text(&json, "kind", tool_porter.kind);
    json_put_bool(&json, "leaves_files", job->grant->leaves_files);
    json_open(&json, "ports", '[');
    for (size_t i = 0; job->outlets && i < job->outlets->port_count; i++)
        json_put_int(&json, NULL, job->outlets->ports[i]);
    json_close(&json, ']');
    json_close(&json, '}');
    struct str text;
    return buf_finish(&json, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, run, err);
}

/* The mounts lie in one another as they do for the job, so the host hides and protects the same. */
static bool make_porter_grant(const struct grant *job, struct arena *arena, struct grant *out,
                              struct error *err)
{
    *out = (struct grant){.isolation = STR("container"),
                          .time_ms = job->time_ms,
                          .output = job->output,
                          .memory = PORTER_BYTES + (job->leaves_files ? 3 * job->disk : 0),
                          .processes = 1,
                          .disk = job->disk,
                          .mount_count = job->mount_count};
    for (size_t i = 0; i < job->mount_count; i++) {
        out->mounts[i] = job->mounts[i];
        if (!arena_printf(arena, &out->mounts[i].at, err, PORTER_MOUNTS "%s",
                          job->mounts[i].at.ptr))
            return false;
    }
    return true;
}

static bool start_porter(struct microvm *vm, const struct sandbox_job *job, struct error *err)
{
    int ends[2];
    if (!channel_pair(ends, err))
        return false;
    vm->news = ends[0];
    CLEANUP(closep) const int theirs = ends[1];

    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct grant grant;
    struct sandbox_outlets outlets = job->outlets ? *job->outlets : (struct sandbox_outlets){0};
    outlets.certificates = STR("");
    struct sandbox_job porter = {.grant = &grant, .outlets = &outlets, .input = &theirs};
    return make_porter_grant(job->grant, &arena, &grant, err) &&
           make_porter_run(job, &arena, &porter.run, err) && send_job(vm, job, err) &&
           sandbox_container.start(vm->pool->containers, &porter, &vm->porter, err);
}

static bool hear_news(const struct microvm *vm, int timeout_ms, struct news *out)
{
    char bytes[sizeof *out + 1];
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){vm->news, POLLIN, 0}, 1, timeout_ms));
    const ssize_t len = recv(vm->news, bytes, sizeof bytes, MSG_DONTWAIT);
    return len > 0 && protocol_parse_news((struct str){bytes, (size_t)len}, out);
}

static bool microvm_start(struct sandbox_pool *base, const struct sandbox_job *job,
                          struct sandbox **out, struct error *err)
{
    CLEANUP(microvm_freep) struct microvm *vm = malloc(sizeof *vm);
    if (!vm)
        return fail(err, ERR_RETRY, "no memory for a sandbox");
    *vm = (struct microvm){
        .pool = (struct pool *)base, .news = -1, .leaves_files = job->grant->leaves_files};
    if (!fleet_take(vm->pool->fleet, memory_for(job), &vm->berth, &vm->machine, err) ||
        !start_porter(vm, job, err))
        return false;
    /* A guest that dies or is silent may have run the job, so that counts as a start. */
    struct news news;
    if (hear_news(vm, START_MS, &news) && news.kind == NEWS_REFUSED)
        return fail(err, news.error_kind, "%s", news.text);
    vm->base = *vm->porter;
    vm->base.level = &sandbox_microvm;
    if (vm->machine->container)
        vm->base.layers &= vm->machine->container->layers;
    vm->base.layers |= vm->pool->maker->layer;
    vm->base.work = -1; /* until the job's files are there */
    *out = &TAKE(vm)->base;
    return true;
}

static enum sandbox_limit microvm_reached(struct sandbox *base)
{
    const struct microvm *vm = (struct microvm *)base;
    enum sandbox_limit limit = vm->limit;
    if (limit == LIMIT_NONE && vm->machine->container)
        limit = sandbox_container.reached(vm->machine->container);
    return limit != LIMIT_NONE ? limit : sandbox_container.reached(vm->porter);
}

/* Without its porter a guest reaches nothing, so the machine can be switched off later. */
static int microvm_finish(struct sandbox *base)
{
    struct microvm *vm = (struct microvm *)base;
    if (vm->leaves_files && shutdown(vm->news, SHUT_WR) == 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){base->ended_fd, POLLIN, 0}, 1, LAST_FILES_MS));
    const int exit_code = sandbox_container.finish(vm->porter);
    for (struct news news; hear_news(vm, 0, &news);) {
        vm->limit = news.limit;
        base->work = news.has_work ? vm->porter->work : -1;
    }
    return exit_code;
}

static void microvm_destroy(struct sandbox *base)
{
    microvm_free((struct microvm *)base);
}

static void pool_free(struct pool *pool)
{
    fleet_free(pool->fleet);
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

bool microvm_open_with(machine_open_fn *open_maker, const struct sandbox_options *options,
                       struct sandbox_pool **out, struct error *err)
{
    CLEANUP(pool_freep) struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *pool = (struct pool){.base = {&sandbox_microvm}};
    const int64_t memory = config_number(options->config, "executor.microvm_memory");
    if (!sandbox_container.open(options, &pool->containers, err) ||
        !open_maker(options, pool->containers, &pool->maker, err) ||
        !fleet_new(pool->maker, options->spares, memory, &pool->fleet, err))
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

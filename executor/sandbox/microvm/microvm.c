/* microvm - the executor's side of the `microvm` level. protocol.h shows the other parts.
 *
 * Of all that a guest sends once it has a job, only a `struct news` gets here, through the porter.
 */
#include "common/clock.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/machine.h"
#include "executor/sandbox/microvm/order.h"
#include "executor/sandbox/microvm/porter.h"
#include "executor/sandbox/microvm/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PORTER_BYTES ((int64_t)(160 * MIB))
#define START_MS MINUTE_MS
#define LAST_FILES_MS (10 * SECOND_MS) /* for the files of a job that is cut short */

struct pool {
    struct sandbox_pool base;
    struct machine_model model;
    struct sandbox_pool *for_porters, *for_qemu; /* the same, unless the second has /dev/kvm */
    int64_t memory;

    pthread_mutex_t lock;
    struct machine **spares; /* oldest first; they may still be booting */
    size_t capacity, count;
    size_t missing; /* of `capacity`, those that are neither here, on their way nor in use */
};

struct microvm {
    struct sandbox base; /* a copy of the porter's, whose descriptors those are */
    struct pool *pool;
    struct machine *machine;
    struct sandbox *porter;
    int news; /* the porter's standard input */
    bool was_spare, leaves_files;
    enum sandbox_limit limit; /* as the guest tells it */
};

static bool add_spare(struct pool *pool, struct error *err)
{
    struct machine *machine = NULL;
    const bool booting = machine_boot(&pool->model, pool->for_qemu, pool->memory, &machine, err);
    pthread_mutex_lock(&pool->lock);
    if (booting)
        pool->spares[pool->count++] = machine;
    else
        pool->missing++;
    pthread_mutex_unlock(&pool->lock);
    return booting;
}

/* Whoever gets true owes the pool an add_spare(), even if *out is NULL. */
static bool take_spare(struct pool *pool, struct machine **out)
{
    pthread_mutex_lock(&pool->lock);
    const bool owes = pool->count || pool->missing;
    *out = pool->count ? pool->spares[0] : NULL;
    if (pool->count)
        memmove(pool->spares, pool->spares + 1, --pool->count * sizeof(struct machine *));
    else if (pool->missing)
        pool->missing--;
    pthread_mutex_unlock(&pool->lock);
    return owes;
}

static void microvm_free(struct microvm *vm)
{
    if (vm->porter)
        sandbox_container.destroy(vm->porter);
    machine_freep(&vm->machine);
    closep(&vm->news);
    /* Only now, so that a boot does not compete with the job that it replaces. */
    struct error ignored; /* the next job boots its own then, and reports what goes wrong */
    if (vm->was_spare)
        add_spare(vm->pool, &ignored);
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

static bool get_machine(struct microvm *vm, int64_t memory, struct error *err)
{
    struct pool *pool = vm->pool;
    vm->was_spare = memory <= pool->memory && take_spare(pool, &vm->machine);
    if (vm->machine && machine_await(vm->machine, err))
        return true;
    machine_freep(&vm->machine);
    vm->machine = NULL;
    return machine_boot(&pool->model, pool->for_qemu, memory, &vm->machine, err) &&
           machine_await(vm->machine, err);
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
           sandbox_container.start(vm->pool->for_porters, &porter, &vm->porter, err);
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
    if (!get_machine(vm, memory_for(job), err) || !start_porter(vm, job, err))
        return false;
    /* A guest that dies or is silent may have run the job, so that counts as a start. */
    struct news news;
    if (hear_news(vm, START_MS, &news) && news.kind == NEWS_REFUSED)
        return fail(err, news.error_kind, "%s", news.text);
    vm->base = *vm->porter;
    vm->base.level = &sandbox_microvm;
    vm->base.layers = (vm->porter->layers & vm->machine->qemu->layers) | vm->pool->model.layer;
    vm->base.work = -1; /* until the job's files are there */
    *out = &TAKE(vm)->base;
    return true;
}

static enum sandbox_limit microvm_reached(struct sandbox *base)
{
    const struct microvm *vm = (struct microvm *)base;
    const enum sandbox_limit limit =
        vm->limit != LIMIT_NONE ? vm->limit : sandbox_container.reached(vm->machine->qemu);
    return limit != LIMIT_NONE ? limit : sandbox_container.reached(vm->porter);
}

static int microvm_finish(struct sandbox *base)
{
    struct microvm *vm = (struct microvm *)base;
    if (vm->leaves_files && shutdown(vm->news, SHUT_WR) == 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){base->ended_fd, POLLIN, 0}, 1, LAST_FILES_MS));
    const int exit_code = sandbox_container.finish(vm->porter);
    sandbox_container.finish(vm->machine->qemu);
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
    while (pool->count)
        machine_free(pool->spares[--pool->count]);
    if (pool->for_qemu && pool->for_qemu != pool->for_porters)
        sandbox_container.close(pool->for_qemu);
    if (pool->for_porters)
        sandbox_container.close(pool->for_porters);
    arena_release(&pool->model.arena);
    free(pool);
}
DEFINE_CLEANUP(struct pool *, pool_free)

static void microvm_close(struct sandbox_pool *base)
{
    pool_free((struct pool *)base);
}

static bool open_containers(struct pool *pool, struct sandbox_options options, struct error *err)
{
    if (!sandbox_container.open(&options, &pool->for_porters, err))
        return false;
    options.with_kvm = pool->model.layer == LAYER_KVM;
    if (options.with_kvm)
        return sandbox_container.open(&options, &pool->for_qemu, err);
    pool->for_qemu = pool->for_porters;
    return true;
}

static bool microvm_open(const struct sandbox_options *options, struct sandbox_pool **out,
                         struct error *err)
{
    CLEANUP(pool_freep) struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *pool = (struct pool){.base = {&sandbox_microvm},
                          .memory = config_number(options->config, "executor.microvm_memory"),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .capacity = options->spares};
    if (!machine_choose_model(options->config, &pool->model, err) ||
        !(pool->spares = ARENA_NEW(&pool->model.arena, struct machine *, pool->capacity, err)) ||
        !open_containers(pool, *options, err))
        return false;
    /* The first alone: it is ready sooner, and the others would fail as it does. */
    for (size_t i = 0; i < pool->capacity; i++)
        if (!add_spare(pool, err) || !machine_await(pool->spares[0], err))
            return false;
    *out = &TAKE(pool)->base;
    return true;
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

#include "executor/sandbox/wasm/modules.h"

#include "common/clock.h"
#include "common/digest.h"
#include "executor/sandbox/container/channel.h"
#include "executor/system/await.h"
#include "executor/system/beneath.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define MODULE_BYTES (256 * MIB)
enum { CHECK_EVERY_MS = 50 };

static const struct sandbox_spec to_compile = {
    .isolation = STR_INIT("wasm"),
    .time_ms = 120 * SECOND_MS,
    .memory = 4096 * (int64_t)MIB,
    .processes = 1024,
    .disk = 1024 * MIB,
    .output = KIB,
};

struct module {
    struct module *next;
    struct digest digest;
    pthread_mutex_t lock;
    int compiled; /* -1 until it is */
};

static int open_plain(int folder, const char *path, off_t most, struct error *err)
{
    struct stat status;
    CLEANUP(closep) int fd = beneath_open(folder, path, O_RDONLY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) < 0)
        error_set_errno(err, "cannot read it");
    else if (!S_ISREG(status.st_mode) || status.st_size > most)
        error_set(err, ERR_INVALID, "it is not a plain file of up to %d MiB", (int)(most >> 20));
    else
        return TAKE_FD(fd);
    return -1;
}

static bool keep_sealed(int work, int *out, struct error *err)
{
    CLEANUP(closep) const int from = open_plain(work, WASMER_COMPILED, to_compile.disk, err);
    if (from < 0)
        return fail_context(err, "the compiler's output");
    CLEANUP(closep) int to = memfd_create("module", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    ssize_t len = to < 0 ? -1 : 1;
    while (len > 0)
        len = sendfile(to, from, NULL, MIB);
    if (len < 0 ||
        fcntl(to, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return fail_errno(err, "cannot keep what was compiled");
    *out = TAKE_FD(to);
    return true;
}

static bool await_compiler(struct sandbox *sandbox, struct error *err)
{
    const int64_t deadline = clock_monotonic_ms() + to_compile.time_ms;
    bool within = true;
    while (within && !await_readable(sandbox->ended_fd, CHECK_EVERY_MS))
        within =
            clock_monotonic_ms() < deadline && sandbox_container.reached(sandbox) == LIMIT_NONE;
    const int code = sandbox_container.finish(sandbox);
    if (!within)
        return fail(err, ERR_INVALID, "compiling it takes too much time or memory");
    char said[300];
    const ssize_t len = read(sandbox->streams[1], said, sizeof said);
    return code == 0 || fail(err, ERR_INVALID, "cannot compile it (exit code %d): %.*s", code,
                             STR_ARG(str_trim((struct str){said, len > 0 ? (size_t)len : 0})));
}

static bool compile(const struct modules *modules, int source, int *out, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct sandbox_spec spec = to_compile;
    struct sandbox_job job = {.spec = &spec, .program = &source};
    struct sandbox *sandbox = NULL;
    if (!wasmer_mount(modules->wasmer, &spec, err) || !wasmer_compile(&arena, &job.own_run, err) ||
        !sandbox_container.start(modules->containers, &job, &sandbox, err))
        return false;
    const bool compiled = await_compiler(sandbox, err) && keep_sealed(sandbox->work, out, err);
    sandbox_container.destroy(sandbox);
    return compiled;
}

static bool load(const struct modules *modules, struct module *module, const char *path,
                 struct error *err)
{
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(closep) const int file = open_plain(root, path + 1, MODULE_BYTES, err);
    CLEANUP(closep) int copy = -1;
    return file >= 0 && channel_pack(STR(""), &copy, err) &&
           pinned_copy(file, copy, str_from(module->digest.hex), err) &&
           compile(modules, copy, &module->compiled, err);
}

/* With the lock held. */
static struct module *find(struct modules *modules, struct str sha256)
{
    for (struct module *module = modules->first; module; module = module->next)
        if (str_is(sha256, module->digest.hex))
            return module;
    struct module *module = malloc(sizeof *module);
    if (!module)
        return NULL;
    *module =
        (struct module){.next = modules->first, .lock = PTHREAD_MUTEX_INITIALIZER, .compiled = -1};
    snprintf(module->digest.hex, sizeof module->digest.hex, "%.*s", STR_ARG(sha256));
    return modules->first = module;
}

bool modules_get(struct modules *modules, struct str file, struct str sha256, int *compiled,
                 struct error *err)
{
    pthread_mutex_lock(&modules->lock);
    struct module *module = find(modules, sha256);
    pthread_mutex_unlock(&modules->lock);
    if (!module)
        return fail(err, ERR_RETRY, "no memory for a module");
    pthread_mutex_lock(&module->lock);
    const bool ready = module->compiled >= 0 || load(modules, module, file.ptr, err);
    *compiled = module->compiled;
    pthread_mutex_unlock(&module->lock);
    return ready || fail_context(err, "the module %s", file.ptr);
}

bool modules_try(const struct modules *modules, struct error *err)
{
    CLEANUP(closep) int source = -1, compiled = -1;
    return (channel_pack(STR("\0asm\1\0\0\0"), &source, err) &&
            compile(modules, source, &compiled, err)) ||
           fail(err, ERR_INTERNAL, "trying %s on an empty module: %s", modules->wasmer->program.ptr,
                err->text);
}

void modules_release(struct modules *modules)
{
    while (modules->first) {
        struct module *module = modules->first;
        modules->first = module->next;
        closep(&module->compiled);
        free(module);
    }
}

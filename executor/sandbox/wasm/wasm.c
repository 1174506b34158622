/* wasm - a container whose one program is a WebAssembly runtime, which runs the tool's module. */
#include "executor/sandbox/wasm/modules.h"

#include <stdlib.h>
#include <unistd.h>

#define JOB_ARENA_BYTES (16 * MIB)
/* A module has one thread. The runtime's own are not the job's. */
enum { RUNTIME_THREADS = 64, RUNTIME_THREADS_PER_CPU = 4 };

struct pool {
    struct sandbox_pool base;
    struct arena arena;
    struct wasmer wasmer;
    struct modules modules;
};

static void pool_free(struct pool *pool)
{
    if (pool->modules.containers)
        sandbox_container.close(pool->modules.containers);
    modules_release(&pool->modules);
    arena_release(&pool->arena);
    free(pool);
}
DEFINE_CLEANUP(struct pool *, pool_free)

static bool wasm_open(const struct sandbox_options *options, struct sandbox_pool **out,
                      struct error *err)
{
    CLEANUP(pool_freep) struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, ERR_RETRY, "no memory for sandboxes");
    *pool = (struct pool){.base = {&sandbox_wasm},
                          .arena = arena_with_limit(MIB),
                          .modules = {.wasmer = &pool->wasmer, .lock = PTHREAD_MUTEX_INITIALIZER}};
    if (!wasmer_find(options->config, &pool->arena, &pool->wasmer, err) ||
        !sandbox_container.open(options, &pool->modules.containers, err) ||
        !modules_try(&pool->modules, err))
        return false;
    *out = &TAKE(pool)->base;
    return true;
}

static void wasm_close(struct sandbox_pool *base)
{
    pool_free((struct pool *)base);
}

static bool wasm_start(struct sandbox_pool *base, const struct sandbox_job *asked,
                       struct sandbox **out, struct error *err)
{
    struct pool *pool = (struct pool *)base;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(JOB_ARENA_BYTES);
    struct sandbox_spec spec = *asked->spec;
    struct sandbox_job job = *asked;
    int compiled = -1;
    spec.processes = RUNTIME_THREADS + RUNTIME_THREADS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
    job.spec = &spec;
    job.program = &compiled;
    if (!spec.pinned.module_file.len)
        return fail(err, ERR_INVALID, "isolation: wasm needs a sandbox.module");
    if (!wasmer_run(asked, &arena, &job.own_run, err) || !wasmer_mount(&pool->wasmer, &spec, err) ||
        !modules_get(&pool->modules, spec.pinned.module_file, spec.pinned.module_sha256, &compiled,
                     err) ||
        !sandbox_container.start(pool->modules.containers, &job, out, err))
        return false;
    (*out)->layers |= LAYER_WASM;
    return true;
}

const struct sandbox_level sandbox_wasm = {
    .name = "wasm",
    .open = wasm_open,
    .close = wasm_close,
    .start = wasm_start,
};

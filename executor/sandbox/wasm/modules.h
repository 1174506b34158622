/* modules - WebAssembly modules, each compiled once for as long as the executor lives.
 *
 * Trust:   a module is hostile. It is hashed before anything parses it, and compiled in a sandbox
 *          that has no permissions. The result is a sealed file in memory, which nobody can write.
 * Threads: any. A job waits only for the module that it needs.
 */
#pragma once
#include "executor/sandbox/wasm/wasmer.h"

#include <pthread.h>

struct modules {
    const struct wasmer *wasmer;
    struct sandbox_pool *containers;
    pthread_mutex_t lock;
    struct module *first;
};

/* `file` has no link in it. *compiled stays open until modules_release(). */
MUST_CHECK bool modules_get(struct modules *modules, struct str file, struct str sha256,
                            int *compiled, struct error *err);
/* Compiles an empty module, to see that the runtime works. */
MUST_CHECK bool modules_try(const struct modules *modules, struct error *err);
void modules_release(struct modules *modules);

/* wasmer - the command lines of the WebAssembly runtime, as the `run` and mounts of a container
 * job.
 *
 * Both read their module from SANDBOX_PROGRAM.
 *
 * Memory:  a `run` is returned as JSON text in the arena.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

#define WASMER_COMPILED "module" /* in SANDBOX_WORK */

struct wasmer {
    struct str program, libraries; /* on the host; `libraries` is empty if the system's will do */
};

/* By executor.wasm_runtime. The error names the fix. */
MUST_CHECK bool wasmer_find(const struct config *config, struct arena *arena, struct wasmer *out,
                            struct error *err);
MUST_CHECK bool wasmer_mount(const struct wasmer *wasmer, struct sandbox_spec *spec,
                             struct error *err);
MUST_CHECK bool wasmer_compile(struct arena *arena, struct str *out, struct error *err);
/* Runs the compiled module with the words of a job's command, and with its folders alone.
 * ERR_INVALID for a job that a module cannot do. */
MUST_CHECK bool wasmer_run(const struct sandbox_job *job, struct arena *arena, struct str *out,
                           struct error *err);

/* init - process 1 of a sandbox. It builds the inside, drops all privileges and runs the tool.
 *
 * The job cannot signal it or read its memory. When it exits, the kernel kills whatever is left.
 */
#pragma once
#include "executor/sandbox/container/channel.h"

#define INIT_ARENA_BYTES (128 * MIB)

struct init_job {
    struct sandbox_spec spec;
    const struct json *run;
    const struct json *egress; /* or NULL */
    bool has_input, has_program;
};

/* `inner` is its channel to the launcher. Any step that fails ends it before the job starts. */
_Noreturn void init_main(int inner);
/* Reads the file that comes with CHANNEL_JOB. */
MUST_CHECK bool init_read_job(int fd, struct arena *arena, struct init_job *out, struct error *err);

/* warden-executor - runs the jobs that a warden has signed, each in a sandbox. */
#include "common/program.h"
#include "executor/changes/writer.h"
#include "executor/cli/commands.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static const struct subcommand commands[] = {
    {"digest", "print the digest of a folder that is a root image", digest_command},
    {"doctor", "check that sandboxes work here, and name the fixes", doctor_command},
    {"run", "run actions from standard input, with no server", run_command},
    {"cell", "run one action with live output, for `warden agent run`", cell_command},
    {"serve", "take signed jobs from Kafka and run them", serve_command},
    {0},
};

int main(int argc, char **argv)
{
    /* We hold secrets: no core file, and no other process of our user may read our memory. */
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    program_start();
    /* A job's buffers take a megabyte. Left alone, malloc maps that anew for each job. */
    mallopt(M_MMAP_THRESHOLD, MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    /* Every connection of every job takes a few descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (argc == 2 && str_is(str_from(argv[1]), WRITER_COMMAND))
        return write_changes_command();
    return program_finish(options_dispatch("warden-executor", commands, argc, argv));
}

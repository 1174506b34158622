/* commands - the subcommands of `warden-executor`, a file each. Each returns the exit code. */
#pragma once
#include "common/options.h"

int cell_command(int argc, char **argv);
int digest_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int run_command(int argc, char **argv);
int serve_command(int argc, char **argv);
int write_changes_command(void); /* not for people, so not in the help */

/* The flags of a command that has none but --config. Returns its value, or NULL. */
static inline const char *command_config_path(const char *usage, int argc, char **argv)
{
    const char *path = NULL;
    const struct option_spec specs[] = {{.name = "config", .value = &path}, {0}};
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);
    return path;
}

/* Logs why a command could not start, and returns its exit code. */
static inline int command_fail(const struct error *err)
{
    return options_fail(err->kind == ERR_INVALID ? EXIT_USAGE : EXIT_NOT_DONE, err);
}

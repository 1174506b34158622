/* options - a command's flags, from a table, with --help. */
#pragma once
#include "common/error.h"
#include "common/str.h"

/* Exit codes of every command. */
enum { EXIT_DONE = 0, EXIT_NOT_DONE = 1, EXIT_USAGE = 2 };

/* The arguments of a flag that may be repeated. A NUL follows each. */
struct option_list {
    struct str items[64];
    size_t count;
};

/* Set one of value, given and list. */
struct option_spec {
    const char *name;   /* without dashes */
    const char **value; /* receives the argument; holds the default before */
    bool *given;        /* for a flag without an argument */
    struct option_list *list;
    bool required;
};

struct options {
    const char *usage;               /* all of --help; its first line is shown with mistakes */
    const struct option_spec *specs; /* ended by a zeroed one */
    int min_operands, max_operands;
};

/* Returns the operands, ended by NULL. argv[0] is the command's name. Prints the help and exits
 * with 0, or names the mistake and exits with EXIT_USAGE. */
char **options_parse(const struct options *options, int argc, char **argv);

struct subcommand {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
};
/* Runs the subcommand that argv[1] names, or lists them. `prefix` is what was typed before it.
 * The table ends with a zeroed entry. */
int options_dispatch(const char *prefix, const struct subcommand *table, int argc, char **argv);

/* Logs the error and returns `code`. */
int options_fail(int code, const struct error *err);

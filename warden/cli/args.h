/* args - what the command lines of many commands have in common. */
#pragma once
#include "common/options.h"
#include "warden/policy/policy.h"

struct args {
    const char *config_path; /* or NULL */
    bool as_json;
    char **operands; /* ended by NULL */
};

/* options_parse(), with --config FILE beside the command's own flags. `own` may be NULL. */
struct args args_parse(const char *usage, const struct option_spec *own, int min_operands,
                       int max_operands, int argc, char **argv);
/* For a command that only prints, and has no flags but --config FILE and --json. */
struct args args_parse_printing(const char *usage, int operands, int argc, char **argv);

MUST_CHECK bool args_check_agent(struct str name, struct error *err);
MUST_CHECK bool args_check_session(const char *id, struct error *err); /* NULL is fine */

/* `given` or, if that is NULL, the setting `rules`. The path lives in the arena. */
MUST_CHECK bool args_find_rules(struct arena *arena, const char *given, const char *config_path,
                                struct str *out, struct error *err);
/* The agent that --agent names. `path` is that of the rules, for the error. */
MUST_CHECK bool args_find_agent(const struct rules *rules, const char *path, const char *name,
                                const struct agent **out, struct error *err);

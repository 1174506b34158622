/* command_condition - a loaded condition on a command, for the files that load and judge it. */
#pragma once
#include "common/regex.h"
#include "warden/policy/command/word_pattern.h"

struct flag_rule {
    struct str name;
    struct str_list values;    /* none, and no `shape`: any */
    const struct regex *shape; /* or NULL */
};

struct command_condition {
    enum certainty certainty;
    struct word_pattern *patterns;
    size_t pattern_count;
    struct str_list has_word; /* the choices of a word of a pattern */
    bool has_flags;           /* the key is there, though it may name none */
    struct flag_rule *flags;
    size_t flag_count;
    struct str_list has_flag, env;
    const struct condition *redirects;
    bool has_opaque, opaque;
    const struct regex **contains;
    size_t contains_count;
};

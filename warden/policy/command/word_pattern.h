/* word_pattern - the patterns of `words`: "kubectl {get,describe} pod web-* **". */
#pragma once
#include "warden/policy/command/part.h"
#include "warden/policy/names.h"

struct word_pattern {
    /* For each word its choices, the braces multiplied out. A NUL stands for a "*". */
    struct str_list *words;
    size_t count;
    bool open_ended; /* it ends in "**" */
};

/* What it takes for a condition to hold of a command that is not all known. */
enum certainty {
    ON_KNOWN,    /* what is known shows it: deny and ask rules */
    IF_CERTAIN,  /* nothing could turn out otherwise: allow rules, and exceptions to the others */
    IF_POSSIBLE, /* it could turn out so: exceptions to allow rules */
};

MUST_CHECK bool word_pattern_load(struct arena *arena, const struct node *node,
                                  struct word_pattern *out, struct error *err);
bool word_pattern_matches(const struct word_pattern *pattern, const struct part *part,
                          enum certainty certainty);
bool word_pattern_admits(struct str_list choices, struct str text);
/* Whether each of its words stands somewhere in the text, as far as it is spelled out. */
bool word_pattern_is_mentioned(const struct word_pattern *pattern, struct str text);
bool word_pattern_is_literal(struct str choice);

/* pattern_check.c. Refuses what the tables show could never match. */
MUST_CHECK bool pattern_check(struct arena *arena, const struct programs *programs,
                              const struct node *node, const struct word_pattern *pattern,
                              struct error *err);

/* Adds the flags that a command which matches the pattern could have. */
MUST_CHECK bool pattern_check_list_flags(struct arena *arena, const struct programs *programs,
                                         const struct word_pattern *pattern, struct names *names,
                                         bool *has_table, struct error *err);

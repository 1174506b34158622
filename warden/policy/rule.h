/* rule - one entry of `rules`, as it reads for one of the tools that it names.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 * Threads: a rule never changes once loaded.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/policy/syntax/hours.h"
#include "warden/policy/types/type.h"

#define RULE_STATE_TERMS_KEYS "marks marked after until over"

struct changes_condition;
struct file_rules;
struct tool;

enum { RULE_EXCEPTIONS_MAX = 64 };

/* A `when`, or one exception of an `unless`: a condition for each parameter that it names. */
struct clause {
    const struct node *node; /* NULL for a `when` that is left out */
    const struct condition **conditions;
    size_t count;
};

struct schedule {
    struct hours *windows;
    size_t count;
};

/* What every decision reads comes first. */
struct rule {
    struct str id, reason;
    enum then then;
    bool alert, is_watched, excludes_owner;
    bool only_uncovered;    /* it is for the cases that no other rule covers */
    struct str_list agents; /* none: all */
    struct schedule hours, outside_hours;

    /* These depend on the tool. */
    unsigned short named_traits, wanted_traits; /* see rule_traits() */
    unsigned short tool_blockers; /* those that keep it from a plain request, in a cell or not */
    bool covers_all; /* it allows what a sandbox or a cell contains, and names nothing of a command
                      */
    struct clause when;
    struct clause *unless; /* any one of them switches the rule off */
    size_t unless_count;
    struct url_ports ports;
    const struct rule_state_terms *state; /* NULL if it has none of RULE_STATE_TERMS_KEYS */
    bool checks_code;                     /* it has `imports` or `calls` */
    unsigned sources;                     /* the SOURCE_ bits of its `from` conditions */
    const struct changes_condition *changes;
    const struct file_rules *files; /* or NULL */

    struct approval_need need; /* of an ask rule */
    const struct node *node;
};

/* A group's name, of a rule or an agent. A NULL node leaves *out alone. */
MUST_CHECK bool rule_load_group(const struct node *node, struct str *out, struct error *err);
/* Reads what is the same for every tool. */
MUST_CHECK bool rule_load(struct arena *arena, const struct node *map, struct rule *out,
                          struct error *err);
/* Reads the rest, into a copy of what rule_load() gave. */
MUST_CHECK bool rule_load_clauses(struct arena *arena, const struct node *map,
                                  const struct tool *tool, struct rule *rule, struct error *err);
/* What can keep a rule from applying, before any parameter is looked at. */
enum {
    BLOCKED_BY_AGENT = 1,
    BLOCKED_BY_HOURS = 2,
    BLOCKED_BY_OUTSIDE_HOURS = 4,
    BLOCKED_BY_CONTAINED = 8,
    BLOCKED_BY_WRITES_DIRECTLY = 16,
    BLOCKED_BY_CALLER_RUNS = 32,
    BLOCKED_BY_IN_CELL = 64,
    BLOCKED_BY_RUNS_IN_CELL = 128, /* both of those */
    BLOCKED_BY_CHANGES = 256,
};
/* The key of the rule that each of those bits stands for, from the lowest. */
extern const char *const rule_blocker_keys[9];
/* What is true of a request, as the bits from BLOCKED_BY_CONTAINED on. The last says that it can
 * have staged changes. */
unsigned rule_traits(const struct tool *tool, const struct caller *caller);
/* 0 if nothing blocks it. */
unsigned rule_blockers(const struct rule *rule, struct str agent, unsigned traits, int64_t now_ms);

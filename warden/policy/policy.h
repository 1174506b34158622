/* policy - load a rule file, and decide requests by it. docs/rules.md has the format.
 *
 * Trust:   rule files come from operators, requests are hostile.
 * Memory:  a decision points into the arena, the request and the rules.
 * Errors:  deciding cannot fail. What could not be evaluated is a deny that says so.
 * Threads: rules never change once loaded. Deciding does no I/O and reads no clock.
 */
#pragma once
#include "common/digest.h"
#include "common/secret.h"
#include "warden/policy/request.h"
#include "warden/policy/stateful/facts.h"

/* A job, which holds an action, has to fit into a Kafka message. */
#define ACTION_MAX_BYTES (896 * KIB)

struct origin_value;
struct rules;
struct trace;

/* `path` is a file or a folder of them. Errors start with "file:line:column: ". */
MUST_CHECK bool rules_load(const char *path, struct rules **out, struct error *err);
void rules_free(struct rules *rules);
DEFINE_CLEANUP(struct rules *, rules_free)
/* Of every file, pack and program table of the set. */
struct str rules_digest(const struct rules *rules);

/* 0 where the rule file sets none. */
struct agent_quotas {
    int64_t max_waiting, max_running;
    int64_t denials, denials_window_ms; /* the breaker */
};

/* Names of agents and pools end up in topic names: 1-64 of A-Za-z0-9_- */
struct agent {
    struct str name;
    /* On Kafka. Any agent may use a token; one with AGENT_BY_TOKEN has no topics at all. */
    enum { AGENT_BY_KEY, AGENT_BY_TOPIC, AGENT_BY_TOKEN } auth;
    struct str_list keys; /* AGENT_BY_KEY: "ed25519:...". Several while one is rotated */
    struct str_list tools;
    struct str_list ignored_parameters; /* dropped, unless the tool declares them */
    struct str_list owners;             /* accounts */
    struct str team;                    /* a group, or empty */
    struct agent_quotas quotas;
    const struct sandbox_spec *cell; /* NULL if the rules declare none: see cell_spec.h */
};

size_t rules_agent_count(const struct rules *rules);
const struct agent *rules_agent_at(const struct rules *rules, size_t index);
const struct agent *rules_agent(const struct rules *rules, struct str name); /* or NULL */
struct str_list rules_agent_names(const struct rules *rules);
struct str_list rules_pools(const struct rules *rules);  /* those that tools with `run` use */
struct str_list rules_groups(const struct rules *rules); /* teams, and those that approvals name */
/* As its author wrote it, without what a decision adds of the request. Empty for an unknown id. */
struct str rules_reason(const struct rules *rules, struct str rule_id);
bool rules_is_group_name(struct str name);
bool rules_are_stateful(const struct rules *rules); /* false: no decision will have a `lookup` */

struct tool_need {
    struct str tool, pool;
    struct str isolation; /* empty if it starts no sandbox */
    bool has_code_check;  /* which runs in the same pool, at `container` */
};
/* What each tool with `run` needs of an executor. *next starts at 0; false after the last. */
bool rules_next_need(const struct rules *rules, size_t *next, struct tool_need *out);

/* For the executor of `warden dev` and `warden exec`. NULL if the file has no such section. */
const struct secret_list *rules_secrets(const struct rules *rules);

enum verdict { VERDICT_DENY, VERDICT_INVALID, VERDICT_ASK, VERDICT_ALLOW };
const char *verdict_name(enum verdict verdict);

struct grant_terms {
    int64_t span_ms; /* 0: no grant */
    int64_t uses;    /* 0: any number */
};

/* What one matching ask rule demands. */
struct approval_need {
    struct str rule, reason;
    struct str group; /* the rule's, or else the agent's team. Empty: any approver */
    int64_t count;
    int64_t wait_ms;
    bool web_only;
    int64_t signed_in_within_ms; /* 0: a sign-in of any age will do. Else web_only is set */
    struct grant_terms grant;    /* the most that an approver may grant */
    struct str_list barred;      /* accounts whose approval does not count. A NUL follows each */
};

/* What is shown to people and handed to an executor. docs/messages.md has the format. */
struct action {
    struct str json;       /* the same action always has the same text */
    struct digest digest;  /* of json */
    struct str parameters; /* the part of json with the repaired and normalised parameters */
    bool runs;             /* the tool has `run` */
    bool wants_output;     /* it has not, and the rules have a use for what its caller gets */
    bool idempotent;
    bool follows_session; /* it should go to the executor that had the session's earlier ones */
    struct str pool;
};

/* What would have been, if the rules with `mode: watch` were enforced. */
struct watch_report {
    struct str_list rules; /* those of them that matched, sorted. With none, the rest is void */
    bool is_known;         /* else it would have taken a trial to tell */
    enum verdict verdict;
    struct str rule;
};

struct decision {
    enum verdict verdict;
    struct str rule;                   /* empty if none decided */
    struct str reason;                 /* one sentence that a model can act on; never empty */
    struct str_list alerts;            /* the matching rules that have `alert`, sorted */
    struct str_list repairs;           /* a phrase each */
    struct action action;              /* zeroed unless the parameters were valid */
    const struct approval_need *needs; /* VERDICT_ASK: one for each ask rule, sorted by rule */
    size_t need_count;
    bool retryable;   /* of a deny: the rules did not say no, and asking again may do */
    bool has_preview; /* the tool names one: see preview/plan.h */
    /* With a deny: it depends on what the code imports and calls. Run this action, and decide again
     * with its findings (code/findings.h). */
    const struct action *code_check;
    /* With a deny: it depends on the session's staged changes, or people have to see them. Run this
     * action, and decide again with its change set. A check of the code comes first, and its
     * findings are needed again. */
    const struct action *changes_trial;
    bool depends_on_changes; /* with that: a rule with `changes` may match */
    /* With a deny: it depends on earlier requests. Fill this in, and decide again with it. */
    struct state_facts *lookup;
    struct state_effects effects;
    const struct origin_value *origin_values; /* VERDICT_ASK: see sources/origin.h */
    size_t origin_value_count;
    struct watch_report watch;
    struct str rule_set; /* rules_digest() */
};

/* Nothing is decided until a job has run: its `code_check` or its `changes_trial`. */
static inline bool decision_needs_trial(const struct decision *decision)
{
    return decision->code_check || decision->changes_trial;
}

#define TOOL_APPLIES_FOR_CELLS \
    "only `warden agent run` applies changes itself; leave \"caller_runs\" out"
#define REASON_FROZEN "This agent is frozen: nothing runs until an operator unfreezes it."

/* What is known beside the request. A decision that needs more is a deny that asks for it. */
struct evidence {
    struct str findings;             /* of its `code_check` */
    const struct state_facts *facts; /* its `lookup`, filled in for the same time */
    struct trace *trace;             /* if not NULL, receives how it went: see explain/trace.h */
    const struct json *changes;      /* `output.changes` in the report of its `changes_trial` */
    struct str task; /* of the session, if its `lookup` wants that; empty if there is none */
};

/* With no evidence. To keep state with no server, see policy/stateful/local_state.h. */
struct decision policy_decide(const struct rules *rules, const struct agent *agent,
                              const struct request *request, int64_t now_ms, struct arena *arena);
struct decision policy_decide_with(const struct rules *rules, const struct agent *agent,
                                   const struct request *request, const struct evidence *evidence,
                                   int64_t now_ms, struct arena *arena);

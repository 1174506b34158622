#include "warden/policy/decide.h"

#include "common/text.h"
#include "warden/policy/code/findings.h"
#include "warden/policy/explain/trace.h"
#include "warden/policy/files/file_rules.h"
#include "warden/policy/hint.h"
#include "warden/policy/run/run.h"
#include "warden/policy/set/pair.h"
#include "warden/policy/sources/origin.h"
#include "warden/policy/stateful/config.h"
#include "warden/policy/stateful/quotas.h"
#include "warden/policy/stateful/state_query.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/watch_mode.h"

#include <string.h>

/* What the rules of one tool had to say. They are sorted, so the first is the smallest id. */
struct rule_matches {
    struct state_query *query;
    const struct agent *agent;
    unsigned traits;
    const struct rule *deny, *ask, *allow;
    const struct rule *matched; /* the latest */
    const struct rule *failed;  /* the first that could not be evaluated */
    bool needs_findings, needs_changes;
    struct str deny_reason, ask_reason;
    struct code_hit deny_hit, ask_hit, allow_hit; /* the last kept an allow rule from matching */
    struct names alerts;
    struct approval_need *needs;
    size_t need_count;
};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_DENY] = "deny",
        [VERDICT_INVALID] = "invalid",
        [VERDICT_ASK] = "ask",
        [VERDICT_ALLOW] = "allow",
    };
    REQUIRE((size_t)verdict < ARRAY_LEN(names));
    return names[verdict];
}

/* Makes a sentence of the error's text, and gives it as the reason. The error is used up. */
static void refuse(struct arena *arena, struct decision *decision, enum verdict verdict,
                   struct error *why)
{
    decision->verdict = verdict;
    const struct str text = str_from(why->text);
    const bool is_ended = str_ends(text, STR(".")) || str_ends(text, STR("?"));
    char *sentence = ARENA_NEW(arena, char, text.len + sizeof ".", why);
    if (!sentence) {
        decision->reason = STR("The request needs too much memory to judge; send a smaller one.");
        return;
    }
    decision->reason = text_sentence(text, is_ended ? "" : ".", sentence);
}

static void refuse_unjudged(struct arena *arena, struct decision *decision, struct error *why)
{
    error_add_context(why, "the request could not be judged");
    refuse(arena, decision, VERDICT_DENY, why);
}

/* Not inlined, so that only a refusal has the hint's room zeroed. */
__attribute__((noinline)) static void refuse_tool(struct arena *arena, struct decision *decision,
                                                  const struct agent *agent, struct str name,
                                                  bool exists, struct error *why)
{
    error_set(why, ERR_INVALID, "this agent %s %s", exists ? "may not use the tool" : "has no tool",
              hint_unknown(name, "tool", agent->tools).text);
    refuse(arena, decision, exists ? VERDICT_DENY : VERDICT_INVALID, why);
}

__attribute__((noinline)) static void refuse_outside_session(struct arena *arena,
                                                             struct decision *decision,
                                                             const struct request *request,
                                                             struct error *why)
{
    error_set(why, ERR_INVALID, "this session was started without the tool %s",
              hint_unknown(request->tool_name, "tool", request->tools).text);
    refuse(arena, decision, VERDICT_DENY, why);
}

static void refuse_uncovered(struct decision *decision, const struct tool *tool,
                             const struct match *match, struct error *why)
{
    CLEANUP(buf_release) struct buf buf = buf_with_limit(64 * KIB);
    struct str commands;
    match_describe_uncovered(&buf, match);
    if (buf_finish(&buf, &commands, why) && commands.len > 0)
        error_set(why, ERR_INVALID, "no rule allows %.*s", STR_ARG(commands));
    else
        error_set(why, ERR_INVALID, "no rule allows %.*s with these parameters",
                  STR_ARG(tool->name));
    refuse(match->arena, decision, VERDICT_DENY, why);
}

/* A rule that matched and is no allow rule. */
static bool count_objection(struct match *match, const struct rule *rule, struct str reason,
                            struct rule_matches *matches, struct error *err)
{
    const struct code_hit *hit = &match->code->hit;
    if (rule->then == THEN_DENY && !matches->deny) {
        matches->deny = rule;
        matches->deny_reason = reason;
        matches->deny_hit = *hit;
    }
    if (rule->then != THEN_ASK)
        return true;
    struct approval_need *need = ARENA_PUSH(match->arena, matches->needs, matches->need_count, err);
    if (!need)
        return false;
    *need = rule->need;
    need->reason = reason;
    if (need->group.len == 0)
        need->group = matches->agent->team;
    if (rule->excludes_owner)
        need->barred = matches->agent->owners;
    matches->ask_hit = matches->ask_hit.verb ? matches->ask_hit : *hit;
    matches->ask_reason = matches->ask ? matches->ask_reason : reason;
    matches->ask = matches->ask ? matches->ask : rule;
    return code_condition_explain(match->arena, hit, &need->reason, err);
}

/* The rules of other tools that a rule's `files` brings in. */
static bool count_file_rules(struct match *match, const struct rule *rule,
                             struct rule_matches *matches, struct error *err)
{
    struct file_hits hits;
    if (!file_rules_judge(rule->files, match, matches->traits, matches->query->now_ms, &hits, err))
        return false;
    match->code->hit = (struct code_hit){0};
    for (const struct file_hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
        if (!count_objection(match, hit->rule, hit->reason, matches, err) ||
            (hit->rule->alert && !names_add(match->arena, &matches->alerts, hit->rule->id, err)))
            return false;
        if (hit->rule->then == THEN_ASK) /* its grants are for its own tool */
            matches->needs[matches->need_count - 1].grant = (struct grant_terms){0};
    }
    return true;
}

static bool name_uncovered(const struct match *match, size_t case_number, struct str *reason,
                           struct error *err)
{
    CLEANUP(buf_release) struct buf buf = buf_with_limit(64 * KIB);
    struct str part;
    match_describe_case(&buf, match, case_number);
    return buf_finish(&buf, &part, err) &&
           (part.len == 0 || arena_printf(match->arena, reason, err, "No rule allows %.*s. %.*s",
                                          STR_ARG(part), STR_ARG(*reason)));
}

static bool count_rule(struct match *match, const struct rule *rule, struct rule_matches *matches,
                       struct error *err)
{
    struct match_result result;
    if ((rule->files && !count_file_rules(match, rule, matches, err)) ||
        !state_query_match(matches->query, match, rule, &result, err))
        return false;
    const struct code_hit *hit = &match->code->hit;
    if (!result.matches && rule->then == THEN_ALLOW && !matches->allow_hit.verb)
        matches->allow_hit = *hit;
    if (result.matches)
        matches->matched = rule;
    matches->needs_findings |= result.matches && match->code->assumed;
    matches->needs_changes |= result.matches && rule->changes;
    if (!result.matches || match_is_assumed(match, rule))
        return true;
    if (rule->then == THEN_ALLOW && result.covers && !matches->allow)
        matches->allow = rule;
    struct str reason = rule->reason;
    if ((rule->only_uncovered && !name_uncovered(match, result.first, &reason, err)) ||
        (rule->then != THEN_ALLOW && !count_objection(match, rule, reason, matches, err)))
        return false;
    return !rule->alert || names_add(match->arena, &matches->alerts, rule->id, err);
}

/* False if the rule could not be evaluated. */
static bool consider(struct match *match, const struct rule *rule, struct rule_matches *matches,
                     struct error *err)
{
    const bool ok =
        rule_blockers(rule, match->scope->agent, matches->traits, matches->query->now_ms) != 0 ||
        count_rule(match, rule, matches, err);
    if (match->trace)
        trace_rule(match->trace, match, rule, matches->query, matches->matched == rule,
                   ok ? NULL : err);
    return ok;
}

/* With an error of its own, so that the first rule's stays in place. */
__attribute__((noinline)) static void
count_after_failure(struct match *match, const struct rule *rule, struct rule_matches *matches)
{
    struct error err;
    (void)consider(match, rule, matches, &err);
}

static void count_one(struct match *match, const struct rule *rule, struct rule_matches *matches,
                      struct error *err)
{
    if (matches->failed)
        count_after_failure(match, rule, matches);
    else if (!consider(match, rule, matches, err))
        matches->failed = rule;
}

/* If there is a `failed` rule in the end, `err` has the cause. */
static void count_all(struct match *match, const struct tool *tool, struct rule_matches *matches,
                      struct error *err)
{
    if (match->trace)
        trace_restart(match->trace);
    const struct str *subject =
        match->trace ? NULL : prefix_filter_subject(&tool->prefix_filter, match->parameters);
    size_t first_deferred = tool->rule_count;
    for (size_t i = 0; i < tool->rule_count; i++) {
        if (prefix_filter_passes_over(&tool->prefix_filter, i, subject))
            continue;
        if (!tool->rules[i].only_uncovered)
            count_one(match, &tool->rules[i], matches, err);
        else if (i < first_deferred)
            first_deferred = i;
    }
    for (size_t i = first_deferred; i < tool->rule_count; i++)
        if (tool->rules[i].only_uncovered)
            count_one(match, &tool->rules[i], matches, err);
    if (match->trace)
        trace_parts(match->trace, match);
}

static void decide_by(struct decision *decision, enum verdict verdict, const struct rule *rule,
                      struct str reason)
{
    decision->verdict = verdict;
    decision->rule = rule->id;
    decision->reason = reason;
}

/* What an uncontained job would do depends on what the agent left in its layers, so whoever
 * approves it has to see that. The same goes for the rows that a write would change. */
static bool needs_changes(const struct tool *tool, const struct rule_matches *matches)
{
    return tool->applies || matches->needs_changes ||
           (matches->ask && ((tool->has_layer && !tool->is_contained) || run_sql(tool->run)));
}

static void ask_for_changes(struct decision *decision, const struct tool *tool,
                            const struct match *match, struct error *err)
{
    decision->alerts = (struct str_list){0};
    decision->reason =
        run_sql(tool->run)
            ? STR("The verdict depends on the rows that would change, and it was not tried.")
            : STR("The verdict depends on the staged changes, which were not listed.");
    decision->retryable = true;
    if (!tool_changes_trial(match->arena, tool, match->parameters, match->scope,
                            &decision->changes_trial, err))
        refuse_unjudged(match->arena, decision, err);
}

static bool changes_rule_files(const struct tool *tool, const struct json *changes,
                               struct error *why)
{
    for (size_t i = 0; i < tool->rule_files.count; i++) {
        JSON_EACH (file, json_get(changes, "files")) {
            const struct str changed = json_get_string(file, "path");
            const struct str own = tool->rule_files.items[i];
            if (path_is_under(changed, own) || path_is_under(own, changed))
                return !fail(why, ERR_INVALID, "applying %.*s would change the rules; discard it",
                             STR_ARG(changed));
        }
    }
    return false;
}

/* False, with nothing decided, if the verdict depends on findings that the match lacks. */
static bool judge(struct decision *decision, const struct agent *agent, struct match *match,
                  struct state_query *query, struct error *err)
{
    struct rule_matches matches = {
        .query = query, .agent = agent, .traits = rule_traits(query->tool, &match->scope->caller)};
    state_query_start_over(query);
    count_all(match, query->tool, &matches, err);
    decision->alerts = names_list(matches.alerts);

    struct code_hit hit = {0};
    if (matches.deny) {
        decide_by(decision, VERDICT_DENY, matches.deny, matches.deny_reason);
        hit = matches.deny_hit;
    } else if (matches.failed) {
        decision->rule = matches.failed->id;
        error_add_context(err, "the rule \"%.*s\" could not be evaluated", STR_ARG(decision->rule));
        refuse(match->arena, decision, VERDICT_DENY, err);
    } else if (match->changes && changes_rule_files(query->tool, match->changes, err)) {
        refuse(match->arena, decision, VERDICT_DENY, err);
    } else if (!match_all_covered(match)) {
        refuse_uncovered(decision, query->tool, match, err);
        hit = matches.allow_hit;
    } else if (matches.needs_findings) {
        decision->alerts = (struct str_list){0};
        return false;
    } else if (!match->changes && needs_changes(query->tool, &matches)) {
        ask_for_changes(decision, query->tool, match, err);
        decision->depends_on_changes = matches.needs_changes;
    } else if (matches.ask) {
        decide_by(decision, VERDICT_ASK, matches.ask, matches.ask_reason);
        decision->needs = matches.needs;
        decision->need_count = matches.need_count;
        hit = matches.ask_hit;
    } else {
        REQUIRE(matches.allow); /* something covered the request, and it was no ask rule */
        decide_by(decision, VERDICT_ALLOW, matches.allow, matches.allow->reason);
    }
    if (!code_condition_explain(match->arena, &hit, &decision->reason, err))
        refuse_unjudged(match->arena, decision, err);
    return true;
}

static void judge_code(struct decision *decision, const struct agent *agent,
                       const struct match *first, struct str findings, struct state_query *query,
                       struct error *err)
{
    struct arena *arena = first->arena;
    struct match match;
    if (first->scope->caller.runs) {
        decision->reason = STR("The rules ask for a check of the code, which takes a job, and a "
                               "request with \"caller_runs\" starts none.");
    } else if (findings.len == 0) {
        decision->reason = STR("The rules now ask for a check of the code; send it again.");
        decision->retryable = true;
        if (!findings_action(arena, query->tool, first->parameters, first->scope,
                             &decision->code_check, err))
            refuse_unjudged(arena, decision, err);
    } else if (!match_begin(arena, first->scope, first->parameters, first->trace, &match, err)) {
        refuse_unjudged(arena, decision, err);
    } else if (!findings_read(arena, findings, &match.code->findings, err)) {
        refuse(arena, decision, err->kind == ERR_INVALID ? VERDICT_INVALID : VERDICT_DENY, err);
        decision->retryable = findings_are_missing(findings);
    } else {
        match.changes = first->changes;
        match.sources = first->sources;
        judge(decision, agent, &match, query, err);
    }
}

/* Takes back whatever was decided. */
static void withdraw_decision(struct arena *arena, struct decision *decision, struct error *why)
{
    *decision = (struct decision){.action = decision->action};
    refuse_unjudged(arena, decision, why);
}

static bool may_have_origins(const struct state_query *query, const struct evidence *evidence)
{
    const struct stateful_config *config = query->tool->stateful;
    return config->sources || query->wanted.owner.is_tied || evidence->task.len ||
           str_list_has(config->marks, STR(MARK_UNTRUSTED));
}

static void judge_whole(struct decision *decision, const struct agent *agent, struct match *match,
                        const struct evidence *evidence, struct state_query *query,
                        struct error *err)
{
    match->changes = tool_known_changes(query->tool, match->parameters) ?: evidence->changes;
    if (query->facts && query->facts->wants_sources) {
        if (!(match->sources = ARENA_NEW(match->arena, struct sources_search, 1, err))) {
            refuse_unjudged(match->arena, decision, err);
            return;
        }
        *match->sources =
            (struct sources_search){match->arena, query->tool->stateful->rules, match->scope,
                                    evidence->task, .history = query->facts->history};
    }
    if (!judge(decision, agent, match, query, err))
        judge_code(decision, agent, match, evidence->findings, query, err);
    if (match->trace)
        trace_sources(match->trace, match->sources);
    if (match->sources)
        sources_search_end(match->sources);
    if (!state_query_finish(query, match, decision, err) ||
        (decision->verdict == VERDICT_ASK && may_have_origins(query, evidence) &&
         !origin_choose_values(match->arena, match->scope, match->parameters, match->sources,
                               decision, err)))
        withdraw_decision(match->arena, decision, err);
}

static bool is_left_out(const struct agent *agent, const struct request *request,
                        const struct parameter *declared, struct str name)
{
    JSON_EACH (item, request->if_declared)
        if (str_equal(item->text, name))
            return !parameter_field(declared, name);
    return str_list_has(agent->ignored_parameters, name) && !parameter_field(declared, name);
}

/* The request's parameters, without those that the tool lacks of its `if_declared` and of the
 * agent's `ignored_parameters`. */
static const struct json *choose_parameters(struct arena *arena, const struct agent *agent,
                                            const struct request *request,
                                            const struct parameter *declared, struct error *err)
{
    if (!request->if_declared && agent->ignored_parameters.count == 0)
        return request->parameters;
    struct json *object = ARENA_NEW(arena, struct json, 1 + request->parameters->count, err);
    if (!object)
        return NULL;
    object->type = JSON_OBJECT;
    struct json **link = &object->first;
    JSON_EACH (member, request->parameters) {
        if (is_left_out(agent, request, declared, member->key))
            continue;
        struct json *copy = *link = &object[++object->count];
        *copy = *member;
        link = &copy->next;
    }
    *link = NULL;
    return object;
}

static bool read_parameters(struct value_reading *reading, const struct agent *agent,
                            const struct request *request, struct value *parameters,
                            struct error *err)
{
    const struct json *given =
        choose_parameters(reading->arena, agent, request, parameters->declared, err);
    return given &&
           (!request->parameters_were_text ||
            value_repaired(reading, parameters, "were JSON in a string", err)) &&
           value_read(reading, given, parameters, err);
}

/* `decision` is zeroed. All that decides shares one `err`, since the compiler zeroes each. */
static void decide(struct decision *decision, const struct agent *agent, const struct tool *tool,
                   const struct request *request, const struct evidence *evidence, int64_t now_ms,
                   struct arena *arena, struct error *err)
{
    if (request->caller.runs && !tool_for_caller(arena, tool, &tool, err)) {
        refuse(arena, decision, err->kind == ERR_INVALID ? VERDICT_INVALID : VERDICT_DENY, err);
        return;
    }
    decision->has_preview = tool->dry_run_count > 0;
    const struct scope scope = scope_of(agent->name, request);
    struct value_reading reading = {.arena = arena, .scope = &scope};
    struct value parameters = {.declared = &tool->parameters};
    const bool valid = read_parameters(&reading, agent, request, &parameters, err) &&
                       tool_action(arena, tool, &parameters, &scope, &decision->action, err);
    decision->repairs = (struct str_list){reading.repairs, reading.repair_count};

    struct match match;
    struct state_query query = {tool, evidence->facts, now_ms,
                                .wanted.owner = state_query_owner(agent, request)};
    if (!valid && err->kind == ERR_INVALID)
        refuse(arena, decision, VERDICT_INVALID, err);
    else if (!valid || !match_begin(arena, &scope, &parameters, evidence->trace, &match, err))
        refuse_unjudged(arena, decision, err);
    else
        judge_whole(decision, agent, &match, evidence, &query, err);
}

struct decision decide_for_tool(const struct agent *agent, const struct tool *tool,
                                const struct request *request, const struct evidence *evidence,
                                int64_t now_ms, struct arena *arena)
{
    struct decision decision = {0};
    struct error err = {0};
    decide(&decision, agent, tool, request, evidence, now_ms, arena, &err);
    return decision;
}

typedef struct decision decider(const struct rules *rules, const struct agent *agent,
                                const struct request *request, const struct evidence *evidence,
                                int64_t now_ms, struct arena *arena);

/* Not inlined, so that a single set pays nothing for the room of two decisions. */
__attribute__((noinline)) static struct decision
decide_by_pair(decider *by_one, const struct rules *pair, const struct agent *agent,
               const struct request *request, const struct evidence *evidence, int64_t now_ms,
               struct arena *arena)
{
    const struct rules *rules = pair_changed(pair);
    const struct agent *namesake = rules_agent(rules, agent->name);
    const struct decision old = by_one(pair, agent, request, evidence, now_ms, arena);
    const struct decision changed =
        namesake ? by_one(rules, namesake, request, evidence, now_ms, arena)
                 : (struct decision){.reason = STR("The agent is no longer in the rules."),
                                     .action = old.action,
                                     .rule_set = rules_digest(rules)};
    return pair_stricter(&old, &changed, arena);
}

static struct decision dry_run_by_one(const struct rules *rules, const struct agent *agent,
                                      const struct request *request,
                                      const struct evidence *evidence, int64_t now_ms,
                                      struct arena *arena)
{
    const struct tool *tool = rules_tool(rules, request->tool_name);
    return tool ? decide_for_tool(agent, tool, request, evidence, now_ms, arena)
                : (struct decision){.reason = STR("The tool is no longer in the rules.")};
}

struct decision decide_dry_run(const struct rules *rules, const struct agent *agent,
                               const struct request *request, const struct evidence *evidence,
                               int64_t now_ms, struct arena *arena)
{
    return pair_changed(rules)
               ? decide_by_pair(dry_run_by_one, rules, agent, request, evidence, now_ms, arena)
               : dry_run_by_one(rules, agent, request, evidence, now_ms, arena);
}

static struct decision request_by_one(const struct rules *rules, const struct agent *agent,
                                      const struct request *request,
                                      const struct evidence *evidence, int64_t now_ms,
                                      struct arena *arena)
{
    struct decision decision = {0};
    struct error err = {0};
    if (evidence->trace)
        trace_restart(evidence->trace);
    const struct tool *tool = rules_tool(rules, request->tool_name);
    if (!tool || !agent_has_tool(agent, tool)) {
        refuse_tool(arena, &decision, agent, request->tool_name, tool != NULL, &err);
    } else if (request->tools.count > 0 && !str_list_has(request->tools, tool->name)) {
        refuse_outside_session(arena, &decision, request, &err);
    } else {
        decide(&decision, agent, tool, request, evidence, now_ms, arena, &err);
        if (tool->watching)
            watch_judge(agent, tool, request, evidence, now_ms, arena, &decision);
    }
    if (!quotas_apply(arena, agent, request, evidence->facts, &decision, &err))
        withdraw_decision(arena, &decision, &err);
    decision.rule_set = rules_digest(rules);
    return decision;
}

struct decision policy_decide_with(const struct rules *rules, const struct agent *agent,
                                   const struct request *request, const struct evidence *evidence,
                                   int64_t now_ms, struct arena *arena)
{
    return pair_changed(rules)
               ? decide_by_pair(request_by_one, rules, agent, request, evidence, now_ms, arena)
               : request_by_one(rules, agent, request, evidence, now_ms, arena);
}

struct decision policy_decide(const struct rules *rules, const struct agent *agent,
                              const struct request *request, int64_t now_ms, struct arena *arena)
{
    return policy_decide_with(rules, agent, request, &(struct evidence){0}, now_ms, arena);
}

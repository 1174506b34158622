/* warden check - verdicts by a rule file, with no server. */
#include "common/clock.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/local/offline_check.h"
#include "warden/cli/print.h"
#include "warden/cli/request_file.h"
#include "warden/cli/verdict_text.h"
#include "warden/policy/explain/explain.h"
#include "warden/policy/sources/session_terms.h"
#include "warden/policy/watch_mode.h"

static const char usage[] =
    "usage: warden check --rules PATH --agent NAME [--task TEXT] [--tools A,B] [--now TIME] "
    "[--approve] [--in-cell] [--explain] [--json] [FILE]\n"
    "\n"
    "Prints the verdict on each request. Nothing runs, and no server is needed.\n"
    "It prints `depends` where only a session's staged changes could settle the verdict.\n"
    "It starts a sandbox only to parse code, where a rule names `imports` or `calls`.\n"
    "FILE holds JSON Lines, one request or an array; without it, standard input is read.\n"
    "Limits and marks are kept from one request to the next: what is allowed is taken to succeed.\n"
    "A request's member \"output\" says what its tool gave, for rules with `from`.\n"
    "\n"
    "  --rules PATH  the rule file or folder\n"
    "  --agent NAME  the agent that asks\n"
    "  --task TEXT   what the user asked for\n"
    "  --tools A,B   the only tools that the session may use\n"
    "  --now TIME    decide as of this time, like 2026-12-22T10:00:00Z\n"
    "  --approve     take what is asked to be approved at once, and not to go on waiting\n"
    "  --in-cell     take the agent to be in a cell\n"
    "  --explain     show how it was parsed, which rules matched, and why near ones did not\n"
    "  --json        print a line of JSON for each: verdict, rule and reason\n"
    "\n"
    "Exits with 0 if all are allowed, 1 if not, and 2 for bad rules or usage.\n"
    "\n"
    "Example: warden check --rules rules.yaml --agent assistant --explain request.json";

#define VERDICT_BYTES (16 * MIB)

struct check {
    struct offline offline;
    const struct agent *agent;
    bool has_now, as_json, approves, in_cell, explains;
    int64_t now_ms;
    struct session_terms session;
};

static bool print_as_json(const struct decision *decision, const struct trace *trace,
                          struct error *err)
{
    CLEANUP(doc_release) struct doc doc = doc_new_object(VERDICT_BYTES);
    doc_text(doc, "verdict", verdict_text_word(decision));
    if (decision->rule.len > 0)
        doc_string(doc, "rule", decision->rule);
    else
        doc_null(doc, "rule");
    doc_string(doc, "reason", decision->reason);
    if (decision->watch.rules.count > 0) {
        const struct doc watch = doc_object(doc, "watch");
        doc_strings(watch, "rules", decision->watch.rules);
        if (decision->watch.is_known) {
            doc_text(watch, "verdict", verdict_name(decision->watch.verdict));
            doc_optional(watch, "rule", decision->watch.rule);
        }
    }
    if (trace)
        explain_put(doc, decision, trace);
    return print_json(doc, err);
}

static bool decide(struct check *check, const struct request *request, struct trace *trace,
                   struct arena *arena, struct decision *out, struct error *err)
{
    const struct offline_question question = {
        .agent = check->agent,
        .request = request,
        .now_ms = check->has_now ? check->now_ms : clock_now(),
        .if_allowed = RUN_SUCCEEDED,
        .if_asked = check->approves ? RUN_SUCCEEDED : RUN_WAITS,
        .trace = trace,
        .task = check->session.task,
    };
    return offline_decide(&check->offline, &question, arena, out, err);
}

static bool answer(struct check *check, struct request_file *file, enum verdict *verdict,
                   struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    CLEANUP(arena_release) struct arena notes = arena_with_limit(REQUEST_ARENA_BYTES);
    struct trace *trace = check->explains ? &(struct trace){&notes, .is_detailed = true} : NULL;
    struct request request;
    struct decision decision;
    const bool parsed = request_file_parse(file, &arena, &request, err);
    request.caller.in_cell = check->in_cell;
    request.tools = check->session.tools;
    if (!parsed && err->kind == ERR_INVALID)
        decision = (struct decision){.verdict = VERDICT_INVALID, .reason = str_from(err->text)};
    else if (!parsed || !decide(check, &request, trace, &arena, &decision, err))
        return false;
    *verdict = decision.verdict;

    CLEANUP(buf_release) struct buf out = buf_with_limit(VERDICT_BYTES);
    if (!check->as_json)
        verdict_text_add(&out, request.tool_name, &decision, trace);
    return (check->as_json ? print_as_json(&decision, trace, err) : print_text(&out, err)) &&
           (fflush(stdout) == 0 || fail_errno(err, "cannot write the verdict"));
}

static bool answer_all(struct check *check, const char *path, bool *all_allowed, struct error *err)
{
    CLEANUP(request_file_close) struct request_file file = {0};
    if (!request_file_open(path, &file, err))
        return false;
    *all_allowed = true;
    while (request_file_next(&file)) {
        enum verdict verdict = VERDICT_DENY;
        if (!answer(check, &file, &verdict, err))
            return false;
        *all_allowed = *all_allowed && verdict == VERDICT_ALLOW;
    }
    return request_file_finish(&file, err);
}

static bool read_now(struct check *check, const char *now, struct error *err)
{
    check->has_now = now != NULL;
    return !now || clock_parse(str_from(now), &check->now_ms, err) || fail_context(err, "--now");
}

int cmd_check(int argc, char **argv)
{
    struct check check = {0};
    const char *path = NULL, *agent = NULL, *now = NULL, *task = NULL, *tools = NULL;
    const struct option_spec specs[] = {
        {"rules", .value = &path, .required = true},
        {"agent", .value = &agent, .required = true},
        {"task", .value = &task},
        {"tools", .value = &tools},
        {"now", .value = &now},
        {"approve", .given = &check.approves},
        {"in-cell", .given = &check.in_cell},
        {"explain", .given = &check.explains},
        {"json", .given = &check.as_json},
        {0},
    };
    char **operands = options_parse(&(struct options){usage, specs, 0, 1}, argc, argv);

    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    if (!read_now(&check, now, &err) || !rules_load(path, &rules, &err))
        return options_fail(EXIT_USAGE, &err);
    check.offline.rules = rules;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    bool all_allowed = false;
    const bool answered = args_find_agent(rules, path, agent, &check.agent, &err) &&
                          session_terms_read(&arena, check.agent, str_from(task), str_from(tools),
                                             &check.session, &err) &&
                          answer_all(&check, operands[0], &all_allowed, &err);
    offline_release(&check.offline);
    if (!answered)
        return options_fail(EXIT_USAGE, &err);
    return all_allowed ? EXIT_DONE : EXIT_NOT_DONE;
}

/* warden exec - decide requests and run them in the sandbox, with no server. */
#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/local/changes.h"
#include "warden/cli/local/preview.h"
#include "warden/cli/local/terminal.h"
#include "warden/cli/request_file.h"
#include "warden/model/change_set.h"
#include "warden/policy/sources/local_history.h"
#include "warden/policy/sources/origin.h"
#include "warden/policy/sources/session_terms.h"
#include "warden/policy/stateful/local_state.h"
#include "warden/policy/stateful/state_query.h"

#include <pwd.h>
#include <unistd.h>

static const char usage[] =
    "usage: warden exec --rules PATH --agent NAME [--task TEXT] [--tools A,B] [--config FILE] "
    "[FILE]\n"
    "\n"
    "Decides each request in FILE or on standard input (one JSON object a line), runs it in the\n"
    "sandbox and prints one result line. It asks for approval on the terminal, if there is one.\n"
    "It needs no server and keeps no record. Exits with 0 if every request went through.\n"
    "\n"
    "  --task TEXT  what the user asked for, for rules with `from`\n"
    "  --tools A,B  the only tools that the session may use\n"
    "\n"
    "Example: warden exec --rules rules.yaml --agent assistant request.json\n";

struct exec {
    const struct rules *rules;
    const struct agent *agent;
    struct local_state *state;
    struct session_terms session;
    struct child_executor executor;
    struct str user; /* who answers on the terminal */
    int64_t count;
};

static void set_status(struct result *result, enum status status, const char *reason)
{
    result->status = status;
    result->reason = str_from(reason);
}

static bool find_origin(const struct exec *exec, const struct request *request,
                        const struct decision *decision, struct arena *arena,
                        const struct json **out, struct error *err)
{
    const struct state_owner owner = state_query_owner(exec->agent, request);
    struct history history;
    struct str text;
    return local_history_find(local_state_history(exec->state), &owner, clock_now(), arena,
                              &history, err) &&
           origin_write(arena, exec->rules, &owner, exec->session.task, history, decision, &text,
                        err) &&
           origin_parse(arena, text, out, err);
}

static bool keep_output(struct exec *exec, const struct request *request,
                        const struct decision *decision, const struct result *result,
                        struct error *err)
{
    if (!status_went_ahead(result->status))
        return true;
    const struct state_owner owner = state_query_owner(exec->agent, request);
    struct earlier earlier = history_entry(request, decision, clock_now());
    earlier.id = earlier.request_id = result->request_id;
    earlier.succeeded = result->status == STATUS_SUCCEEDED;
    earlier.is_untrusted = str_list_has(result->marks, STR(MARK_UNTRUSTED));
    CLEANUP(buf_release) struct buf output = buf_with_limit(RESULT_MAX_BYTES);
    if (result->output)
        json_put_value(&output, NULL, result->output);
    return buf_finish(&output, &earlier.output, err) &&
           local_history_add(local_state_history(exec->state), exec->rules, &owner, &earlier, err);
}

/* True for a yes; else the result says why not. */
static bool get_approval(struct exec *exec, const struct request *request,
                         const struct decision *decision, const struct json *changes,
                         struct arena *arena, struct result *result)
{
    struct local_preview preview = {0};
    if (terminal_is_enough(decision) && terminal_is_there())
        preview = local_preview(&exec->executor, exec->rules, exec->state, decision, arena);
    const struct json *origin = NULL;
    struct error why;
    if (!find_origin(exec, request, decision, arena, &origin, &why))
        log_warning("cannot tell where the request's values come from: %s", why.text);
    enum terminal_answer answer = TERMINAL_ABSENT;
    do
        answer = terminal_ask(request, decision, preview.shown, changes, origin, arena);
    while (answer == TERMINAL_YES && !local_preview_holds(&exec->executor, &preview, arena));
    if (answer == TERMINAL_YES || answer == TERMINAL_NO)
        result->decided_by = (struct str_list){&exec->user, 1};
    set_status(result, answer == TERMINAL_TOO_LATE ? STATUS_EXPIRED : STATUS_REJECTED,
               terminal_reason(answer));
    result->retryable = answer == TERMINAL_TOO_LATE;
    return answer == TERMINAL_YES;
}

/* False if the job was stale, so that nothing has happened. */
static bool carry_out(struct exec *exec, const struct action *action, struct arena *arena,
                      struct result *result, struct error *err)
{
    const struct json *report = NULL;
    if (!action->runs) {
        result->status = STATUS_ALLOWED;
        result->parameters = action->parameters;
    } else if (!child_executor_start(&exec->executor, arena, err)) {
        set_status(result, STATUS_FAILED, err->text);
    } else if (!child_executor_run(&exec->executor, result->request_id, action->json, arena,
                                   &report, err) ||
               !result_from_report(report, result, err)) {
        set_status(result, STATUS_UNKNOWN, err->text);
        result->retryable = action->idempotent;
    } else if (result_breaks_pin(result)) {
        log_warning("alert: %.*s", STR_ARG(result->reason));
    }
    return !json_get_bool(report, "stale");
}

static struct decision decide(struct exec *exec, const struct request *request,
                              struct evidence evidence, struct arena *arena)
{
    return local_state_decide(exec->state, exec->rules, exec->agent, request, evidence, clock_now(),
                              arena);
}

static void log_alerts(struct str request_id, struct str_list rules, struct str_list earlier)
{
    for (size_t i = 0; i < rules.count; i++)
        if (!str_list_has(earlier, rules.items[i]))
            log_warning("alert: request %.*s matches the rule %.*s", STR_ARG(request_id),
                        STR_ARG(rules.items[i]));
}

/* One request on its way. */
struct attempt {
    const struct request *request;
    struct evidence evidence;
    struct decision decision; /* the latest */
    struct str_list alerted;
    bool was_shown; /* to the person, in an earlier attempt */
};

static void decide_again(struct exec *exec, struct attempt *attempt, struct str request_id,
                         struct arena *arena)
{
    attempt->decision = decide(exec, attempt->request, attempt->evidence, arena);
    log_alerts(request_id, attempt->decision.alerts, attempt->alerted);
    if (attempt->decision.alerts.count)
        attempt->alerted = attempt->decision.alerts;
}

/* Takes it from its trials to its result, which may point into `err`. False if the job was stale.
 */
static bool try_once(struct exec *exec, struct attempt *attempt, struct arena *arena,
                     struct result *result, struct error *err)
{
    const struct decision *decision = &attempt->decision;
    struct local_changes changes = {0};
    attempt->evidence.changes = NULL;
    decide_again(exec, attempt, result->request_id, arena);
    if (decision->code_check) {
        attempt->evidence.findings =
            child_executor_inspect(&exec->executor, decision->code_check, arena);
        decide_again(exec, attempt, result->request_id, arena);
    }
    if (decision->changes_trial) {
        if (!local_changes_list(&exec->executor, decision, attempt->was_shown, arena, &changes,
                                result, err))
            return true;
        attempt->evidence.changes = changes.shown;
        decide_again(exec, attempt, result->request_id, arena);
    }
    result->rule = decision->rule;

    bool approved = false;
    if (decision->verdict == VERDICT_ASK) {
        if (!get_approval(exec, attempt->request, decision, changes.shown, arena, result))
            return true;
        attempt->was_shown = true;
        /* Time has passed, and a rule with `hours` may say no by now. */
        decide_again(exec, attempt, result->request_id, arena);
        approved = decision->verdict == VERDICT_ASK;
        result->rule = decision->rule;
    }
    result->reason = approved ? str_from(terminal_reason(TERMINAL_YES)) : decision->reason;
    if (!approved && decision->verdict != VERDICT_ALLOW) {
        result->status = decision->verdict == VERDICT_INVALID ? STATUS_INVALID : STATUS_DENIED;
        return true;
    }
    exec->executor.changes = changes.binding;
    const bool held = carry_out(exec, &decision->action, arena, result, err);
    exec->executor.changes = STR("");
    return held;
}

/* Gives the decision that counted. */
static struct decision handle(struct exec *exec, const struct request *request, struct arena *arena,
                              struct result *result, struct error *err)
{
    const struct str request_id = result->request_id;
    struct attempt attempt = {.request = request, .evidence.task = exec->session.task};
    for (int count = 1; !try_once(exec, &attempt, arena, result, err); count++) {
        const bool gives_up = !result->decided_by.count && count >= CHANGE_SET_MAX_ATTEMPTS;
        *result = gives_up ? change_set_unsettled() : (struct result){0};
        result->request_id = request_id;
        if (gives_up)
            break;
    }
    return attempt.decision;
}

/* The result gets its marks here and, for a mailbox tool, all the rest. */
static bool remember(struct exec *exec, const struct decision *decision, struct arena *arena,
                     struct result *result, struct error *err)
{
    const bool went_ahead = status_went_ahead(result->status);
    const bool went_well = result->status == STATUS_SUCCEEDED || result->status == STATUS_ALLOWED;
    const enum run_outcome outcome = went_well    ? RUN_SUCCEEDED
                                     : went_ahead ? RUN_FAILED
                                                  : RUN_NOT_DONE;
    struct mailbox_receipt receipt;
    if (!local_state_record(exec->state, decision, outcome, clock_now(), arena, &receipt, err))
        return false;
    if (decision->effects.trips_breaker)
        log_warning("alert: the breaker has frozen the agent %.*s", STR_ARG(exec->agent->name));
    if (went_ahead && decision->effects.mailbox.kind)
        result_from_receipt(&receipt, result);
    result->marks = receipt.marks;
    return true;
}

/* Prints the result of the file's current request. */
static bool answer(struct exec *exec, struct request_file *file, enum status *status,
                   struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(3 * REQUEST_ARENA_BYTES);
    struct request request = {0};
    struct error why = {0};
    const bool parsed = request_file_parse(file, &arena, &request, &why);
    request.tools = exec->session.tools;
    const struct derived_id id =
        result_derive_id(STR("exec"), getpid(), exec->count++, clock_now(), STR(""));
    struct result result = {.request_id =
                                request.request_id.len ? request.request_id : str_from(id.text)};
    struct decision decision = {0};
    if (parsed)
        decision = handle(exec, &request, &arena, &result, &why);
    else
        set_status(&result, STATUS_INVALID, why.text);
    if (!remember(exec, &decision, &arena, &result, err))
        return false;
    *status = result.status;

    CLEANUP(buf_release) struct buf out = buf_with_limit(RESULT_MAX_BYTES + 1);
    struct str text;
    result_put(&out, &result);
    buf_add_byte(&out, '\n');
    return buf_finish(&out, &text, err) && io_write_all(STDOUT_FILENO, text, err) &&
           keep_output(exec, &request, &decision, &result, err);
}

static int answer_all(struct exec *exec, const char *path)
{
    CLEANUP(request_file_close) struct request_file file = {0};
    struct error err = {0};
    if (!request_file_open(path, &file, &err))
        return options_fail(EXIT_USAGE, &err);
    int code = EXIT_DONE;
    while (request_file_next(&file)) {
        enum status status = STATUS_DENIED;
        if (!answer(exec, &file, &status, &err))
            return options_fail(EXIT_NOT_DONE, &err);
        if (status != STATUS_SUCCEEDED && status != STATUS_ALLOWED)
            code = EXIT_NOT_DONE;
    }
    return request_file_finish(&file, &err) ? code : options_fail(EXIT_USAGE, &err);
}

int cmd_exec(int argc, char **argv)
{
    const char *rules_path = NULL, *agent_name = NULL, *task = NULL, *tools = NULL;
    const struct option_spec own[] = {
        {"rules", .value = &rules_path, .required = true},
        {"agent", .value = &agent_name, .required = true},
        {"task", .value = &task},
        {"tools", .value = &tools},
        {0},
    };
    const struct args args = args_parse(usage, own, 0, 1, argc, argv);

    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(local_state_freep) struct local_state *state = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    const struct agent *agent = NULL;
    struct session_terms session;
    if (!rules_load(rules_path, &rules, &err) ||
        !args_find_agent(rules, rules_path, agent_name, &agent, &err) ||
        !session_terms_read(&arena, agent, str_from(task), str_from(tools), &session, &err) ||
        !local_state_new(&state, &err))
        return options_fail(EXIT_USAGE, &err);
    const struct passwd *account = getpwuid(getuid());
    struct exec exec = {
        .rules = rules,
        .agent = agent,
        .state = state,
        .session = session,
        .executor = {.config_path = args.config_path, .secrets = rules_secrets(rules)},
        .user = account ? str_from(account->pw_name) : STR("terminal")};
    const int code = answer_all(&exec, args.operands[0]);
    child_executor_stop(&exec.executor);
    return code;
}

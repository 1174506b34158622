#include "warden/cli/cell/review.h"

#include "common/log.h"
#include "common/options.h"
#include "common/path_walk.h"
#include "warden/cli/api_client.h"
#include "warden/cli/local/terminal.h"
#include "warden/model/change_set.h"
#include "warden/policy/rules.h"
#include "warden/policy/stateful/local_state.h"
#include "warden/policy/syntax/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { FIRST_POLL_MS = 20, LONGEST_POLL_MS = 1000 };

struct review {
    struct staged *staged;
    const struct decider *decider;
    const struct json *report; /* that lists the changes */
    const struct json *omit;   /* what approvers have left out, or NULL */
};

/* Fails if applying the changes would change this file, folder or link. */
static bool check_untouched(void *context, const char *host_path, struct error *err)
{
    const struct review *review = context;
    const struct str folder = review->staged->record->folder;
    if (!path_is_under(str_from(host_path), folder))
        return true;
    struct str own;
    if (!arena_printf(review->staged->arena, &own, err, "/work%s", host_path + folder.len))
        return false;
    JSON_EACH (file, json_get(change_set_of(review->report), "files")) {
        const struct str changed = json_get_string(file, "path");
        if (path_is_under(changed, own) || path_is_under(own, changed))
            return fail(err, ERR_INVALID,
                        "applying %.*s would change warden's rules or settings; discard it",
                        STR_ARG(changed));
    }
    return true;
}

static bool check_file(struct review *review, const char *path, bool with_folder, struct error *err)
{
    char real[PATH_MAX];
    if (!path)
        return true;
    if (!path_walk(path, (struct path_walk_steps){.follow = check_untouched, .context = review},
                   real, err))
        return err->kind == ERR_INTERNAL; /* no such file */
    if (with_folder)
        *strrchr(real, '/') = '\0';
    return check_untouched(review, real, err);
}

/* A warden on this machine may have its rules in the staged folder too. */
static bool check_own_files(struct review *review, struct error *err)
{
    const struct decider *decider = review->decider;
    const char *path = config_text(decider->config, "rules");
    CLEANUP(rules_freep) struct rules *of_warden = NULL;
    if (!check_file(review, decider->config_path ?: secure_getenv("WARDEN_CONFIG"), false, err) ||
        (!decider->rules && path && !rules_load(path, &of_warden, err)))
        return false;
    const struct rules *rules = decider->rules ?: of_warden;
    for (size_t i = 0; rules && i < rules_sources(rules)->count; i++) {
        const struct source *source = &rules_sources(rules)->items[i];
        if (!source->built_in && !check_file(review, source->name.ptr, source->in_folder, err))
            return false;
    }
    return true;
}

static bool put_request(const struct review *review, struct buf *out, const char *key,
                        struct error *err)
{
    const struct record *record = review->staged->record;
    struct str what;
    if (!arena_printf(review->staged->arena, &what, err, "What %s has changed in %s.",
                      record->program.ptr, record->folder.ptr))
        return false;
    json_open(out, key, '{');
    json_put_string(out, "tool_name", json_get_string(json_get(record->terms, "staging"), "tool"));
    json_put_raw(out, "parameters", STR("{}"));
    json_put_bool(out, "caller_runs", true);
    json_put_string(out, "request_id", record->request_id);
    json_put_string(out, "session_id", record->session);
    json_put_string(out, "justification", what);
    json_close(out, '}');
    return true;
}

static bool name_request(const struct review *review, struct error *err)
{
    struct record *record = review->staged->record;
    record->findings = json_get_string(review->report, "findings");
    return arena_printf(review->staged->arena, &record->request_id, err, "changes-%.24s",
                        digest_random().hex);
}

static struct decision judge(const struct review *review, struct local_state *state,
                             const struct request *request, const struct json *changes)
{
    const struct rules *rules = review->decider->rules;
    return local_state_decide(
        state, rules, rules_agent(rules, review->decider->agent), request,
        (struct evidence){.changes = changes, .task = review->decider->terms.task}, clock_now(),
        review->staged->arena);
}

static bool decide_here(const struct review *review, struct error *err)
{
    struct arena *arena = review->staged->arena;
    CLEANUP(buf_release) struct buf body = buf_with_limit(REQUEST_MAX_BYTES);
    CLEANUP(local_state_freep) struct local_state *state = NULL;
    struct request request = {0};
    const struct json *changes = change_set_of(review->report);
    struct json task = {JSON_STRING, .text = review->decider->terms.task, .key = STR_INIT("task")};
    const struct json *told = &(struct json){JSON_OBJECT, .first = task.text.len ? &task : NULL};
    struct str text;
    if (!name_request(review, err) || !put_request(review, &body, NULL, err) ||
        !buf_finish(&body, &text, err) || !request_parse(arena, text, &request, err) ||
        !local_state_new(&state, err))
        return false;
    request.session_is_tied = request.caller.in_cell = true;
    struct decision decision = judge(review, state, &request, changes);
    for (size_t i = 0; i < decision.alerts.count; i++)
        log_warning("alert: the changes match the rule %.*s", STR_ARG(decision.alerts.items[i]));
    if (decision.verdict == VERDICT_ASK) {
        const enum terminal_answer answer =
            terminal_ask(&request, &decision, NULL, changes, told, arena);
        if (answer != TERMINAL_YES)
            return fail(err, ERR_INVALID, "%s", terminal_reason(answer));
        decision = judge(review, state, &request, changes); /* `hours` may say no by now */
    }
    return decision.verdict == VERDICT_ASK || decision.verdict == VERDICT_ALLOW ||
           fail(err, ERR_INVALID, "The rules deny it%s%.*s. %.*s", decision.rule.len ? ", by " : "",
                STR_ARG(decision.rule), STR_ARG(decision.reason));
}

/* Sending one again only gives its state. It is on the record first, so that a crash cannot lead to
 * a second prompt. */
static bool submit(const struct review *review, const struct json **state, struct error *err)
{
    struct record *record = review->staged->record;
    const bool is_sent = str_equal(record->findings, json_get_string(review->report, "findings"));
    CLEANUP(buf_release) struct buf body = buf_with_limit(2 * RESULT_MAX_BYTES);
    json_open(&body, NULL, '{');
    json_put_value(&body, "report", review->report);
    if ((!is_sent && !(name_request(review, err) && record_save(record, err))) ||
        !put_request(review, &body, "request", err))
        return false;
    json_close(&body, '}');
    return decider_call(review->staged->arena, review->decider, "/requests", &body, state, err);
}

static bool is_in(const struct json *state, const char *statuses)
{
    return str_is_among(json_get_string(state, "status"), statuses);
}

/* A warden that is away for a while is waited for too. */
static bool wait_while(const struct review *review, const char *statuses, const struct json **state,
                       struct error *err)
{
    struct arena *arena = review->staged->arena;
    struct str query;
    if (!arena_printf(arena, &query, err, "/requests?request_id=%s",
                      review->staged->record->request_id.ptr))
        return false;
    bool waits = is_in(*state, statuses), was_away = false;
    for (int64_t pause = FIRST_POLL_MS; waits; pause = MIN(2 * pause, LONGEST_POLL_MS)) {
        CLEANUP(arena_release) struct arena scratch = arena_with_limit(API_CLIENT_ARENA_BYTES);
        const struct json *now = NULL;
        clock_sleep(pause);
        const bool is_away = !decider_call(&scratch, review->decider, query.ptr, NULL, &now, err);
        if (is_away && err->kind != ERR_RETRY)
            return false;
        if (is_away && !was_away)
            log_warning("%s; still waiting", err->text);
        was_away = is_away;
        waits = is_away || is_in(now, statuses);
    }
    return decider_call(arena, review->decider, query.ptr, NULL, state, err);
}

/* With the person's own account, if they have given its token and the rules let it decide. */
static bool vote(const struct review *review, struct str id, struct error *err)
{
    struct arena *arena = review->staged->arena;
    const struct config *config = review->decider->config;
    const struct json *request = NULL, *reply = NULL;
    if (!config_text(config, "token") || !terminal_is_there())
        return true;
    if (!api_client_on_request(config, arena, id, "", (struct str){0}, &request, err))
        return false;
    if (!json_get_bool(request, "may_approve"))
        return true;
    const enum terminal_answer answer = terminal_ask_stored(request, arena);
    if (answer != TERMINAL_YES && answer != TERMINAL_NO)
        return true;
    CLEANUP(buf_release) struct buf body = buf_with_limit(KIB);
    struct str text;
    json_open(&body, NULL, '{');
    json_put_optional(&body, "changes", json_get_string(json_get(request, "changes"), "digest"));
    json_close(&body, '}');
    return buf_finish(&body, &text, err) &&
           api_client_on_request(config, arena, id, answer == TERMINAL_YES ? "/approve" : "/deny",
                                 text, &reply, err);
}

static bool decide_on_server(struct review *review, struct error *err)
{
    struct record *record = review->staged->record;
    const struct json *state = NULL;
    const bool is_repeat = record->request_id.len;
    if (!submit(review, &state, err))
        return false;
    if (is_repeat && !is_in(state, "checking pending allowed")) { /* it ended while we were away */
        record->findings = STR("");
        if (!submit(review, &state, err))
            return false;
    }
    if (!wait_while(review, "checking", &state, err))
        return false;
    struct error why = {0};
    if (is_in(state, "pending") && !vote(review, json_get_string(state, "id"), &why))
        log_warning("not decided here: %s", why.text);
    if (!wait_while(review, "", &state, err))
        return false;
    if (is_in(state, "pending"))
        log_info("the changes wait for approval at %s/requests/%.*s; after Ctrl-C, `warden changes "
                 "apply` goes on waiting",
                 review->decider->url, STR_ARG(json_get_string(state, "id")));
    if (!wait_while(review, "checking pending", &state, err))
        return false;
    review->omit = json_get(state, "omit");
    if (is_in(state, "allowed"))
        return true;
    record->request_id = record->findings = STR("");
    return record_save(record, err) &&
           fail(err, ERR_INVALID, "The request is %.*s. %.*s",
                STR_ARG(json_get_string(state, "status")),
                STR_ARG(json_get_string(json_get(state, "result"), "reason")));
}

/* A yes is used once. */
static bool apply(const struct review *review, struct error *err)
{
    struct record *record = review->staged->record;
    const struct str findings = TAKE_LEAVING(record->findings, STR(""));
    const struct json *report = NULL;
    const struct str earlier = record->applied;
    record->applied = TAKE_LEAVING(record->request_id, STR(""));
    if (!record_save(record, err) ||
        !staged_apply(review->staged, record->applied, findings, review->omit, &report, err))
        return false;
    if (!str_is(json_get_string(report, "status"), "succeeded"))
        record->applied = earlier;
    return record_save(record, err) && staged_print(report, err);
}

static bool carry_out(struct review *review, struct error *err)
{
    static const char applies[] = "{\"run\":{\"kind\":\"changes\",\"action\":\"apply\"}}";
    struct arena *arena = review->staged->arena;
    const struct json *action = NULL;
    struct result result = {0};
    bool ends = false;
    if (!json_parse(arena, str_from(applies), JSON_MESSAGE_DEPTH, &action, err) ||
        !staged_list(review->staged, &review->report, err) ||
        !change_set_settle(arena, action, review->report, &result, &ends, err))
        return false;
    if (ends && result.status != STATUS_SUCCEEDED)
        return fail(err, ERR_INVALID, "%.*s", STR_ARG(result.reason));
    if (ends)
        log_info("there are no changes to apply");
    return ends ||
           (check_own_files(review, err) &&
            (review->decider->rules ? decide_here(review, err) : decide_on_server(review, err)) &&
            apply(review, err));
}

void review_say_kept(const struct record *record)
{
    fprintf(stderr,
            "The changes are kept as %1$s:\n"
            "  warden changes show %1$.13s\n"
            "  warden changes apply %1$.13s\n"
            "  warden changes discard %1$.13s [PATH...]\n"
            "  warden agent run %2$s --resume %1$.13s -- COMMAND\n",
            record->session.ptr, record->agent.ptr);
}

int review_changes(struct staged *staged, const struct decider *decider)
{
    struct error err = {0};
    if (!carry_out(&(struct review){.staged = staged, .decider = decider}, &err)) {
        log_error("not applied: %s", err.text);
        review_say_kept(staged->record);
        return EXIT_NOT_DONE;
    }
    if (!staged_expire(staged, RECORD_DONE_MS, &err))
        log_warning("%s", err.text);
    if (!staged->record->expires_at)
        review_say_kept(staged->record);
    return EXIT_DONE;
}

void review_withdraw(struct arena *arena, struct record *record, const struct decider *decider)
{
    CLEANUP(buf_release) struct buf body = buf_with_limit(KIB);
    const struct json *state = NULL;
    struct error err = {0};
    json_open(&body, NULL, '{');
    json_open(&body, "request", '{');
    json_put_string(&body, "request_id", record->request_id);
    json_put_bool(&body, "cancel", true);
    json_close(&body, '}');
    json_close(&body, '}');
    if (record->request_id.len && decider->token.len &&
        !decider_call(arena, decider, "/requests", &body, &state, &err))
        log_warning("the run's request is not withdrawn, but will apply nothing: %s", err.text);
    record->request_id = record->findings = STR("");
}

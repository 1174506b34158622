/* warden changes - list, show, apply and discard what cells have staged, and undo an apply. */
#include "common/log.h"
#include "common/program.h"
#include "warden/cli/api_client.h"
#include "warden/cli/args.h"
#include "warden/cli/cell/review.h"
#include "warden/cli/commands.h"
#include "warden/cli/print.h"
#include "warden/model/change_set.h"
#include "warden/policy/cell_spec.h"
#include "warden/policy/syntax/path.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLL_MS = 200 };

/* Both give the result or the report of the undo. */

static bool undo_on_server(const struct config *config, struct arena *arena, struct str id,
                           const struct json **out, struct error *err)
{
    const struct json *answer = NULL;
    if (!api_client_on_request(config, arena, id, "/undo", STR("{}"), &answer, err) ||
        !arena_copy(arena, json_get_string(answer, "id"), &id, err))
        return false;
    for (*out = NULL; !*out;) {
        CLEANUP(arena_release) struct arena reply = arena_with_limit(API_CLIENT_ARENA_BYTES);
        if (!program_pause(POLL_MS))
            return fail(err, ERR_RETRY, "stopped waiting; the undo %s goes on", id.ptr);
        if (!api_client_on_request(config, &reply, id, "", (struct str){0}, &answer, err))
            return fail_context(err, "waiting for the undo %s", id.ptr);
        if (!json_get(answer, "result"))
            continue;
        CLEANUP(buf_release) struct buf json = buf_with_limit(2 * RESULT_MAX_BYTES);
        struct str text;
        json_put_value(&json, NULL, json_get(answer, "result"));
        if (!buf_finish(&json, &text, err) ||
            !json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err))
            return false;
    }
    return true;
}

static bool undo_here(const char *config_path, struct arena *arena, struct str request_id,
                      const struct json **out, struct error *err)
{
    if (!request_is_id(request_id))
        return fail(err, ERR_INVALID, "\"%.*s\" is no request_id", STR_ARG(request_id));
    CLEANUP(child_executor_stop) struct child_executor executor = {.config_path = config_path};
    struct str id, action;
    return arena_printf(arena, &id, err, LOCAL_JOB_PREFIX "%.*s", STR_ARG(request_id)) &&
           change_set_write_undo(arena, NULL, id, &action, err) &&
           child_executor_start(&executor, arena, err) &&
           child_executor_run(&executor, STR("undo"), action, arena, out, err);
}

static bool print_outcome(const struct json *result, bool is_local, struct error *err)
{
    return staged_print(result, err) ||
           (is_local && !change_set_of(result) &&
            fail(err, err->kind, "%s If a server ran the request, set `url` and `token`.",
                 err->text));
}

static bool undo_run(const char *config_path, struct arena *arena, const char *name,
                     struct error *err)
{
    CLEANUP(record_release) struct record record = RECORD_NONE;
    const struct json *report = NULL;
    return record_take(arena, name, &record, err) &&
           (record.applied.len ||
            fail(err, ERR_INVALID, "%s has applied nothing", record.session.ptr)) &&
           undo_here(config_path, arena, record.applied, &report, err) && staged_print(report, err);
}

static int run_undo(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden changes undo ID [--config FILE]\n\n"
        "Puts back what that request applied, if those files are still as it left them, and\n"
        "lists them. If one has changed since, nothing is undone.\n"
        "ID is a run, as `warden changes list` names it, or `last`. Or else it is a request:\n"
        "With the setting `token` it asks the server at `url`, and ID is the request's id there.\n"
        "Without it, ID is the request_id of a request that `warden exec` has applied.\n"
        "\n"
        "Example: warden changes undo 5f0c3a9e1b7d4c2a8e6f0b1d\n";
    const struct args args = args_parse(usage, (struct option_spec[]){{0}}, 1, 1, argc, argv);
    const struct str id = str_from(args.operands[0]);

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(API_CLIENT_ARENA_BYTES);
    const struct json *result = NULL;
    if (str_starts(id, STR(CELL_SESSION_PREFIX)) || str_is(id, "last"))
        return undo_run(args.config_path, &arena, id.ptr, &err) ? EXIT_DONE
                                                                : options_fail(EXIT_NOT_DONE, &err);
    if (!config_load(args.config_path, &config, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    const bool is_local = !config_text(config, "token");
    if (!(is_local ? undo_here(args.config_path, &arena, id, &result, &err)
                   : undo_on_server(config, &arena, id, &result, &err)) ||
        !print_outcome(result, is_local, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

static bool print_record(const struct record *record, bool as_json, struct error *err)
{
    const char *state = record->is_busy          ? "running"
                        : record->request_id.len ? "asked"
                        : record->expires_at     ? "done"
                                                 : "staged";
    const struct clock_text started = clock_format(record->started_at);
    if (as_json) {
        CLEANUP(doc_release) struct doc doc = doc_new_object(MIB);
        doc_string(doc, "run", record->session);
        doc_text(doc, "state", state);
        doc_text(doc, "started_at", started.text);
        doc_string(doc, "agent", record->agent);
        doc_string(doc, "program", record->program);
        doc_string(doc, "folder", record->folder);
        return print_json(doc, err);
    }
    CLEANUP(buf_release) struct buf line = buf_with_limit(MIB);
    buf_printf(&line, "%s  %-7s  %.19sZ  %s  %.*s  %s", record->session.ptr, state, started.text,
               record->agent.ptr, STR_ARG(record->program), record->folder.ptr);
    return print_visible_line(&line, err);
}

static int run_list(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden changes list [--json] [--config FILE]\n\n"
        "Lists your runs of `warden agent run` that staged a folder, oldest first. Each is\n"
        "running, has changes that are staged, has asked to apply them, or is done.\n"
        "\n"
        "Example: warden changes list --json\n";
    const struct args args = args_parse_printing(usage, 0, argc, argv);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(STAGED_ARENA_BYTES);
    struct error err = {0};
    struct record *records = NULL;
    size_t count = 0;
    bool done = record_list(&arena, &records, &count, &err);
    for (size_t i = 0; done && i < count; i++)
        done = print_record(&records[i], args.as_json, &err);
    return done ? EXIT_DONE : options_fail(EXIT_NOT_DONE, &err);
}

/* As the cell saw them. They may be given that way too. */
static bool read_paths(const struct staged *staged, char **operands, struct str_list *out,
                       struct error *err)
{
    const struct str folder = staged->record->folder;
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    const struct str base = path_is_under(str_from(here), folder) ? str_from(here) : folder;
    struct str *paths = NULL;
    size_t count = 0;
    for (; *operands; operands++) {
        struct str *path = ARENA_PUSH(staged->arena, paths, count, err);
        if (!path || !path_fold(staged->arena, base, str_from(*operands), path, err))
            return fail(err, err->kind, "%s %s", *operands, err->text);
        if (!path_is_under(*path, folder) && !path_is_under(*path, STR("/work")))
            return fail(err, ERR_INVALID, "%s is not in %s", *operands, folder.ptr);
        if (path_is_under(*path, folder) && !arena_printf(staged->arena, path, err, "/work%.*s",
                                                          STR_ARG(str_skip(*path, folder.len))))
            return false;
    }
    *out = (struct str_list){paths, count};
    return true;
}

static bool open_decider(const struct staged *staged, struct decider *out, struct error *err)
{
    const struct record *record = staged->record;
    *out = (struct decider){staged->config_path, staged->config, .agent = record->agent,
                            .session = record->session};
    return decider_open(staged->arena, out, record->rules.ptr, err) &&
           (!out->rules == !record->rules.len ||
            fail(err, ERR_INVALID, "a warden decides on %s; set WARDEN_URL", record->session.ptr));
}

static int show(struct staged *staged, struct str_list paths, struct error *err)
{
    const struct json *report = NULL;
    return staged_run(staged, "show", paths, &report, err) && staged_print(report, err)
               ? EXIT_DONE
               : options_fail(EXIT_NOT_DONE, err);
}

static int apply(struct staged *staged, struct str_list paths, struct error *err)
{
    (void)paths;
    CLEANUP(decider_close) struct decider decider = {0};
    return open_decider(staged, &decider, err) ? review_changes(staged, &decider)
                                               : options_fail(EXIT_NOT_DONE, err);
}

static int discard(struct staged *staged, struct str_list paths, struct error *err)
{
    CLEANUP(decider_close) struct decider decider = {0};
    const struct json *report = NULL;
    if (!staged_run(staged, "discard", paths, &report, err) || !staged_print(report, err))
        return options_fail(EXIT_NOT_DONE, err);
    if (staged->record->request_id.len && !open_decider(staged, &decider, err))
        log_warning("the run's request is not withdrawn, but will apply nothing: %s", err->text);
    review_withdraw(staged->arena, staged->record, &decider);
    const bool is_over = !paths.count && !staged->record->applied.len; /* else it can be undone */
    return staged_expire(staged, is_over ? 1 : RECORD_DONE_MS, err)
               ? EXIT_DONE
               : options_fail(EXIT_NOT_DONE, err);
}

/* The frame of the commands that take one run, and perhaps paths after it. */
static int run_on_run(int (*act)(struct staged *, struct str_list, struct error *),
                      const char *usage, int argc, char **argv)
{
    const struct args args =
        args_parse(usage, NULL, act == discard, act == apply ? 1 : INT_MAX, argc, argv);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(STAGED_ARENA_BYTES);
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(record_release) struct record record = RECORD_NONE;
    struct error err = {0};
    if (!config_load(args.config_path, &config, &err) ||
        !record_take(&arena, args.operands[0], &record, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    CLEANUP(staged_close)
    struct staged staged = {&arena, args.config_path, config, .record = &record};
    struct str_list paths = {0};
    if (args.operands[0] && !read_paths(&staged, args.operands + 1, &paths, &err))
        return options_fail(EXIT_USAGE, &err);
    return act(&staged, paths, &err);
}

#define ABOUT_RUN                                                                                \
    "RUN is as `warden changes list` names it, or the start of that, or `last` for the latest\n" \
    "run in the current folder.\n\n"

static int run_show(int argc, char **argv)
{
    static const char usage[] = "usage: warden changes show [RUN [PATH...]] [--config FILE]\n\n"
                                "Lists the run's staged changes, with their diffs.\n" ABOUT_RUN
                                "Example: warden changes show last src\n";
    return run_on_run(show, usage, argc, argv);
}

static int run_apply(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden changes apply [RUN] [--config FILE]\n\n"
        "Asks to apply the run's changes, as `warden agent run` does at its end, and waits for\n"
        "the answer. If it has asked already, nobody is asked again.\n" ABOUT_RUN
        "Example: warden changes apply last\n";
    return run_on_run(apply, usage, argc, argv);
}

static int run_discard(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden changes discard RUN [PATH...] [--config FILE]\n\n"
        "Drops the run's changes to those paths, or else the whole run.\n" ABOUT_RUN
        "Example: warden changes discard last .git/config\n";
    return run_on_run(discard, usage, argc, argv);
}

int cmd_changes(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"list", "list the runs of agents that have staged changes", run_list},
        {"show", "show a run's changes", run_show},
        {"apply", "ask to apply a run's changes", run_apply},
        {"discard", "drop a run's changes", run_discard},
        {"undo", "put back what an applied request changed", run_undo},
        {0},
    };
    return options_dispatch("warden changes", table, argc, argv);
}

/* warden changes - undo what a request has applied to a staged folder. */
#include "common/program.h"
#include "common/text.h"
#include "warden/cli/api_client.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/local/child_executor.h"
#include "warden/cli/print.h"
#include "warden/model/change_set.h"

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
    if (!str_is(json_get_string(result, "status"), "succeeded"))
        return fail(err, ERR_INVALID, "%.*s%s", STR_ARG(json_get_string(result, "reason")),
                    is_local && !change_set_of(result)
                        ? " If a server ran the request, set `url` and `token`."
                        : "");
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    text_add_visible(&out, json_get_string(json_get(result, "output"), "stdout"), TEXT_KEEP_LINES);
    return print_text(&out, err);
}

static int run_undo(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden changes undo ID [--config FILE]\n\n"
        "Puts back what that request applied, if those files are still as it left them, and\n"
        "lists them. If one has changed since, nothing is undone.\n"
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
    if (!config_load(args.config_path, &config, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    const bool is_local = !config_text(config, "token");
    if (!(is_local ? undo_here(args.config_path, &arena, id, &result, &err)
                   : undo_on_server(config, &arena, id, &result, &err)) ||
        !print_outcome(result, is_local, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

int cmd_changes(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"undo", "put back what an applied request changed", run_undo},
        {0},
    };
    return options_dispatch("warden changes", table, argc, argv);
}

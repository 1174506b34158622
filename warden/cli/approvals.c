/* warden approvals - see and decide waiting requests, through the HTTP API. */
#include "common/text.h"
#include "warden/cli/api_client.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/local/terminal_view.h"
#include "warden/cli/print.h"
#include "warden/present/describe.h"

#include <inttypes.h>
#include <stdio.h>

#define LINE_BYTES (16 * MIB)

static bool print_as_received(const struct json *value, struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    json_put_value(&line, NULL, value);
    return print_line(&line, err);
}

static bool print_summary(struct arena *arena, const struct json *item, struct error *err)
{
    struct str brief = {0};
    if (!describe_briefly(arena, item, &brief, err))
        return false;
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    buf_printf(&line, "%.*s  %.*s  %.*s  %.*s", STR_ARG(json_get_string(item, "id")),
               STR_ARG(json_get_string(item, "agent")), STR_ARG(json_get_string(item, "tool_name")),
               STR_ARG(brief));
    const struct str changes = json_get_string(item, "changes_summary");
    buf_printf(&line, "%s%.*s", changes.len && brief.len ? "  " : "", STR_ARG(changes));
    return print_visible_line(&line, err);
}

static bool list(const struct config *config, bool as_json, struct error *err)
{
    for (int64_t after = 0;;) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(API_CLIENT_ARENA_BYTES);
        CLEANUP(buf_release) struct buf path = buf_with_limit(KIB);
        const struct json *page = NULL;
        buf_printf(&path, "/v1/approvals?after=%" PRId64, after);
        if (!api_client_call(config, &arena, &path, (struct str){0}, &page, &(bool){0}, err))
            return false;
        JSON_EACH (item, json_get(page, "approvals"))
            if (!(as_json ? print_as_received(item, err) : print_summary(&arena, item, err)))
                return false;
        if (!json_get_int(page, "next", &after))
            return true;
    }
}

static bool print_request(struct arena *arena, const struct json *request, struct error *err)
{
    static const char *const keys[] = {"status",      "agent",      "tool_name",     "request_id",
                                       "session_id",  "created_at", "expires_at",    "digest",
                                       "replaced_by", "undoes",     "undone_by",     "changed_from",
                                       "changed_by",  "changed_to", "rules_now_deny"};
    CLEANUP(buf_release) struct buf out = buf_with_limit(TERMINAL_VIEW_BYTES);
    buf_add_text(&out, "Request ");
    text_add_visible(&out, json_get_string(request, "id"), TEXT_ONE_LINE);
    buf_add_byte(&out, '\n');
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        terminal_view_add_value(&out, str_from(keys[i]), json_get_string(request, keys[i]));
    if (!terminal_view_add_action(&out, arena, json_get(request, "action"), err))
        return false;
    terminal_view_add_claims(&out, json_get_string(request, "justification"),
                             json_get_string(request, "source_log_line"));
    terminal_view_add_origin(&out, request);
    terminal_view_add_preview(&out, json_get(request, "preview"));
    if (!terminal_view_add_changes(&out, arena, json_get(request, "changes"),
                                   json_get(request, "action"), CHANGES_WHOLE, err))
        return false;
    terminal_view_add_needs(&out, json_get(request, "needs"));
    if (json_get(request, "rules_now_need")) {
        buf_add_text(&out,
                     "The rules have changed. After those approvals it is held to these terms:\n");
        terminal_view_add_needs(&out, json_get(request, "rules_now_need"));
    }
    terminal_view_add_result(&out, json_get(request, "result"));
    return print_text(&out, err);
}

static int run_list(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden approvals list [--json] [--config FILE]\n\n"
        "Lists every waiting request, oldest first. Without --json long lines are cut, so read\n"
        "`warden approvals show ID` before you decide.\n"
        "\n"
        "Example: warden approvals list --json | jq -r .id\n";
    const struct args args = args_parse_printing(usage, 0, argc, argv);

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    if (!config_load(args.config_path, &config, &err) || !list(config, args.as_json, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

static int run_show(int argc, char **argv)
{
    static const char usage[] = "usage: warden approvals show ID [--json] [--config FILE]\n\n"
                                "Shows a request whole, and what became of it.\n"
                                "\n"
                                "Example: warden approvals show 5f0c3a9e1b7d4c2a8e6f0b1d\n";
    const struct args args = args_parse_printing(usage, 1, argc, argv);
    const char *id = args.operands[0];

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(API_CLIENT_ARENA_BYTES);
    const struct json *request = NULL;
    if (!config_load(args.config_path, &config, &err) ||
        !api_client_on_request(config, &arena, str_from(id), "", (struct str){0}, &request, &err) ||
        !(args.as_json ? print_as_received(request, &err) : print_request(&arena, request, &err)))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

static bool put_settings(struct arena *arena, struct buf *out, const struct option_list *settings,
                         bool is_json, struct error *err)
{
    for (size_t i = 0; i < settings->count; i++) {
        struct str name = {0}, text = {0};
        if (!str_cut(settings->items[i], '=', &name, &text) || !text_is_utf8(settings->items[i]))
            return fail(err, ERR_INVALID, "--set and --set-json take NAME=VALUE, in UTF-8");
        const struct json *value = &(struct json){JSON_STRING, .text = text};
        if (is_json && !json_parse(arena, text, JSON_REQUEST_DEPTH, &value, err))
            return fail_context(err, "--set-json %.*s", STR_ARG(name));
        json_put_key(out, name);
        json_put_value(out, NULL, value);
    }
    return true;
}

static int run_decision(bool approves, const char *usage, int argc, char **argv)
{
    const char *note = NULL;
    struct option_list omit = {0}, set = {0}, set_json = {0}, unset = {0};
    const struct option_spec own[] = {
        {"note", .value = &note},  {approves ? "omit" : NULL, .list = &omit},
        {"set", .list = &set},     {"set-json", .list = &set_json},
        {"unset", .list = &unset}, {0}};
    const struct args args = args_parse(usage, own, 1, 1, argc, argv);
    const char *id = args.operands[0];

    CLEANUP(buf_release) struct buf vote = buf_with_limit(LINE_BYTES);
    json_open(&vote, NULL, '{');
    json_put_optional(&vote, "note", str_from(note));
    if (omit.count)
        json_put_strings(&vote, "omit", (struct str_list){omit.items, omit.count});
    if (unset.count)
        json_put_strings(&vote, "unset", (struct str_list){unset.items, unset.count});
    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(API_CLIENT_ARENA_BYTES);
    if (set.count || set_json.count) {
        json_open(&vote, "set", '{');
        if (!put_settings(&arena, &vote, &set, false, &err) ||
            !put_settings(&arena, &vote, &set_json, true, &err))
            return options_fail(EXIT_USAGE, &err);
        json_close(&vote, '}');
    }
    json_close(&vote, '}');

    CLEANUP(config_freep) struct config *config = NULL;
    struct str body = {0};
    const struct json *answer = NULL;
    if (!config_load(args.config_path, &config, &err) || !buf_finish(&vote, &body, &err) ||
        !api_client_on_request(config, &arena, str_from(id), approves ? "/approve" : "/deny", body,
                               &answer, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    text_print(json_get_string(answer, "message"), TEXT_ONE_LINE);
    putchar('\n');
    return EXIT_DONE;
}

static int run_approve(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden approvals approve ID [--note TEXT] [--omit PATH]... [--set NAME=TEXT]...\n"
        "                                [--set-json NAME=JSON]... [--unset NAME]... [--config "
        "FILE]\n\n"
        "Exits with 0 if the approval was counted. The request may still need other people's.\n"
        "With changed parameters, it ends the request and makes a new one, which the rules judge\n"
        "afresh. It then exits with 0 if that was made, and prints its id and what it still "
        "needs.\n"
        "\n"
        "  --note TEXT           a remark for the audit trail; with a change, for the agent too\n"
        "  --omit PATH           leave this file out of the changes that are applied\n"
        "  --set NAME=TEXT       change a parameter, or add one\n"
        "  --set-json NAME=JSON  the same for a value that is not text, such as a list\n"
        "  --unset NAME          leave a parameter out\n"
        "\n"
        "Example: warden approvals approve 5f0c3a9e1b7d4c2a8e6f0b1d\n";
    return run_decision(true, usage, argc, argv);
}

static int run_deny(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden approvals deny ID [--note TEXT] [--config FILE]\n\n"
        "Ends the request. The agent is told the note.\n"
        "\n"
        "Example: warden approvals deny 5f0c3a9e1b7d4c2a8e6f0b1d --note 'Not during the sale'\n";
    return run_decision(false, usage, argc, argv);
}

int cmd_approvals(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"list", "list the requests that wait for people", run_list},
        {"show", "show a request whole", run_show},
        {"approve", "approve a waiting request", run_approve},
        {"deny", "deny a waiting request", run_deny},
        {0},
    };
    return options_dispatch("warden approvals", table, argc, argv);
}

/* warden approvals - see and decide waiting requests, through the HTTP API. */
#include "common/config.h"
#include "common/http.h"
#include "common/text.h"
#include "warden/approval/describe.h"
#include "warden/cli/commands.h"
#include "warden/cli/preview_text.h"
#include "warden/cli/reading.h"
#include "warden/memory/origin.h"

#include <inttypes.h>
#include <stdio.h>

#define REPLY_ARENA_BYTES (512 * MIB)
#define LINE_BYTES (16 * MIB)
enum { CALL_TIMEOUT_MS = 60000 };

/* A GET, or a POST if there is a body. Any answer but 200 is an error. */
static bool call_api(const struct config *config, struct arena *arena, const struct buf *path,
                     struct str body, const struct json **out, struct error *err)
{
    struct http_call call = {
        .ca_file = config_text(config, "tls.ca"), .json = body, .timeout_ms = CALL_TIMEOUT_MS};
    struct http_reply reply = {0};
    struct str path_text = {0};
    if (!config_require(config, "url", &call.base_url, err) ||
        !config_require(config, "token", &call.token, err) || !buf_finish(path, &path_text, err))
        return false;
    call.path = path_text.ptr;
    if (!http_send(arena, &call, &reply, err))
        return false;

    const bool is_json = json_parse(arena, reply.body, 2 * JSON_MESSAGE_DEPTH, out, err);
    const struct str refusal = json_get_string(is_json ? *out : NULL, "error");
    if (refusal.len)
        return fail(err, ERR_INVALID, "%.*s", STR_ARG(refusal));
    if (reply.status != 200 || !is_json || !(json_get(*out, "id") || json_get(*out, "approvals")))
        return fail(err, ERR_INVALID, "%s answered %ld, and not as a warden does; check `url`",
                    call.base_url, reply.status);
    return true;
}

static bool call_on_request(const struct config *config, struct arena *arena, struct str id,
                            const char *verb, struct str body, const struct json **out,
                            struct error *err)
{
    if (!str_is_name(id, "_-", 128))
        return fail(err, ERR_INVALID, "\"%.*s\" is no id; see `warden approvals list`",
                    STR_ARG(id));
    CLEANUP(buf_release) struct buf path = buf_with_limit(KIB);
    buf_printf(&path, "/v1/approvals/%.*s%s", STR_ARG(id), verb);
    return call_api(config, arena, &path, body, out, err);
}

static bool print_json(const struct json *value, struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    struct str text = {0};
    json_put_value(&line, NULL, value);
    if (!buf_finish(&line, &text, err))
        return false;
    puts(text.ptr);
    return true;
}

static void print_member(const char *before, const struct json *object, const char *key)
{
    const struct json *member = json_get(object, key);
    if (!member)
        return;
    fputs(before, stdout);
    text_print(member->text, TEXT_ONE_LINE);
}

static bool print_summary(struct arena *arena, const struct json *item, struct error *err)
{
    struct str brief = {0};
    if (!describe_briefly(arena, item, &brief, err))
        return false;
    print_member("", item, "id");
    print_member("  ", item, "agent");
    print_member("  ", item, "tool_name");
    fputs("  ", stdout);
    text_print(brief, TEXT_ONE_LINE);
    putchar('\n');
    return true;
}

static bool list(const struct config *config, bool as_json, struct error *err)
{
    for (int64_t after = 0;;) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(REPLY_ARENA_BYTES);
        CLEANUP(buf_release) struct buf path = buf_with_limit(KIB);
        const struct json *page = NULL;
        buf_printf(&path, "/v1/approvals?after=%" PRId64, after);
        if (!call_api(config, &arena, &path, (struct str){0}, &page, err))
            return false;
        JSON_EACH (item, json_get(page, "approvals"))
            if (!(as_json ? print_json(item, err) : print_summary(&arena, item, err)))
                return false;
        if (!json_get_int(page, "next", &after))
            return true;
    }
}

/* Every line of the text is behind a bar, so that it cannot pose as a line of ours. */
static void print_fact(const struct fact *fact)
{
    fputs("  ", stdout);
    text_print(fact->label, TEXT_ONE_LINE);
    if (fact->remark.len) {
        fputs(" (", stdout);
        text_print(fact->remark, TEXT_ONE_LINE);
        putchar(')');
    }
    const bool is_block = fact->lines && str_has(fact->text, '\n');
    fputs(is_block || fact->text.len == 0 ? "" : ": ", stdout);
    if (!is_block)
        text_print(fact->text, TEXT_ONE_LINE);
    for (struct str rest = fact->text, line = {0}; is_block && rest.len;) {
        str_cut(rest, '\n', &line, &rest);
        fputs("\n    | ", stdout);
        text_print(line, TEXT_KEEP_LINES);
    }
    putchar('\n');
}

static void print_facts(const char *heading, struct facts facts)
{
    if (facts.count)
        printf("\n%s\n", heading);
    for (size_t i = 0; i < facts.count; i++)
        print_fact(&facts.items[i]);
}

/* Those of the members that are there, each under its own name. `keys` ends with NULL. */
static void print_members(const char *heading, const struct json *object, const char *const *keys)
{
    for (; *keys; keys++) {
        const struct json *member = json_get(object, *keys);
        if (!member || member->text.len == 0)
            continue;
        if (heading)
            printf("\n%s\n", TAKE(heading));
        print_fact(&(struct fact){.label = member->key, .text = member->text, .lines = true});
    }
}
#define PRINT_MEMBERS(heading, object, ...) \
    print_members(heading, object, (const char *const[]){__VA_ARGS__, NULL})

static void print_names(const char *before, const struct json *names)
{
    JSON_EACH (name, names) {
        fputs(name == names->first ? before : ", ", stdout);
        text_print(name->text, TEXT_ONE_LINE);
    }
}

static void print_need(const struct json *need)
{
    print_member("\nRule ", need, "rule");
    print_member("\n  ", need, "reason");
    print_member("\n  approvals needed: ", need, "count");
    print_member(", from the group ", need, "group");
    fputs(json_get_bool(need, "web_only") ? ", on the web page only" : "", stdout);
    print_names("\n  approved by: ", json_get(need, "approved_by"));
    print_names("\n  barred, as the agent's owner: ", json_get(need, "barred"));
    putchar('\n');
}

static bool print_output_member(const struct json *member, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(LINE_BYTES);
    struct fact fact = {.label = member->key, .text = member->text, .lines = true};
    if (member->type != JSON_STRING) {
        json_put_value(&json, NULL, member);
        if (!buf_finish(&json, &fact.text, err))
            return false;
    }
    if (fact.text.len)
        print_fact(&fact);
    return true;
}

static bool print_origin(const struct json *origin, struct error *err)
{
    fputs(origin ? "\nWhere this may come from\n" : "", stdout);
    JSON_EACH (item, origin) {
        CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
        struct str text = {0};
        buf_add_text(&line, "  ");
        origin_describe(&line, item);
        if (!buf_finish(&line, &text, err))
            return false;
        text_print(text, TEXT_ONE_LINE);
        putchar('\n');
    }
    return true;
}

static bool print_request(struct arena *arena, const struct json *request, struct error *err)
{
    struct description description = {0};
    if (!describe_action(arena, json_get(request, "action"), &description, err))
        return false;
    print_member("Request ", request, "id");
    putchar('\n');
    PRINT_MEMBERS(NULL, request, "status", "agent", "tool_name", "request_id", "session_id",
                  "created_at", "expires_at", "digest", "replaced_by");
    print_facts("What runs", description.run);
    print_facts("Parameters", description.parameters);
    print_facts("What the job is granted", description.sandbox);
    PRINT_MEMBERS("The agent's own claims, which nobody has checked", request, "justification",
                  "source_log_line");
    if (!print_origin(json_get(request, "origin"), err))
        return false;
    CLEANUP(buf_release) struct buf preview = buf_with_limit(LINE_BYTES);
    struct str text = {0};
    preview_text_add(&preview, json_get(request, "preview"));
    if (!buf_finish(&preview, &text, err))
        return false;
    fputs(text.ptr, stdout);
    JSON_EACH (need, json_get(request, "needs"))
        print_need(need);

    const struct json *result = json_get(request, "result");
    PRINT_MEMBERS("Result", result, "status", "reason");
    print_names("  decided by: ", json_get(result, "decided_by"));
    fputs(json_first(json_get(result, "decided_by")) ? "\n" : "", stdout);
    JSON_EACH (member, json_get(result, "output"))
        if (!print_output_member(member, err))
            return false;
    return true;
}

static int run_list(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden approvals list [--json] [--config FILE]\n\n"
        "Lists every waiting request, oldest first. Without --json long lines are cut, so read\n"
        "`warden approvals show ID` before you decide.\n"
        "\n"
        "Example: warden approvals list --json | jq -r .id\n";
    const struct reading reading = reading_parse(usage, 0, argc, argv);

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    if (!config_load(reading.config_path, &config, &err) || !list(config, reading.as_json, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

static int run_show(int argc, char **argv)
{
    static const char usage[] = "usage: warden approvals show ID [--json] [--config FILE]\n\n"
                                "Shows a request whole, and what became of it.\n"
                                "\n"
                                "Example: warden approvals show 5f0c3a9e1b7d4c2a8e6f0b1d\n";
    const struct reading reading = reading_parse(usage, 1, argc, argv);
    const char *id = reading.operands[0];

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REPLY_ARENA_BYTES);
    const struct json *request = NULL;
    if (!config_load(reading.config_path, &config, &err) ||
        !call_on_request(config, &arena, str_from(id), "", (struct str){0}, &request, &err) ||
        !(reading.as_json ? print_json(request, &err) : print_request(&arena, request, &err)))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}

static int run_decision(const char *verb, const char *usage, int argc, char **argv)
{
    const char *config_path = NULL, *note = NULL;
    const struct option_spec specs[] = {
        {.name = "config", .value = &config_path}, {.name = "note", .value = &note}, {0}};
    const char *id = options_parse(&(struct options){usage, specs, 1, 1}, argc, argv)[0];

    CLEANUP(buf_release) struct buf ballot = buf_with_limit(LINE_BYTES);
    json_open(&ballot, NULL, '{');
    json_put_optional(&ballot, "note", str_from(note));
    json_close(&ballot, '}');

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REPLY_ARENA_BYTES);
    struct str body = {0};
    const struct json *answer = NULL;
    if (!config_load(config_path, &config, &err) || !buf_finish(&ballot, &body, &err) ||
        !call_on_request(config, &arena, str_from(id), verb, body, &answer, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    print_member("", answer, "message");
    putchar('\n');
    return EXIT_DONE;
}

static int run_approve(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden approvals approve ID [--note TEXT] [--config FILE]\n\n"
        "Exits with 0 if the approval was counted. The request may still need other people's.\n"
        "\n"
        "Example: warden approvals approve 5f0c3a9e1b7d4c2a8e6f0b1d\n";
    return run_decision("/approve", usage, argc, argv);
}

static int run_deny(int argc, char **argv)
{
    static const char usage[] =
        "usage: warden approvals deny ID [--note TEXT] [--config FILE]\n\n"
        "Ends the request. The agent is told the note.\n"
        "\n"
        "Example: warden approvals deny 5f0c3a9e1b7d4c2a8e6f0b1d --note 'Not during the sale'\n";
    return run_decision("/deny", usage, argc, argv);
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

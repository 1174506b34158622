/* warden mcp import - list an MCP server's tools, and print declarations for review. */
#include "common/io.h"
#include "common/log.h"
#include "warden/authoring/mcp_draft.h"
#include "warden/authoring/yaml_write.h"
#include "warden/cli/commands.h"
#include "warden/cli/local/child_executor.h"
#include "warden/policy/rules.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define IMPORT_BYTES (128 * MIB)
enum { NAME_BYTES = 64 };

static const char usage[] =
    "usage: warden mcp import [OPTIONS] -- COMMAND... | URL\n"
    "\n"
    "Starts an MCP server in a sandbox, or connects to one, and prints a rule file with its "
    "tools:\n"
    "pinned, and all set to ask. The server's descriptions become comments, for you to review.\n"
    "\n"
    "  --name NAME            of the server, and the start of each tool's; default: mcp\n"
    "  --agent NAME           also declare an agent that has the tools\n"
    "  --mount DIR[:AT][:rw]  a folder for the sandbox, which otherwise has little but /usr\n"
    "  --network HOST:PORT    a host that the server may reach\n"
    "  --env NAME=VALUE       a variable\n"
    "  --memory SIZE, --time SPAN, --isolation LEVEL\n"
    "  --secret NAME          for a URL: the one of executor.secrets to send as a bearer token\n"
    "  --ca FILE              for a URL: the certificates to trust\n"
    "  --rules PATH           in place of a command or URL: the server --name of this rule file\n"
    "  --config FILE          the executor's settings\n"
    "\n"
    "example:\n"
    "  warden mcp import --name files --mount vendor:/server --mount notes:/notes:rw -- \\\n"
    "      node /server/node_modules/.bin/mcp-server-filesystem /notes >files.yaml\n";

static const char preamble[] =
    "# Made by `warden mcp import`. Review it before use.\n"
    "# Lines that start with \"# server>\" are the server's own words. They may be meant to "
    "mislead\n"
    "# a model, and reach none unless you copy them. The names and choices are the server's too.\n"
    "version: 1\n\n";

struct import {
    const char *name, *agent, *memory, *time, *isolation, *secret, *ca, *rules, *config;
    struct option_list mounts, network, variables;
    char **words;
};

static bool add_real_path(struct buf *out, struct str path, struct error *err)
{
    CLEANUP(freep) char *real = realpath(path.ptr, NULL);
    if (!real)
        return fail_errno(err, "cannot find %s", path.ptr);
    yaml_add_text(out, str_from(real));
    return true;
}

static bool add_mount(struct arena *arena, struct buf *out, struct str mount, struct error *err)
{
    const bool write = str_ends(mount, STR(":rw"));
    struct str host, at;
    str_cut(str_slice(mount, 0, mount.len - (write ? STR(":rw").len : 0)), ':', &host, &at);
    buf_add_text(out, "        - {host: ");
    if (!arena_copy(arena, host, &host, err) || !add_real_path(out, host, err))
        return fail_context(err, "--mount");
    buf_add_text(out, ", at: ");
    if (at.len)
        yaml_add_text(out, at);
    else if (!add_real_path(out, host, err))
        return false;
    buf_add_text(out, write ? ", write: true}\n" : "}\n");
    return true;
}

/* Nothing if there is no value. */
static void add_key(struct buf *out, const char *start, const char *value, const char *end)
{
    if (value) {
        buf_add_text(out, start);
        yaml_add_text(out, str_from(value));
        buf_add_text(out, end);
    }
}

static bool add_sandbox(struct arena *arena, struct buf *out, const struct import *import,
                        struct error *err)
{
    if (import->isolation || import->memory || import->time || import->mounts.count ||
        import->network.count || import->variables.count)
        buf_add_text(out, "    sandbox:\n");
    add_key(out, "      isolation: ", import->isolation, "\n");
    add_key(out, "      memory: ", import->memory, "\n");
    add_key(out, "      time: ", import->time, "\n");
    buf_add_text(out, import->network.count ? "      network:\n" : "");
    for (size_t i = 0; i < import->network.count; i++)
        add_key(out, "        - ", import->network.items[i].ptr, "\n");
    buf_add_text(out, import->variables.count ? "      env:\n" : "");
    for (size_t i = 0; i < import->variables.count; i++) {
        struct str name, value;
        if (!str_cut(import->variables.items[i], '=', &name, &value))
            return fail(err, ERR_INVALID, "--env takes NAME=VALUE");
        buf_add_text(out, "        ");
        yaml_add_text(out, name);
        add_key(out, ": ", value.ptr, "\n");
    }
    buf_add_text(out, import->mounts.count ? "      mounts:\n" : "");
    for (size_t i = 0; i < import->mounts.count; i++)
        if (!add_mount(arena, out, import->mounts.items[i], err))
            return false;
    return true;
}

static bool add_server(struct arena *arena, struct buf *out, const struct import *import,
                       struct error *err)
{
    const struct str first = str_from(import->words[0]);
    add_key(out, "servers:\n  ", import->name, ":\n");
    if (!import->words[1] &&
        (str_starts(first, STR("https://")) || str_starts(first, STR("http://")))) {
        add_key(out, "    url: ", first.ptr, "\n");
    } else {
        buf_add_text(out, "    command: [");
        for (char **word = import->words; *word; word++) {
            yaml_separate_wrapping(out, 8);
            yaml_add_text(out, str_from(*word));
        }
        buf_add_text(out, "]\n");
    }
    add_key(out, "    auth: {secret: ", import->secret, "}\n");
    if (import->ca) {
        buf_add_text(out, "    ca: ");
        if (!add_real_path(out, str_from(import->ca), err))
            return fail_context(err, "--ca");
        buf_add_byte(out, '\n');
    }
    if (!add_sandbox(arena, out, import, err))
        return false;
    buf_add_byte(out, '\n');
    return true;
}

static bool check_flags(const struct import *import, struct error *err)
{
    if (!str_is_name(str_from(import->name), "_-", NAME_BYTES) ||
        (import->agent && !str_is_name(str_from(import->agent), "_-", NAME_BYTES)))
        return fail(err, ERR_INVALID, "--name and --agent take 1 to %d of A-Za-z0-9_-", NAME_BYTES);
    if (!import->rules)
        return import->words[0] ||
               fail(err, ERR_INVALID, "give the server's command after --, or its URL");
    return !(import->words[0] || import->memory || import->time || import->isolation ||
             import->secret || import->ca || import->mounts.count || import->network.count ||
             import->variables.count) ||
           fail(err, ERR_INVALID, "with --rules the server is as the file declares it");
}

/* From the rule file if there is one, else from the flags: then `out` gets its declaration. */
static bool load_server(struct arena *arena, struct buf *out, const struct import *import,
                        const struct rules *rules, struct mcp_draft *draft,
                        const struct mcp_server **server, struct error *err)
{
    const struct node *root = rules ? rules_tree(rules) : NULL;
    const struct node name = {NODE_SCALAR, draft->server, .file = "--name", .line = 1, .column = 1};
    struct str text;
    if (!root && !(add_server(arena, out, import, err) && buf_finish(out, &text, err) &&
                   node_parse(arena, "the server's declaration", text, &root, err)))
        return false;
    return mcp_servers_load(arena, node_get(root, "servers"), &draft->servers, err) &&
           mcp_servers_find(draft->servers, &name, server, err);
}

static void show_log(const struct json *output)
{
    struct str line, rest = str_trim(json_get_string(output, "stderr"));
    while (rest.len) {
        str_cut(rest, '\n', &line, &rest);
        log_info("server> %.*s", STR_ARG(line));
    }
    JSON_EACH (refusal, json_get(output, "refused"))
        log_info("network: %.*s", STR_ARG(refusal->text));
}

static bool list_tools(struct arena *arena, struct child_executor *executor, struct str agent,
                       const struct mcp_server *server, const struct json **out, struct error *err)
{
    const struct scope scope = {.agent = agent, .session = STR("import")};
    CLEANUP(buf_release) struct buf action = buf_with_limit(ACTION_MAX_BYTES);
    json_open(&action, NULL, '{');
    json_put_string(&action, "agent", scope.agent);
    json_put_string(&action, "session", scope.session);
    if (!mcp_put_listing(arena, &action, server, &scope, err))
        return false;
    json_close(&action, '}');

    struct str text;
    const struct json *report = NULL;
    if (!buf_finish(&action, &text, err) || !child_executor_start(executor, arena, err) ||
        !child_executor_run(executor, STR("import"), text, arena, &report, err))
        return false;
    *out = json_get(json_get(json_get(report, "output"), "mcp"), "tools");
    if (*out)
        return true;
    show_log(json_get(report, "output"));
    return fail(err, ERR_RETRY, "%.*s", STR_ARG(json_get_string(report, "reason")));
}

static void add_agents(struct buf *out, const struct import *import, struct str_list tools)
{
    if (import->agent) {
        add_key(out, "\nagents:\n  ", import->agent, ":\n    auth: topic\n    tools: ");
        yaml_add_texts(out, tools);
        buf_add_byte(out, '\n');
    } else if (!import->rules) {
        buf_add_text(out, "\nagents: {}  # check: an agent has only the tools that it lists\n");
    }
}

static int run_import(const struct import *import)
{
    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(IMPORT_BYTES);
    CLEANUP(buf_release) struct buf out = buf_with_limit(IMPORT_BYTES);
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct mcp_draft draft = {.server = str_from(import->name)};
    const struct mcp_server *server = NULL;
    buf_add_text(&out, preamble);
    if (!check_flags(import, &err) || (import->rules && !rules_load(import->rules, &rules, &err)) ||
        !load_server(&arena, &out, import, rules, &draft, &server, &err))
        return options_fail(EXIT_USAGE, &err);

    CLEANUP(child_executor_stop)
    struct child_executor executor = {.config_path = import->config,
                                      .secrets = rules ? rules_secrets(rules) : NULL};
    struct str_list tools;
    if (!list_tools(&arena, &executor, str_from(import->agent ?: "import"), server, &draft.listed,
                    &err) ||
        !mcp_draft_write(&arena, &out, &draft, &tools, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    add_agents(&out, import, tools);
    struct str text;
    if (!buf_finish(&out, &text, &err) || !io_write_all(STDOUT_FILENO, text, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    if (tools.count < draft.listed->count)
        log_warning("%zu of the server's tools cannot be declared; see the comments",
                    draft.listed->count - tools.count);
    return EXIT_DONE;
}

int cmd_mcp_import(int argc, char **argv)
{
    struct import import = {.name = "mcp"};
    const struct option_spec specs[] = {
        {"name", .value = &import.name},
        {"agent", .value = &import.agent},
        {"mount", .list = &import.mounts},
        {"network", .list = &import.network},
        {"env", .list = &import.variables},
        {"memory", .value = &import.memory},
        {"time", .value = &import.time},
        {"isolation", .value = &import.isolation},
        {"secret", .value = &import.secret},
        {"ca", .value = &import.ca},
        {"rules", .value = &import.rules},
        {"config", .value = &import.config},
        {0},
    };
    import.words = options_parse(&(struct options){usage, specs, 0, INT_MAX}, argc, argv);
    return run_import(&import);
}

/* warden mcp - be an MCP server on standard input and output. */
#include "common/clock.h"
#include "common/config.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/mcp/stdio_relay.h"

#include <stdio.h>

#define CALL_TIMEOUT_MS (6 * MINUTE_MS) /* longer than a warden lets a call wait */

static const char usage[] =
    "usage: warden mcp [--session ID] [--config FILE]\n"
    "       warden mcp import --help    declare the tools of another MCP server\n"
    "\n"
    "An MCP server on standard input and output, for an MCP client to start. It offers the tools "
    "of\n"
    "the agent whose token is in WARDEN_AGENT_TOKEN, and passes each call to the warden at\n"
    "WARDEN_URL. It needs no database and no rule file.\n"
    "\n"
    "  --session ID    the session_id of every request\n"
    "  --config FILE   the settings; default: $WARDEN_CONFIG\n"
    "\n"
    "example:\n"
    "  export WARDEN_URL=http://127.0.0.1:8480 WARDEN_AGENT_TOKEN=$(warden agent token worker)\n"
    "  echo '{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"tools/list\"}' | warden mcp\n";

int cmd_mcp(int argc, char **argv)
{
    if (argc > 1 && str_is(str_from(argv[1]), "import"))
        return cmd_mcp_import(argc - 1, argv + 1);
    const char *session = NULL;
    const struct option_spec own[] = {{"session", .value = &session}, {0}};
    const struct args args = args_parse(usage, own, 0, 0, argc, argv);

    CLEANUP(config_freep) struct config *config = NULL;
    char path[128];
    struct http_call warden = {.path = path, .timeout_ms = CALL_TIMEOUT_MS};
    struct error err = {0};
    if (!config_load(args.config_path, &config, &err) || !args_check_session(session, &err) ||
        !config_require(config, "url", &warden.base_url, &err) ||
        !config_require(config, "agent_token", &warden.token, &err))
        return options_fail(EXIT_USAGE, &err);
    snprintf(path, sizeof path, "/mcp%s%s", session ? "?session=" : "", session ?: "");
    warden.ca_file = config_text(config, "tls.ca");
    return stdio_relay_run(&warden, &err) ? EXIT_DONE : options_fail(EXIT_NOT_DONE, &err);
}

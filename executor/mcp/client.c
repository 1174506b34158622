#include "executor/mcp/client.h"

#include "common/digest.h"

#include <inttypes.h>
#include <stdio.h>

#define NEWEST_HANDSHAKE "2025-11-25"
#define HANDSHAKES NEWEST_HANDSHAKE " 2025-06-18 2025-03-26 2024-11-05"
enum { MOST_PAGES = 100, MOST_LISTINGS = 3 };

static bool greet_stateless(struct conversation *conversation, struct error *err)
{
    struct rpc_client *rpc = conversation->rpc;
    snprintf(rpc->version, sizeof rpc->version, RPC_CLIENT_STATELESS);
    rpc->session[0] = '\0';
    CLEANUP(rpc_client_release_exchange)
    struct exchange discover = {conversation, .method = "server/discover"};
    if (!rpc_client_ask(&discover, err))
        return false;
    JSON_EACH (version, json_get(discover.result, "supportedVersions"))
        if (str_is(version->text, RPC_CLIENT_STATELESS))
            return true;
    return fail(err, ERR_INVALID,
                "accepts neither a handshake nor the revision " RPC_CLIENT_STATELESS);
}

/* The handshake comes first. A stateless server answers it with an error, whereas an older one may
 * meet server/discover with a silence that cannot be told from a slow start. */
static bool greet(struct conversation *conversation, struct error *err)
{
    struct rpc_client *rpc = conversation->rpc;
    rpc->version[0] = rpc->session[0] = '\0';
    CLEANUP(rpc_client_release_exchange)
    struct exchange initialize = {
        conversation, .method = "initialize",
        .members = STR("\"protocolVersion\":\"" NEWEST_HANDSHAKE "\",\"capabilities\":{},"
                       "\"clientInfo\":{\"name\":\"warden\",\"version\":\"" WARDEN_VERSION "\"}")};
    if (!rpc_client_ask(&initialize, err))
        return false;
    const struct str version = json_get_string(initialize.result, "protocolVersion");
    if (initialize.error || str_is(version, RPC_CLIENT_STATELESS))
        return greet_stateless(conversation, err);
    if (!str_is_among(version, HANDSHAKES))
        return fail(err, ERR_INVALID, "speaks no revision of MCP that warden knows");
    snprintf(rpc->version, sizeof rpc->version, "%s", version.ptr);
    return rpc_client_notify(conversation, "notifications/initialized", err);
}

static bool keep_tool(struct arena *arena, const struct json *definition, struct client_tools *out,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf sorted = buf_with_limit(RPC_CLIENT_MESSAGE_BYTES);
    json_put_sorted(&sorted, NULL, definition);
    struct str text;
    struct client_tool *tool = ARENA_PUSH(arena, out->items, out->count, err);
    if (!tool || !buf_finish(&sorted, &text, err))
        return false;
    snprintf(tool->pin.text, sizeof tool->pin.text, "sha256:%s", digest_of(text).hex);

    /* In the server's own order, which is how people expect to read it. */
    buf_clear(&sorted);
    json_put_value(&sorted, NULL, definition);
    if (!buf_finish(&sorted, &text, err) ||
        !json_parse(arena, text, JSON_MESSAGE_DEPTH, &tool->definition, err))
        return false;
    tool->name = json_get_string(tool->definition, "name");
    return true;
}

/* `cursor` has the members that ask for this page, and then those for the next, if there is one. */
static bool list_page(struct conversation *conversation, struct str only, struct buf *cursor,
                      struct client_tools *out, struct error *err)
{
    CLEANUP(rpc_client_release_exchange)
    struct exchange page = {conversation, .method = "tools/list"};
    if (!buf_finish(cursor, &page.members, err) || !rpc_client_ask(&page, err))
        return false;
    int64_t code = 0;
    if (json_get_int(page.error, "code", &code))
        return fail(err, ERR_INVALID, "did not list its tools (error %" PRId64 ")", code);
    const struct json *tools = json_get(page.result, "tools");
    if (!json_is(tools, JSON_ARRAY))
        return fail(err, ERR_INVALID, "sent a malformed list of tools");
    JSON_EACH (definition, tools) {
        const struct str name = json_get_string(definition, "name");
        if (!name.len)
            return fail(err, ERR_INVALID, "listed a tool without a name");
        if ((!only.len || str_equal(name, only)) &&
            !keep_tool(conversation->job.arena, definition, out, err))
            return fail_context(err, "sent a list of tools that cannot be kept");
    }
    const struct str next = json_get_string(page.result, "nextCursor");
    buf_clear(cursor);
    if (next.ptr)
        json_put_string(cursor, "cursor", next);
    return true;
}

static bool list_pages(struct conversation *conversation, struct str only, struct client_tools *out,
                       struct error *err)
{
    *out = (struct client_tools){0};
    conversation->rpc->tools_changed = false;
    CLEANUP(buf_release) struct buf cursor = buf_with_limit(MIB);
    for (int pages = 0; pages < MOST_PAGES; pages++) {
        if (!list_page(conversation, only, &cursor, out, err))
            return false;
        if (!cursor.len && cursor.state == BUF_OK)
            return true;
    }
    return fail(err, ERR_INVALID, "listed more than %d pages of tools", MOST_PAGES);
}

bool client_list(struct conversation *conversation, struct str only, struct client_tools *out,
                 struct error *err)
{
    for (int listings = 0; listings < MOST_LISTINGS; listings++) {
        if ((!conversation->rpc->version[0] || conversation->forgotten) &&
            !greet(conversation, err))
            return false;
        if (list_pages(conversation, only, out, err)) {
            if (!conversation->rpc->tools_changed)
                return true;
        } else if (conversation->forgotten) {
            conversation->job.report->http_status = 0;
        } else {
            return false;
        }
    }
    return fail(err, ERR_INVALID, "keeps %s",
                conversation->forgotten ? "ending its sessions" : "changing its tools");
}

bool client_call(struct conversation *conversation, const struct client_tool *tool,
                 const struct json *arguments, struct exchange *exchange, struct error *err)
{
    CLEANUP(buf_release) struct buf members = buf_with_limit(RPC_CLIENT_MESSAGE_BYTES);
    json_put_string(&members, "name", tool->name);
    json_put_value(&members, "arguments", arguments);
    *exchange = (struct exchange){conversation, .method = "tools/call",
                                  .definition = tool->definition, .arguments = arguments};
    return buf_finish(&members, &exchange->members, err) && rpc_client_ask(exchange, err);
}

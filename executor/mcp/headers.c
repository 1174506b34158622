#include "executor/mcp/headers.h"

#include "common/digest.h"
#include "common/http_tool_limits.h"

#define LINE_BYTES (64 * KIB)
#define WRAPPED "=?base64?"
enum { NAME_BYTES = 128 };

static bool is_plain(struct str value)
{
    for (size_t i = 0; i < value.len; i++)
        if (value.ptr[i] < ' ' || value.ptr[i] > '~')
            return false;
    return value.len && str_trim(value).len == value.len && !str_starts(value, STR(WRAPPED));
}

static bool add(struct curl_slist **list, const char *prefix, struct str name, struct str value,
                struct error *err)
{
    CLEANUP(buf_release) struct buf line = buf_with_limit(LINE_BYTES);
    buf_printf(&line, "%s%.*s: ", prefix, STR_ARG(name));
    if (is_plain(value)) {
        buf_add(&line, value);
    } else {
        buf_add_text(&line, WRAPPED);
        digest_add_base64(&line, value);
        buf_add_text(&line, "?=");
    }
    struct str text;
    return buf_finish(&line, &text, err) && curl_util_list_add(list, text.ptr, err);
}

/* The arguments that the pinned schema marks with x-mcp-header. */
// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static bool add_mirrored(struct curl_slist **list, const struct json *schema,
                         const struct json *value, struct error *err)
{
    JSON_EACH (property, json_get(schema, "properties")) {
        const struct json *given = json_find(value, property->key);
        if (given && !add_mirrored(list, property, given, err))
            return false;
    }
    const struct str name = json_get_string(schema, "x-mcp-header");
    if (!name.ptr || !(value->text.ptr || value->type == JSON_BOOL))
        return true;
    if (!str_is_name(name, HTTP_TOOL_TOKEN_MARKS, NAME_BYTES))
        return fail(err, ERR_INVALID, "its tool names a malformed header");
    const struct str truth = str_from(value->truth ? "true" : "false");
    return add(list, "Mcp-Param-", name, value->type == JSON_BOOL ? truth : value->text, err);
}

static bool add_routing(const struct exchange *exchange, struct curl_slist **list,
                        struct error *err)
{
    const struct json *tool = exchange->definition;
    return add(list, "Mcp-", STR("Method"), str_from(exchange->method), err) &&
           (!tool || (add(list, "Mcp-", STR("Name"), json_get_string(tool, "name"), err) &&
                      add_mirrored(list, json_get(tool, "inputSchema"), exchange->arguments, err)));
}

bool headers_add(const struct rpc_client *link, const struct exchange *exchange,
                 struct curl_slist **list, struct error *err)
{
    const struct str version = str_from(link->version), session = str_from(link->session);
    return curl_util_list_add(list, "Content-Type: application/json", err) &&
           curl_util_list_add(list, "Accept: application/json, text/event-stream", err) &&
           curl_util_list_add(list, "Expect:", err) &&
           (!version.len || add(list, "MCP-", STR("Protocol-Version"), version, err)) &&
           (!session.len || add(list, "Mcp-", STR("Session-Id"), session, err)) &&
           (!exchange || !rpc_client_is_stateless(link) || add_routing(exchange, list, err));
}

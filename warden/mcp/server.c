#include "warden/mcp/server.h"
#include "warden/policy/catalog.h"

#define STATELESS_VERSION "2026-07-28"
#define LAST_HANDSHAKE_VERSION "2025-11-25"
#define HANDSHAKE_VERSIONS LAST_HANDSHAKE_VERSION " 2025-06-18 2025-03-26 2024-11-05"

#define INSTRUCTIONS                                                                              \
    "Each call is judged by rules, and some wait for a person's approval. A call that answers "   \
    "\"pending\" has not finished: get its result with " CATALOG_RESULT_TOOL ". A refusal gives " \
    "its reason; do not try to get around it."

#define RESULT_TOOL                                                                               \
    "{\"name\":\"" CATALOG_RESULT_TOOL "\",\"description\":\"Wait for the result of a call that " \
    "answered 'pending'. If this answers 'pending' too, call it again. With 'part', read output " \
    "that was too long for a result.\",\"inputSchema\":{\"type\":\"object\",\"properties\":{"     \
    "\"request_id\":{\"type\":\"string\",\"description\":\"From the earlier answer.\"},"          \
    "\"part\":{\"type\":\"string\",\"description\":\"As that answer names it.\"},"                \
    "\"offset\":{\"type\":\"integer\",\"description\":\"The first byte to read of the part.\"},"  \
    "\"length\":{\"type\":\"integer\",\"description\":\"Bytes at most; 32768 by default.\"}"      \
    "},\"required\":[\"request_id\"],\"additionalProperties\":false}}"

enum { OK = 200, ACCEPTED = 202, BAD_REQUEST = 400, NOT_FOUND = 404 };
enum { CACHE_MS = 10000 }; /* the rules can be reloaded at any time */

/* Yields true, for "return refuse(...)". */
static bool refuse(struct mcp_answer *answer, unsigned status, const struct rpc *rpc,
                   enum rpc_code code, const char *text)
{
    answer->status = status;
    rpc_write_error(answer->body, rpc->id, code, text);
    return true;
}

static void put_versions(struct doc out, const char *key)
{
    const struct doc versions = doc_array(out, key);
    for (struct str rest = STR(STATELESS_VERSION " " HANDSHAKE_VERSIONS), one; rest.len;) {
        str_cut(rest, ' ', &one, &rest);
        doc_string(versions, NULL, one);
    }
}

static bool refuse_version(struct mcp_answer *answer, const struct rpc *rpc, struct str version)
{
    answer->status = BAD_REQUEST;
    CLEANUP(doc_release) struct doc message = rpc_new_message();
    const struct doc error =
        rpc_add_error(message, rpc->id, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version");
    const struct doc data = doc_object(error, "data");
    put_versions(data, "supported");
    doc_string(data, "requested", version);
    doc_write(message, answer->body);
    return true;
}

static bool header_says(struct str header, struct str value)
{
    CLEANUP(buf_release) struct buf room = buf_with_limit(2 * RPC_MAX_BYTES);
    struct str wrapped = {0};
    struct error ignored = {0};
    rpc_add_wrapped(&room, value);
    return str_equal(str_trim(header), value) ||
           (buf_finish(&room, &wrapped, &ignored) && str_equal(str_trim(header), wrapped));
}

/* True if it has made the answer. */
static bool refuse_envelope(const struct mcp_headers *headers, const struct rpc *rpc,
                            struct mcp_answer *answer)
{
    const struct str declared = str_trim(headers->version);
    if (!rpc->stateless && !str_is(declared, STATELESS_VERSION) &&
        !str_is(rpc->method, "server/discover"))
        return declared.len && !str_is_among(declared, HANDSHAKE_VERSIONS) &&
               !str_is(rpc->method, "initialize") && refuse_version(answer, rpc, declared);

    if (!rpc->version.len ||
        !json_is(json_get(rpc->meta, RPC_META "clientCapabilities"), JSON_OBJECT))
        return refuse(answer, BAD_REQUEST, rpc, RPC_INVALID_PARAMS,
                      "params._meta needs " RPC_META "protocolVersion and " RPC_META
                      "clientCapabilities");
    if (!header_says(headers->version, rpc->version) ||
        !header_says(headers->method, rpc->method) ||
        (str_is(rpc->method, "tools/call") &&
         !header_says(headers->name, json_get_string(rpc->params, "name"))))
        return refuse(
            answer, BAD_REQUEST, rpc, RPC_HEADER_MISMATCH,
            "MCP-Protocol-Version, Mcp-Method and Mcp-Name have to say what the body does");
    return !str_is(rpc->version, STATELESS_VERSION) && refuse_version(answer, rpc, rpc->version);
}

static void put_identity(struct doc out, const char *key)
{
    const struct doc info = doc_object(out, key);
    doc_text(info, "name", "warden");
    doc_text(info, "version", WARDEN_VERSION);
}

static void put_capabilities(struct doc out)
{
    doc_object(doc_object(out, "capabilities"), "tools");
    doc_text(out, "instructions", INSTRUCTIONS);
}

static void put_stateless_trailer(struct doc out)
{
    doc_int(out, "ttlMs", CACHE_MS);
    doc_text(out, "cacheScope", "private");
    put_identity(doc_object(out, "_meta"), RPC_META "serverInfo");
}

static void put_handshake(struct doc out, const struct rpc *rpc)
{
    const struct str wanted = json_get_string(rpc->params, "protocolVersion");
    doc_string(out, "protocolVersion",
               str_is_among(wanted, HANDSHAKE_VERSIONS) ? wanted : STR(LAST_HANDSHAKE_VERSION));
    put_identity(out, "serverInfo");
    put_capabilities(out);
}

static bool put_tools(struct doc out, const struct mcp_caller *caller, struct error *err)
{
    const struct doc tools = doc_array(out, "tools");
    if (!catalog_put(caller->arena, tools, caller->rules,
                     rules_agent(caller->rules, caller->bearer->name), caller->session,
                     caller->bearer->tools, CATALOG_MCP, err))
        return false;
    doc_raw(tools, NULL, STR(RESULT_TOOL));
    return true;
}

static bool answer_request(const struct mcp_caller *caller, const struct rpc *rpc,
                           struct mcp_answer *answer, struct error *err)
{
    /* Before 2026-07-28, clients take any other status for a fault of the transport. */
    const unsigned malformed = rpc->stateless ? BAD_REQUEST : OK;
    if (!str_is_among(rpc->method, rpc->stateless ? "server/discover tools/list tools/call"
                                                  : "initialize ping tools/list tools/call"))
        return refuse(answer, rpc->stateless ? NOT_FOUND : OK, rpc, RPC_NO_METHOD,
                      "Method not found: warden offers tools alone");
    if (str_is(rpc->method, "tools/call")) {
        return mcp_call_new(caller, rpc, &answer->call, err) ||
               (err->kind == ERR_INVALID &&
                refuse(answer, malformed, rpc, RPC_INVALID_PARAMS, err->text));
    }
    if (json_get_string(rpc->params, "cursor").len)
        return refuse(answer, malformed, rpc, RPC_INVALID_PARAMS, "the list has only one page");

    CLEANUP(doc_release) struct doc message = rpc_new_message();
    const struct doc out = rpc_add_result(message, rpc);
    if (str_is(rpc->method, "initialize")) {
        answer->initialized = true;
        put_handshake(out, rpc);
    } else if (str_is(rpc->method, "server/discover")) {
        put_versions(out, "supportedVersions");
        put_capabilities(out);
    } else if (str_is(rpc->method, "tools/list") && !put_tools(out, caller, err)) {
        return false;
    }
    if (rpc->stateless)
        put_stateless_trailer(out);
    doc_write(message, answer->body);
    return true;
}

bool mcp_server_answer(const struct mcp_caller *caller, const struct mcp_headers *headers,
                       struct str message, struct mcp_answer *answer, struct error *err)
{
    struct rpc rpc;
    enum rpc_code code;
    if (!rpc_parse(caller->arena, message, &rpc, &code, err))
        return err->kind == ERR_INVALID && refuse(answer, BAD_REQUEST, &rpc, code, err->text);
    if (!rpc.id) {
        const struct json *cancelled = rpc_cancelled_id(&rpc);
        answer->status = ACCEPTED;
        return !cancelled || mcp_call_new_cancel(caller, cancelled, &answer->cancel, err);
    }
    answer->status = OK;
    return refuse_envelope(headers, &rpc, answer) || answer_request(caller, &rpc, answer, err);
}

#include "warden/mcp/rpc.h"
#include "common/digest.h"

bool rpc_is_id(const struct json *value)
{
    int64_t number = 0;
    return json_is(value, JSON_STRING) ||
           (json_is(value, JSON_NUMBER) && str_to_int(value->text, &number));
}

bool rpc_parse(struct arena *arena, struct str text, struct rpc *out, enum rpc_code *code,
               struct error *err)
{
    *out = (struct rpc){0};
    const struct json *root = NULL;
    *code = RPC_PARSE_ERROR;
    if (!json_parse(arena, text, JSON_MESSAGE_DEPTH, &root, err))
        return false;
    *code = RPC_INVALID_REQUEST;
    if (root->type != JSON_OBJECT)
        return fail(err, ERR_INVALID, "a message is one JSON object; batches are not taken");
    if (!json_get(root, "method") && (json_get(root, "result") || json_get(root, "error")))
        return true;

    const struct json *id = json_get(root, "id");
    if (id && !rpc_is_id(id))
        return fail(err, ERR_INVALID, "\"id\" must be a string or an integer");
    out->id = id;
    out->method = json_get_string(root, "method");
    if (!str_is(json_get_string(root, "jsonrpc"), "2.0") || out->method.len == 0)
        return fail(err, ERR_INVALID, "a message needs \"jsonrpc\": \"2.0\" and a \"method\"");
    const struct json *params = json_get(root, "params");
    if (params && params->type != JSON_OBJECT && params->type != JSON_NULL)
        return fail(err, ERR_INVALID, "\"params\" must be an object");
    out->params = json_is(params, JSON_OBJECT) ? params : NULL;
    out->meta = json_get(out->params, "_meta");
    out->stateless = json_get(out->meta, RPC_META "protocolVersion") != NULL;
    out->version = json_get_string(out->meta, RPC_META "protocolVersion");
    return true;
}

const struct json *rpc_cancelled_id(const struct rpc *rpc)
{
    const struct json *id = json_get(rpc->params, "requestId");
    return !rpc->id && str_is(rpc->method, "notifications/cancelled") && rpc_is_id(id) ? id : NULL;
}

struct doc rpc_new_message(void)
{
    const struct doc message = doc_new_object(RPC_REPLY_BYTES);
    doc_text(message, "jsonrpc", "2.0");
    return message;
}

struct doc rpc_add_result(struct doc message, const struct rpc *request)
{
    doc_value(message, "id", request->id);
    const struct doc result = doc_object(message, "result");
    if (request->stateless)
        doc_text(result, "resultType", "complete");
    return result;
}

struct doc rpc_add_error(struct doc message, const struct json *id, enum rpc_code code,
                         const char *text)
{
    doc_value(message, "id", id ?: &(struct json){.type = JSON_NULL});
    const struct doc error = doc_object(message, "error");
    doc_int(error, "code", code);
    doc_text(error, "message", text);
    return error;
}

void rpc_write_error(struct buf *out, const struct json *id, enum rpc_code code, const char *text)
{
    CLEANUP(doc_release) struct doc message = rpc_new_message();
    rpc_add_error(message, id, code, text);
    doc_write(message, out);
}

void rpc_add_wrapped(struct buf *out, struct str value)
{
    buf_add_text(out, "=?base64?");
    digest_add_base64(out, value);
    buf_add_text(out, "?=");
}

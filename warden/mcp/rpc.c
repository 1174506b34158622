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

static void open_message(struct buf *out)
{
    buf_add_byte(out, '{'); /* with no comma, whatever frames it */
    json_put_text(out, "jsonrpc", "2.0");
}

void rpc_open_result(struct buf *out, const struct rpc *request)
{
    open_message(out);
    json_put_value(out, "id", request->id);
    json_open(out, "result", '{');
    if (request->stateless)
        json_put_text(out, "resultType", "complete");
}

void rpc_open_error(struct buf *out, const struct json *id, enum rpc_code code, const char *text)
{
    open_message(out);
    if (id)
        json_put_value(out, "id", id);
    else
        json_put_null(out, "id");
    json_open(out, "error", '{');
    json_put_int(out, "code", code);
    json_put_text(out, "message", text);
}

void rpc_open_notification(struct buf *out, const char *method)
{
    open_message(out);
    json_put_text(out, "method", method);
    json_open(out, "params", '{');
}

void rpc_close(struct buf *out)
{
    json_close(out, '}');
    json_close(out, '}');
}

void rpc_add_wrapped(struct buf *out, struct str value)
{
    buf_add_text(out, "=?base64?");
    digest_add_base64(out, value);
    buf_add_text(out, "?=");
}

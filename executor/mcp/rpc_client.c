#include "executor/mcp/rpc_client.h"

#include "executor/mcp/mend.h"

#define TREE_BYTES (128 * MIB)
#define CONVERSATION_BYTES (32 * MIB)
#define META "io.modelcontextprotocol/"
enum { ID_BYTES = 256 };

bool rpc_client_is_stateless(const struct rpc_client *rpc)
{
    return str_is(str_from(rpc->version), RPC_CLIENT_STATELESS);
}

bool rpc_client_is_answered(const struct exchange *exchange)
{
    return exchange->result || exchange->error;
}

void rpc_client_release_exchange(struct exchange *exchange)
{
    arena_release(&exchange->arena);
}

bool rpc_client_count(struct conversation *conversation, size_t bytes, size_t pending,
                      struct error *err)
{
    conversation->received += bytes;
    if (conversation->received <= CONVERSATION_BYTES && pending <= RPC_CLIENT_MESSAGE_BYTES)
        return true;
    conversation->job.report->limit = LIMIT_OUTPUT;
    return fail(err, ERR_INVALID, "sent more than %zu MiB in one message, or %zu MiB for one call",
                RPC_CLIENT_MESSAGE_BYTES / MIB, CONVERSATION_BYTES / MIB);
}

static struct buf open_message(void)
{
    struct buf message = buf_with_limit(RPC_CLIENT_MESSAGE_BYTES);
    json_open(&message, NULL, '{');
    json_put_text(&message, "jsonrpc", "2.0");
    return message;
}

static bool send_message(struct conversation *conversation, struct buf *message,
                         struct exchange *exchange, struct error *err)
{
    struct str text;
    json_close(message, '}');
    return buf_finish(message, &text, err) &&
           conversation->rpc->transport->send(conversation, text, exchange, err);
}

bool rpc_client_notify(struct conversation *conversation, const char *method, struct error *err)
{
    CLEANUP(buf_release) struct buf message = open_message();
    json_put_text(&message, "method", method);
    return send_message(conversation, &message, NULL, err);
}

bool rpc_client_ask(struct exchange *exchange, struct error *err)
{
    struct conversation *conversation = exchange->conversation;
    conversation->delivered = conversation->forgotten = false;
    CLEANUP(buf_release) struct buf message = open_message();
    json_put_int(&message, "id", ++conversation->rpc->last_id);
    json_put_text(&message, "method", exchange->method);
    json_open(&message, "params", '{');
    buf_add(&message, exchange->members);
    if (rpc_client_is_stateless(conversation->rpc))
        json_put_raw(&message, "_meta",
                     STR("{\"" META "protocolVersion\":\"" RPC_CLIENT_STATELESS "\","
                         "\"" META "clientCapabilities\":{},"
                         "\"" META "clientInfo\":"
                         "{\"name\":\"warden\",\"version\":\"" WARDEN_VERSION "\"}}"));
    json_close(&message, '}');
    return send_message(conversation, &message, exchange, err);
}

static bool take_request(struct conversation *conversation, struct str method,
                         const struct json *id, struct error *err)
{
    if (!str_is(method, "ping")) {
        const bool known =
            str_is_among(method, "sampling/createMessage elicitation/create roots/list");
        return fail(err, ERR_INVALID, "sent a request of its own (%s), which warden refuses",
                    known ? method.ptr : "of an unknown kind");
    }
    if (!(json_is(id, JSON_STRING) || json_is(id, JSON_NUMBER)) || id->text.len > ID_BYTES)
        return fail(err, ERR_INVALID, "sent a ping with a malformed id");
    CLEANUP(buf_release) struct buf message = open_message();
    json_put_value(&message, "id", id);
    json_put_raw(&message, "result", STR("{}"));
    return send_message(conversation, &message, NULL, err);
}

static bool take_answer(struct exchange *exchange, const struct json *message, struct error *err)
{
    const struct json *result = json_get(message, "result"), *error = json_get(message, "error");
    int64_t id = 0, code = 0;
    if (!json_get_int(message, "id", &id) || id != exchange->conversation->rpc->last_id)
        return fail(err, ERR_INVALID, "answered a request that is not open");
    if (result ? error || result->type != JSON_OBJECT : !json_get_int(error, "code", &code))
        return fail(err, ERR_INVALID, "sent a malformed answer");
    const struct json *type = json_get(result, "resultType");
    if (type && !str_is(type->text, "complete"))
        return fail(err, ERR_INVALID, "%s",
                    str_is(type->text, "input_required")
                        ? "sent a request of its own (for more input), which warden refuses"
                        : "answered with a kind of result that warden did not ask for");
    exchange->result = result;
    exchange->error = error;
    return true;
}

static bool parse(struct exchange *exchange, struct str text, const struct json **out,
                  struct error *err)
{
    arena_release(&exchange->arena);
    exchange->arena = arena_with_limit(TREE_BYTES);
    return json_parse(&exchange->arena, text, JSON_MESSAGE_DEPTH, out, err);
}

static bool parse_mended(struct exchange *exchange, struct str text, const struct json **out,
                         struct error *err)
{
    CLEANUP(buf_release) struct buf mended = buf_with_limit(TREE_BYTES);
    mend_json(text, &mended);
    return buf_finish(&mended, &text, err) && parse(exchange, text, out, err);
}

bool rpc_client_take(struct exchange *exchange, struct str text, struct error *err)
{
    REQUIRE(!rpc_client_is_answered(exchange));
    const struct json *message = NULL;
    exchange->was_mended = !parse(exchange, text, &message, err);
    /* The parser's own error may quote the text. */
    if ((exchange->was_mended && !parse_mended(exchange, text, &message, err)) ||
        !str_is(json_get_string(message, "jsonrpc"), "2.0"))
        return fail(err, ERR_INVALID, "sent something that is not a JSON-RPC message");

    const struct str method = json_get_string(message, "method");
    const struct json *id = json_get(message, "id");
    if (!method.ptr)
        return take_answer(exchange, message, err);
    if (id)
        return take_request(exchange->conversation, method, id, err);
    if (str_is(method, "notifications/tools/list_changed"))
        exchange->conversation->rpc->tools_changed = true;
    return true;
}

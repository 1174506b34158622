/* An MCP server's stream means the same however it is split, and its answer shows no secret. */
#include "tests/fuzz/fuzz.h"

#include "executor/mcp/reply.h"
#include "executor/mcp/sse.h"

#define SECRET STR("s3cr3t-value")

/* A stream may hold pings. */
static bool send_pong(struct conversation *conversation, struct str message,
                      struct exchange *exchange, struct error *err)
{
    (void)conversation;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    const struct json *json = NULL;
    REQUIRE(!exchange && json_parse(&arena, message, JSON_MESSAGE_DEPTH, &json, err));
    return true;
}

static void capture(struct arena *arena, const struct exchange *exchange)
{
    static struct arena kept;
    static struct filter *filter;
    struct error err = {0};
    if (!filter) {
        kept = arena_with_limit(64 * MIB);
        REQUIRE(filter_new(&kept, (struct str_list){(struct str[]){SECRET}, 1},
                           (struct str_list){0}, &filter, &err));
    }
    struct report report = {.spec = &(struct sandbox_spec){.output = 4 * KIB}, .filter = filter};
    REQUIRE(report_open_streams(&report, NULL, arena, &err));
    if (!FUZZ_ACCEPTS(reply_capture(arena, exchange, &report, &err)))
        return;
    CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
    const struct json *json = NULL;
    report_write(&report, &out);
    REQUIRE(json_parse(arena, fuzz_text(&out), JSON_MESSAGE_DEPTH, &json, &err));
    REQUIRE(str_find(fuzz_text(&out), SECRET) == out.len);
}

/* Writes the answer, or why there is none. */
static void read_in_pieces(struct arena *arena, struct str input, size_t size, struct buf *out)
{
    static const struct transport transport = {.send = send_pong};
    struct conversation conversation = {.rpc = &(struct rpc_client){&transport, .last_id = 1}};
    CLEANUP(rpc_client_release_exchange) struct exchange exchange = {.conversation = &conversation};
    CLEANUP(sse_release) struct sse events = sse_begin(SSE_START);
    struct error err = {0};
    for (; input.len > 0; input = str_skip(input, size)) {
        if (!FUZZ_ACCEPTS(sse_take(&events, &exchange, str_slice(input, 0, size), &err))) {
            buf_add_text(out, err.text);
            REQUIRE(fuzz_is_visible(fuzz_text(out)));
            return;
        }
    }
    if (!rpc_client_is_answered(&exchange))
        return;
    REQUIRE(!exchange.result != !exchange.error);
    json_put_value(out, NULL, exchange.result ?: exchange.error);
    capture(arena, &exchange);
}

FUZZ_TARGET(events)
{
    CLEANUP(buf_release) struct buf whole = buf_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf bytewise = buf_with_limit(16 * MIB);
    read_in_pieces(arena, input, input.len, &whole);
    read_in_pieces(arena, input, 1, &bytewise);
    REQUIRE(str_equal(fuzz_text(&whole), fuzz_text(&bytewise)));
}

/* Whatever an MCP client sends, the answer to it is JSON. */
#include "tests/fuzz/fuzz.h"

#include "warden/mcp/rpc.h"

FUZZ_TARGET(rpc)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    CLEANUP(doc_release) struct doc message = rpc_new_message();
    struct error err = {0};
    struct rpc rpc = {0};
    enum rpc_code code = RPC_INTERNAL_ERROR;
    const struct json *answer = NULL;
    if (!rpc_parse(arena, input, &rpc, &code, &err))
        rpc_add_error(message, rpc.id, code, err.text);
    else if (rpc.id)
        rpc_add_result(message, &rpc);
    else
        return;
    doc_write(message, &out);
    REQUIRE(!rpc.id || rpc_is_id(rpc.id));
    REQUIRE(json_parse(arena, fuzz_text(&out), JSON_MESSAGE_DEPTH, &answer, &err));
}

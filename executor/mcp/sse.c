#include "executor/mcp/sse.h"

struct sse sse_begin(void)
{
    return (struct sse){.data = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES),
                        .line = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES)};
}

static bool end_line(struct sse *sse, struct exchange *exchange, struct error *err)
{
    struct str line, field, value, message;
    if (!buf_finish(&sse->line, &line, err))
        return false;
    str_cut(line, ':', &field, &value);
    if (str_is(field, "data") && str_trim(value).len) {
        buf_add(&sse->data, value);
        buf_add_byte(&sse->data, '\n');
    }
    buf_clear(&sse->line);
    if (line.len || !sse->data.len)
        return true;
    const bool taken =
        buf_finish(&sse->data, &message, err) && rpc_client_take(exchange, message, err);
    buf_clear(&sse->data);
    return taken;
}

bool sse_take(struct sse *sse, struct exchange *exchange, struct str bytes, struct error *err)
{
    for (size_t i = 0; i < bytes.len && !rpc_client_is_answered(exchange); i++) {
        const char byte = bytes.ptr[i];
        const bool ends_line = byte == '\r' || (byte == '\n' && !sse->after_return);
        sse->after_return = byte == '\r';
        if (ends_line && !end_line(sse, exchange, err))
            return false;
        if (!ends_line && byte != '\n')
            buf_add_byte(&sse->line, byte);
    }
    return true;
}

size_t sse_pending(const struct sse *sse)
{
    return sse->data.len + sse->line.len;
}

void sse_release(struct sse *sse)
{
    buf_release(&sse->data);
    buf_release(&sse->line);
}

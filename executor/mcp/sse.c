#include "executor/mcp/sse.h"

struct sse sse_begin(void)
{
    return (struct sse){.data = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES),
                        .line = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES)};
}

static bool end_line(struct sse *events, struct exchange *exchange, struct error *err)
{
    struct str line, field, value, message;
    if (!buf_finish(&events->line, &line, err))
        return false;
    str_cut(line, ':', &field, &value);
    if (str_is(field, "data") && str_trim(value).len) {
        buf_add(&events->data, value);
        buf_add_byte(&events->data, '\n');
    }
    buf_clear(&events->line);
    if (line.len || !events->data.len)
        return true;
    const bool taken =
        buf_finish(&events->data, &message, err) && rpc_client_take(exchange, message, err);
    buf_clear(&events->data);
    return taken;
}

bool sse_take(struct sse *events, struct exchange *exchange, struct str bytes, struct error *err)
{
    for (size_t i = 0; i < bytes.len && !rpc_client_is_answered(exchange); i++) {
        const char byte = bytes.ptr[i];
        const bool ends_line = byte == '\r' || (byte == '\n' && !events->after_return);
        events->after_return = byte == '\r';
        if (ends_line && !end_line(events, exchange, err))
            return false;
        if (!ends_line && byte != '\n')
            buf_add_byte(&events->line, byte);
    }
    return true;
}

size_t sse_pending(const struct sse *events)
{
    return events->data.len + events->line.len;
}

void sse_release(struct sse *events)
{
    buf_release(&events->data);
    buf_release(&events->line);
}

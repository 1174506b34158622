#include "executor/mcp/sse.h"

#include "common/text.h"

#include <stdio.h>
#include <string.h>

struct sse sse_begin(struct sse_place place)
{
    struct sse sse = {.place = place,
                      .data = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES),
                      .line = buf_with_limit(2 * RPC_CLIENT_MESSAGE_BYTES)};
    memcpy(sse.id, place.last_id, sizeof sse.id);
    return sse;
}

static void take_field(struct sse *sse, struct str line)
{
    struct str field, value;
    str_cut(line, ':', &field, &value);
    const struct str bare = str_trim(value);
    int64_t ms = 0;
    if (str_is(field, "data") && bare.len) {
        buf_add(&sse->data, value);
        buf_add_byte(&sse->data, '\n');
    } else if (str_is(field, "id")) {
        const bool fits = bare.len < sizeof sse->id && !text_has_control(bare);
        snprintf(sse->id, sizeof sse->id, "%.*s", STR_ARG(fits ? bare : STR("")));
    } else if (str_is(field, "retry") && str_to_int(bare, &ms) && ms >= 0) {
        sse->place.retry_ms = ms;
    }
}

static bool end_line(struct sse *sse, struct exchange *exchange, struct error *err)
{
    struct str line, message;
    if (!buf_finish(&sse->line, &line, err))
        return false;
    if (line.len)
        take_field(sse, line);
    else
        memcpy(sse->place.last_id, sse->id, strlen(sse->id) + 1);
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

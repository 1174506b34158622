#include "executor/mcp/events.h"

struct events events_begin(void)
{
    return (struct events){.data = buf_with_limit(2 * LINK_MESSAGE_BYTES),
                           .line = buf_with_limit(2 * LINK_MESSAGE_BYTES)};
}

static bool end_line(struct events *events, struct exchange *exchange, struct error *err)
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
        buf_finish(&events->data, &message, err) && link_take(exchange, message, err);
    buf_clear(&events->data);
    return taken;
}

bool events_take(struct events *events, struct exchange *exchange, struct str bytes,
                 struct error *err)
{
    for (size_t i = 0; i < bytes.len && !link_is_answered(exchange); i++) {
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

size_t events_pending(const struct events *events)
{
    return events->data.len + events->line.len;
}

void events_release(struct events *events)
{
    buf_release(&events->data);
    buf_release(&events->line);
}

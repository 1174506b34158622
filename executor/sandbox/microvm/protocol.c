#include "executor/sandbox/microvm/protocol.h"

#include <string.h>

bool protocol_parse_event(struct str bytes, struct event *out)
{
    if (bytes.len != sizeof *out)
        return false;
    memcpy(out, bytes.ptr, sizeof *out);
    /* Time and output are the host's to judge. */
    const bool is_guests = out->limit == LIMIT_NONE || out->limit == LIMIT_CPU ||
                           out->limit == LIMIT_MEMORY || out->limit == LIMIT_PROCESSES ||
                           out->limit == LIMIT_DISK;
    return is_guests && out->kind >= EVENT_STARTED && out->kind <= EVENT_ENDED &&
           out->has_work <= 1 && out->error_kind <= ERR_RETRY &&
           memchr(out->text, '\0', sizeof out->text);
}

struct event protocol_refusal(const struct error *why)
{
    struct event event = {.kind = EVENT_REFUSED, .error_kind = (uint8_t)why->kind};
    memcpy(event.text, why->text, strnlen(why->text, sizeof event.text - 1));
    return event;
}

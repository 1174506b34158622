#include "executor/sandbox/microvm/protocol.h"

#include <string.h>

bool protocol_parse_news(struct str bytes, struct news *out)
{
    if (bytes.len != sizeof *out)
        return false;
    memcpy(out, bytes.ptr, sizeof *out);
    /* Time and output are the host's to judge. */
    const bool is_guests = out->limit == LIMIT_NONE || out->limit == LIMIT_CPU ||
                           out->limit == LIMIT_MEMORY || out->limit == LIMIT_PROCESSES ||
                           out->limit == LIMIT_DISK;
    return is_guests && out->kind >= NEWS_STARTED && out->kind <= NEWS_ENDED &&
           out->has_work <= 1 && out->error_kind <= ERR_RETRY &&
           memchr(out->text, '\0', sizeof out->text);
}

struct news protocol_refusal(const struct error *why)
{
    struct news news = {.kind = NEWS_REFUSED, .error_kind = (uint8_t)why->kind};
    memcpy(news.text, why->text, strnlen(why->text, sizeof news.text - 1));
    return news;
}

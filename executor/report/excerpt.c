#include "executor/report/excerpt.h"

#include "common/text.h"

#include <sys/param.h>

/* The length of the character, or the CRLF, that starts here. */
static size_t length_at(struct str bytes, size_t at)
{
    uint32_t character = 0;
    const struct str rest = str_skip(bytes, at);
    return str_starts(rest, STR("\r\n")) ? 2 : text_decode(rest, &character);
}

struct marked excerpt_take(const struct excerpt *excerpt, size_t room)
{
    const struct marked rest = excerpt->rest;
    size_t end = MIN(MIN(excerpt->length, room), rest.bytes.len);
    for (size_t back = 1; !excerpt->is_base64 && back <= MIN(end, 3); back++) {
        const size_t len = length_at(rest.bytes, end - back);
        if (len > back) {
            end = back < end ? end - back : len;
            break;
        }
    }
    while (end && end < rest.bytes.len && rest.marks[end - 1] && rest.marks[end])
        end++;
    return marked_slice(rest, 0, end);
}

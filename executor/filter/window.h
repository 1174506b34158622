/* window - a stretch of output, with a mark on each byte that is to be masked. For filter/ alone.
 */
#pragma once
#include "common/str.h"

#include <string.h>

struct window {
    char *bytes;
    unsigned char *marks; /* 0 or 1 */
    size_t len;
};

static inline struct str window_text(const struct window *window)
{
    return (struct str){window->bytes, window->len};
}

static inline void window_mark(struct window *window, size_t from, size_t to)
{
    memset(window->marks + from, 1, to - from);
}

/* The nearest place at or before this one where a character starts, in a window of UTF-8. */
static inline size_t window_align(const struct window *window, size_t at)
{
    while (at > 0 && at < window->len && (window->bytes[at] & 0xC0) == 0x80)
        at--;
    return at;
}

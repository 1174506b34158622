/* json_plain - find the bytes that a JSON string holds as they are. For json_read.c and
 * json_write.c, which spend most of their time on these. */
#pragma once
#include "common/str.h"

#include <endian.h>
#include <string.h>

/* How many of sixteen bytes, given in halves as they lie in memory, are plain from the first on. */
static inline size_t json_plain_among(uint64_t first, uint64_t second)
{
    /* The bytes are signed, so those beyond ASCII are below the space too. */
    typedef signed char bytes __attribute__((vector_size(16)));
    typedef uint64_t halves __attribute__((vector_size(16)));
    const bytes some = (bytes)(halves){first, second};
    const halves special = (halves)((some < ' ') | (some == 0x7F) | (some == '"') | (some == '\\'));
    if (special[0])
        return (size_t)__builtin_ctzll(le64toh(special[0])) / 8;
    return special[1] ? 8 + ((size_t)__builtin_ctzll(le64toh(special[1])) / 8) : 16;
}

static inline uint64_t json_plain_half(const char *bytes)
{
    uint64_t half;
    memcpy(&half, bytes, sizeof half);
    return half;
}

/* How many bytes at the start are printable ASCII other than the quote and the backslash. */
static inline size_t json_plain_run(struct str s)
{
    size_t at = 0;
    for (; s.len - at >= 16; at += 16) {
        const size_t run =
            json_plain_among(json_plain_half(s.ptr + at), json_plain_half(s.ptr + at + 8));
        if (run < 16)
            return at + run;
    }
    if (s.len >= 8) { /* halves that overlap, or reach back, take in the rest */
        const size_t second = s.len - 8, first = at < second ? at : second;
        const size_t run =
            json_plain_among(json_plain_half(s.ptr + first), json_plain_half(s.ptr + second));
        return run < 8 ? first + run : second + run - 8;
    }
    while (at < s.len && (signed char)s.ptr[at] >= ' ' && s.ptr[at] != 0x7F && s.ptr[at] != '"' &&
           s.ptr[at] != '\\')
        at++;
    return at;
}

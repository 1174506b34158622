/* json_plain - find the bytes that a JSON string holds as they are. For json_read.c and
 * json_write.c, which spend most of their time on these. */
#pragma once
#include "common/str.h"

#include <string.h>

/* How many bytes at the start are printable ASCII other than the quote and the backslash. */
static inline size_t json_plain_run(struct str s)
{
    /* Sixteen at a time. The bytes are signed, so those beyond ASCII are below the space too. */
    typedef signed char bytes __attribute__((vector_size(16)));
    size_t at = 0;
    for (; s.len - at >= sizeof(bytes); at += sizeof(bytes)) {
        bytes some;
        memcpy(&some, s.ptr + at, sizeof some);
        const bytes special = (some < ' ') | (some == 0x7F) | (some == '"') | (some == '\\');
        uint64_t halves[2];
        memcpy(halves, &special, sizeof halves);
        if (halves[0] | halves[1])
            break;
    }
    while (at < s.len && (signed char)s.ptr[at] >= ' ' && s.ptr[at] != 0x7F && s.ptr[at] != '"' &&
           s.ptr[at] != '\\')
        at++;
    return at;
}

#include "common/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct buf buf_with_limit(size_t limit)
{
    REQUIRE(limit <= SIZE_MAX / 2);
    return (struct buf){.limit = limit};
}

void buf_release(struct buf *buf)
{
    free(buf->ptr);
    *buf = buf_with_limit(buf->limit);
}

void buf_wipe(struct buf *buf)
{
    if (buf->ptr)
        explicit_bzero(buf->ptr, buf->capacity);
    buf_release(buf);
}

void buf_clear(struct buf *buf)
{
    buf->len = 0;
    buf->state = BUF_OK;
    if (buf->ptr)
        buf->ptr[0] = '\0';
}

char *buf_extend(struct buf *buf, size_t len)
{
    if (buf->state == BUF_OK && len > buf->limit - buf->len)
        buf->state = BUF_OVER_LIMIT;
    if (buf->state != BUF_OK)
        return NULL;

    if (buf->len + len >= buf->capacity) {
        const size_t capacity = MIN(MAX(2 * (buf->len + len), 256), buf->limit + 1);
        char *grown = realloc(buf->ptr, capacity);
        if (!grown) {
            buf->state = BUF_NO_MEMORY;
            return NULL;
        }
        buf->ptr = grown;
        buf->capacity = capacity;
    }
    char *room = buf->ptr + buf->len;
    buf->len += len;
    buf->ptr[buf->len] = '\0';
    return room;
}

void buf_add(struct buf *buf, struct str bytes)
{
    char *room = buf_extend(buf, bytes.len);
    if (room && bytes.len)
        memcpy(room, bytes.ptr, bytes.len);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, str_from(text));
}

void buf_add_byte(struct buf *buf, char byte)
{
    char *room = buf_extend(buf, 1);
    if (room)
        *room = byte;
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    char small[256];
    va_list again;
    va_copy(again, args);
    const int len = vsnprintf(small, sizeof small, format, args);
    char *room = buf_extend(buf, len < 0 ? SIZE_MAX : (size_t)len);
    if (room && (size_t)len < sizeof small)
        memcpy(room, small, (size_t)len);
    else if (room)
        vsnprintf(room, (size_t)len + 1, format, again);
    va_end(again);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

bool buf_finish(const struct buf *buf, struct str *out, struct error *err)
{
    if (buf->state == BUF_OVER_LIMIT)
        return fail(err, ERR_INVALID, "it is larger than the limit of %zu bytes", buf->limit);
    if (buf->state == BUF_NO_MEMORY)
        return fail(err, ERR_RETRY, "out of memory");
    *out = (struct str){buf->ptr ? buf->ptr : "", buf->len};
    return true;
}

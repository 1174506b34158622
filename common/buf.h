/* buf - the one way to build bytes: a growing buffer with a cap.
 *
 * Errors:  adding cannot fail on the spot. A buffer that ran over its cap or out of memory ignores
 *          what follows and says so at buf_finish(), the only way to get the bytes out.
 * Memory:  CLEANUP(buf_release) struct buf b = buf_with_limit(n).
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#include <stdarg.h>

struct buf {
    char *ptr;
    size_t len, capacity, limit;
    enum { BUF_OK, BUF_OVER_LIMIT, BUF_NO_MEMORY } state;
};

struct buf buf_with_limit(size_t limit);
void buf_release(struct buf *buf);
void buf_wipe(struct buf *buf);  /* zeroes, then releases: for secrets */
void buf_clear(struct buf *buf); /* empty and sound again; keeps its memory */

void buf_add(struct buf *buf, struct str bytes);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_byte(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF(2, 0);
/* Adds len bytes for the caller to fill in. NULL if the buffer has failed. */
char *buf_extend(struct buf *buf, size_t len);

/* The bytes, followed by a NUL and valid until the buffer next changes.
 * ERR_INVALID if it ran over its cap, ERR_RETRY if out of memory. */
MUST_CHECK bool buf_finish(const struct buf *buf, struct str *out, struct error *err);

/* arena - memory that is freed all at once, and has a cap.
 *
 * Errors:  allocators return NULL or false, with ERR_INVALID at the cap (the input is too big) and
 *          ERR_RETRY when the system has no memory.
 * Memory:  CLEANUP(arena_release) struct arena arena = arena_with_limit(n). Under ASan each
 *          allocation is a malloc of its own, so that overruns show.
 * Threads: one at a time may allocate.
 */
#pragma once
#include "common/buf.h"

struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    size_t used, limit;
};

struct arena arena_with_limit(size_t limit);
void arena_release(struct arena *arena); /* leaves it empty, to be used again */

/* Zeroed room for count items. A count of 0 succeeds. */
MUST_CHECK void *arena_alloc(struct arena *arena, size_t count, size_t size, struct error *err);
#define ARENA_NEW(arena, type, count, err) ((type *)arena_alloc(arena, count, sizeof(type), err))

/* Makes room for one more item in an array of `count` that only this function has grown (NULL when
 * count is 0), and returns the array, which may have moved. */
MUST_CHECK void *arena_grow(struct arena *arena, void *items, size_t count, size_t size,
                            struct error *err);
/* Appends a zeroed item to `items`, counts it and yields its address, or NULL. */
#define ARENA_PUSH(arena, items, count, err)                                 \
    ({                                                                       \
        __typeof__(items) grown_ =                                           \
            arena_grow(arena, (void *)(items), count, sizeof *(items), err); \
        grown_ ? &((items) = grown_)[(count)++] : NULL;                      \
    })

/* The strings made here are followed by a NUL. */
MUST_CHECK bool arena_copy(struct arena *arena, struct str s, struct str *out, struct error *err);
MUST_CHECK bool arena_copy_buf(struct arena *arena, const struct buf *buf, struct str *out,
                               struct error *err);
MUST_CHECK bool arena_printf(struct arena *arena, struct str *out, struct error *err,
                             const char *format, ...) PRINTF(4, 5);

/* Calls release(object) when the arena is released, or at once if this fails. */
MUST_CHECK bool arena_own(struct arena *arena, void (*release)(void *), void *object,
                          struct error *err);

#include "common/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The first block is small, since a batch holds an arena for each of its requests. */
#ifdef __SANITIZE_ADDRESS__
enum { FIRST_BLOCK_BYTES = 0, BLOCK_BYTES = 0 };
#else
enum { FIRST_BLOCK_BYTES = 4000, BLOCK_BYTES = 16000 };
#endif

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*release)(void *);
    void *object;
};

struct arena arena_with_limit(size_t limit)
{
    REQUIRE(limit <= SIZE_MAX / 2);
    return (struct arena){.limit = limit};
}

void arena_release(struct arena *arena)
{
    for (const struct arena_cleanup *c = arena->cleanups; c; c = c->next)
        c->release(c->object);
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = arena_with_limit(arena->limit);
}

/* A large allocation gets a block of its own, behind the one that is being filled. */
static struct arena_block *add_block(struct arena *arena, size_t bytes)
{
    const bool alone = bytes >= BLOCK_BYTES / 4 + 1;
    const size_t size = alone ? bytes : arena->blocks ? BLOCK_BYTES : FIRST_BLOCK_BYTES;
    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        return NULL;
    struct arena_block **link = alone && arena->blocks ? &arena->blocks->next : &arena->blocks;
    *block = (struct arena_block){.next = *link, .size = size};
    *link = block;
    return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size, struct error *err)
{
    size_t bytes = 0;
    const size_t room = arena->limit - MIN(arena->used, arena->limit);
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > room) {
        error_set(err, ERR_INVALID, "it is too large or too complex: it needs over %zu KiB",
                  arena->limit / KIB);
        return NULL;
    }
    struct arena_block *block = arena->blocks;
    if (!block || block->used + bytes > block->size)
        block = add_block(arena, bytes);
    if (!block) {
        error_set(err, ERR_RETRY, "out of memory");
        return NULL;
    }
    void *memory = memset(block->bytes + block->used, 0, bytes);
    block->used += roundup(bytes, alignof(max_align_t));
    arena->used += roundup(bytes, alignof(max_align_t));
    return memory;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size, struct error *err)
{
    /* The capacity is implied: 4, then each power of two. */
    if (count != 0 && (count < 4 || !powerof2(count))) {
        memset((char *)items + count * size, 0, size);
        return items;
    }
    void *grown = arena_alloc(arena, MAX(2 * count, 4), size, err);
    if (grown && count)
        memcpy(grown, items, count * size);
    return grown;
}

bool arena_copy(struct arena *arena, struct str s, struct str *out, struct error *err)
{
    char *copy = arena_alloc(arena, s.len + 1, 1, err);
    if (!copy)
        return false;
    if (s.len)
        memcpy(copy, s.ptr, s.len);
    *out = (struct str){copy, s.len};
    return true;
}

bool arena_copy_buf(struct arena *arena, const struct buf *buf, struct str *out, struct error *err)
{
    struct str built = {0};
    return buf_finish(buf, &built, err) && arena_copy(arena, built, out, err);
}

bool arena_printf(struct arena *arena, struct str *out, struct error *err, const char *format, ...)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(arena->limit);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return arena_copy_buf(arena, &text, out, err);
}

bool arena_own(struct arena *arena, void (*release)(void *), void *object, struct error *err)
{
    struct arena_cleanup *cleanup = ARENA_NEW(arena, struct arena_cleanup, 1, err);
    if (!cleanup) {
        release(object);
        return false;
    }
    *cleanup = (struct arena_cleanup){arena->cleanups, release, object};
    arena->cleanups = cleanup;
    return true;
}

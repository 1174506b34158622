#include "executor/report/capture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { NOTE_BYTES = 48 }; /* room for the line that says how much was cut */

/* Where the stream's byte at this position is kept, for as long as it is. */
static size_t place_of(const struct capture *capture, uint64_t position)
{
    const size_t head = capture->capacity / 2;
    return position < head ? position : head + (position - head) % (capture->capacity - head);
}

static void keep(void *context, struct str bytes)
{
    struct capture *capture = context;
    while (bytes.len) {
        const size_t place = place_of(capture, capture->filtered);
        const struct str part = str_slice(bytes, 0, capture->capacity - place);
        memcpy(capture->bytes + place, part.ptr, part.len);
        capture->filtered += part.len;
        bytes = str_skip(bytes, part.len);
    }
}

static void wipe(void *buf)
{
    buf_wipe(buf);
}

bool capture_init(struct capture *capture, size_t capacity, struct filter *filter,
                  struct arena *arena, struct error *err)
{
    REQUIRE(capacity > 0);
    /* Not from the arena, which would zero all of it for the few bytes that most jobs print. */
    *capture = (struct capture){.bytes = malloc(capacity), .capacity = capacity};
    if (!capture->bytes)
        return fail(err, ERR_RETRY, "no memory for a job's output");
    sha256_init(&capture->hash);
    if (!arena_own(arena, free, capture->bytes, err) ||
        !(capture->raw = ARENA_NEW(arena, struct buf, 1, err)))
        return false;
    *capture->raw = buf_with_limit(capacity);
    return arena_own(arena, wipe, capture->raw, err) &&
           filter_stream_new(filter, arena, keep, capture, &capture->stream, err);
}

void capture_hash(struct capture *capture, struct str bytes)
{
    if (capture->is_hashed && bytes.len)
        sha256_update(&capture->hash, bytes.len, (const uint8_t *)bytes.ptr);
}

void capture_add(struct capture *capture, struct str bytes)
{
    buf_add(capture->raw, str_slice(bytes, 0, capture->raw->limit - capture->raw->len));
    capture->total += bytes.len;
    capture_hash(capture, bytes);
    filter_stream_add(capture->stream, bytes);
}

void capture_discard(struct capture *capture)
{
    filter_stream_end(capture->stream);
    buf_wipe(capture->raw);
    capture->total = capture->filtered = 0;
    sha256_init(&capture->hash);
}

static void add_range(const struct capture *capture, uint64_t from, uint64_t to, struct buf *out)
{
    const struct str all = {capture->bytes, capture->capacity};
    while (from < to) {
        const size_t place = place_of(capture, from);
        const struct str part = str_slice(all, place, place + (to - from));
        buf_add(out, part);
        from += part.len;
    }
}

static bool is_inside_character(const struct capture *capture, uint64_t position)
{
    return (capture->bytes[place_of(capture, position)] & 0xC0) == 0x80;
}

struct str capture_peek(const struct capture *capture, size_t most, struct buf *room, uint64_t *cut)
{
    most = MIN(most, capture->capacity / 2); /* which the ring holds */
    *cut = capture->filtered - MIN(capture->filtered, most);
    add_range(capture, *cut, capture->filtered, room);
    const size_t settled = room->len;
    const bool is_checked = filter_stream_peek(capture->stream, room) && room->state == BUF_OK;
    const struct str all = {room->ptr, is_checked ? room->len : settled};
    size_t from = all.len - MIN(all.len, most);
    while (from < all.len && (all.ptr[from] & 0xC0) == 0x80)
        from++;
    *cut += from;
    return all.len ? str_skip(all, from) : STR("");
}

uint64_t capture_render(const struct capture *capture, size_t room, struct buf *out)
{
    filter_stream_end(capture->stream);
    if (room > capture->capacity)
        room = capture->capacity;
    if (capture->filtered <= room) {
        add_range(capture, 0, capture->filtered, out);
        return 0;
    }
    const bool noted = room >= 2 * (size_t)NOTE_BYTES;
    const size_t kept = noted ? room - NOTE_BYTES : room;
    /* The byte after the head has to be one that is still kept, to see if a character ends. */
    uint64_t head_end = kept / 2 - (kept / 2 && kept / 2 == capture->capacity / 2);
    uint64_t tail_start = capture->filtered - (kept - kept / 2);
    for (int i = 0; i < 3 && head_end > 0 && is_inside_character(capture, head_end); i++)
        head_end--;
    for (int i = 0;
         i < 3 && tail_start < capture->filtered && is_inside_character(capture, tail_start); i++)
        tail_start++;

    add_range(capture, 0, head_end, out);
    if (noted)
        buf_printf(out, "\n[... %" PRIu64 " bytes cut ...]\n", tail_start - head_end);
    add_range(capture, tail_start, capture->filtered, out);
    return tail_start - head_end;
}

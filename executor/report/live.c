#include "executor/report/live.h"

#include "common/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { PAUSE_MS = 15, LONGEST_DELAY_MS = 1000, STALL_CHECK_MS = 100 };

/* In pieces that a pipe takes at once, so that no write blocks. */
static void pass_on(void *context, struct str text)
{
    struct live *live = context;
    while (text.len && !live->broken) {
        struct pollfd events[] = {{live->fd, POLLOUT, 0}, {live->stop_fd, POLLIN, 0}};
        poll(events, ARRAY_LEN(events), STALL_CHECK_MS);
        if (!events[0].revents) {
            live->broken = events[1].revents || clock_monotonic_ms() > live->deadline;
            continue;
        }
        const ssize_t written = write(live->fd, text.ptr, str_slice(text, 0, PIPE_BUF).len);
        if (written >= 0)
            text = str_skip(text, (size_t)written);
        else
            live->broken = errno != EINTR && errno != EAGAIN;
    }
}

static void feed(struct live *live, struct str bytes)
{
    if (bytes.len == 0 || live->broken)
        return;
    struct error ignored;
    if (!live->stream) {
        live->arena = arena_with_limit(64 * MIB);
        if (!filter_stream_new(live->filter, &live->arena, pass_on, live, &live->stream,
                               &ignored)) {
            live->broken = true;
            return;
        }
    }
    if (!live->unflushed)
        live->began_at = clock_monotonic_ms();
    live->unflushed = true;
    filter_stream_add(live->stream, bytes);
    live->inside_line = !str_ends(bytes, STR("\n"));
}

static void feed_held(struct live *live)
{
    feed(live, (struct str){live->line, TAKE_LEAVING(live->held, 0)});
}

static void pass_drawing(struct live *live, const struct buf *drawing)
{
    struct str text;
    if (buf_finish(drawing, &text, &(struct error){0}))
        pass_on(live, text);
    else
        live->broken = true;
}

static void draw(struct live *live, struct str bytes)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf drawing = buf_with_limit(16 * MIB);
    struct marked marked;
    if (filter_mark(live->filter, &arena, bytes, &marked, &(struct error){0}))
        screen_add(&live->screen, marked, &drawing);
    else
        live->broken = true;
    pass_drawing(live, &drawing);
}

void live_add(struct live *live, struct str bytes)
{
    if (live->is_screen) {
        draw(live, bytes);
        return;
    }
    const char *last = memrchr(bytes.ptr, '\n', bytes.len);
    size_t ready = last ? (size_t)(last + 1 - bytes.ptr) : 0;
    if ((last ? 0 : live->held) + bytes.len - ready > sizeof live->line)
        ready = bytes.len;
    if (ready) {
        feed_held(live);
        feed(live, str_slice(bytes, 0, ready));
        live->added_at = clock_monotonic_ms();
    }
    memcpy(live->line + live->held, bytes.ptr + ready, bytes.len - ready);
    live->held += bytes.len - ready;
}

void live_tick(struct live *live)
{
    const int64_t now = clock_monotonic_ms();
    if (live->unflushed && !live->inside_line &&
        (now - live->added_at >= PAUSE_MS || now - live->began_at >= LONGEST_DELAY_MS)) {
        filter_stream_flush(live->stream);
        live->unflushed = false;
    }
}

void live_end(struct live *live)
{
    CLEANUP(buf_release) struct buf drawing = buf_with_limit(KIB);
    if (live->is_screen) {
        screen_end(&live->screen, &drawing);
        pass_drawing(live, &drawing);
    }
    feed_held(live);
    if (live->stream)
        filter_stream_end(TAKE(live->stream));
    arena_release(&live->arena);
}

/* Output passes two windows. The raw one is searched for secrets that scrubbing would damage; the
 * clean one for everything. Each keeps its last `reach` bytes for the next round, so whatever is no
 * longer than that is seen whole. */
#include "executor/filter/filter.h"

#include "executor/filter/credential_patterns.h"
#include "executor/filter/private_keys.h"
#include "executor/filter/scrub.h"
#include "executor/filter/secret_match.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum {
    LEAST_REACH = 16 * KIB,
    REACH_PER_SECRET_BYTE = 16,
    WINDOW_IN_REACHES = 5,
    CONTEXT_BYTES = 256, /* of text that has left, for patterns that look behind */
    SEARCH_STEP = 256,   /* places tried between two looks at the clock */
};
/* The processor time that an operator's patterns get. Sound ones need a hundredth of it. */
#define BUDGET_NS INT64_C(1000000000)
#define BUDGET_NS_PER_BYTE 500

struct filter {
    struct secret_match *matcher;
    const struct regex **patterns; /* the built-in one, then the operator's */
    size_t pattern_count;
    size_t reach, full;
    int64_t budget_ns;
    uint64_t masked;
};

struct filter_stream {
    struct filter *filter;
    filter_sink *sink;
    void *context;
    struct window raw, clean;
    struct scrub scrub;
    size_t used; /* the most that either window has held */

    /* Places in the clean window. */
    size_t sent;
    size_t *resume; /* where each pattern's search goes on */
    size_t open_key;
    size_t open_match; /* the end of a match that ran into the window's end, or 0 */

    struct scrub_origin *origin; /* or NULL: it is told of each mask */
    size_t gone;                 /* from the start of the clean window */

    bool in_mask, withheld, ended, has_masks;
};

bool filter_new(struct arena *arena, struct str_list secrets, struct str_list patterns,
                struct filter **out, struct error *err)
{
    struct filter *filter = ARENA_NEW(arena, struct filter, 1, err);
    if (!filter)
        return false;
    *filter = (struct filter){
        .pattern_count = 1 + patterns.count, .reach = LEAST_REACH, .budget_ns = BUDGET_NS};
    for (size_t i = 0; i < secrets.count; i++)
        filter->reach = MAX(filter->reach, REACH_PER_SECRET_BYTE * secrets.items[i].len);
    filter->full = WINDOW_IN_REACHES * filter->reach;
    filter->patterns = ARENA_NEW(arena, const struct regex *, filter->pattern_count, err);
    if (!filter->patterns || !credential_patterns_get(&filter->patterns[0], err) ||
        !secret_match_new(arena, secrets, filter->full + SCRUB_MOST, &filter->matcher, err))
        return false;
    for (size_t i = 0; i < patterns.count; i++)
        if (!regex_new(arena, patterns.items[i], REGEX_MASK, &filter->patterns[1 + i], err))
            return fail_context(err, "mask pattern %zu", i + 1);
    *out = filter;
    return true;
}

uint64_t filter_masked(const struct filter *filter)
{
    return filter->masked;
}

static void stream_wipe(void *pointer)
{
    struct filter_stream *stream = pointer;
    explicit_bzero(stream->raw.bytes, stream->used);
    explicit_bzero(stream->clean.bytes, stream->used);
    free(stream->raw.bytes);
}

bool filter_stream_new(struct filter *filter, struct arena *arena, filter_sink *sink, void *context,
                       struct filter_stream **out, struct error *err)
{
    struct filter_stream *stream = ARENA_NEW(arena, struct filter_stream, 1, err);
    size_t *resume = ARENA_NEW(arena, size_t, filter->pattern_count, err);
    if (!stream || !resume)
        return false;
    /* Not from the arena, which would zero all of it for the few bytes that most jobs print. */
    const size_t size = filter->full + SCRUB_MOST;
    char *room = malloc(4 * size);
    if (!room)
        return fail(err, ERR_RETRY, "no memory for the output filter");
    *stream = (struct filter_stream){
        .filter = filter,
        .sink = sink,
        .context = context,
        .raw = {room, (unsigned char *)room + size, 0},
        .clean = {room + 2 * size, (unsigned char *)room + 3 * size, 0},
        .resume = resume,
    };
    *out = stream;
    return arena_own(arena, stream_wipe, stream, err);
}

static int64_t processor_ns(void)
{
    struct timespec now;
    REQUIRE(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Marks the matches that start before `limit`. False if that could not be done, or not in time. */
static bool mark_pattern(struct filter_stream *stream, size_t index, size_t limit)
{
    struct filter *filter = stream->filter;
    struct window *window = &stream->clean;
    const bool timed = index > 0;
    const int64_t deadline = timed ? processor_ns() + filter->budget_ns : 0;
    size_t at = stream->resume[index];
    while (at < limit) {
        const size_t stop = timed ? window_align(window, MIN(at + SEARCH_STEP, limit)) : limit;
        struct str found;
        struct error ignored;
        if (!regex_find_before(filter->patterns[index], window_text(window), at, stop, &found,
                               &ignored))
            return false;
        if (found.ptr) {
            const size_t start = (size_t)(found.ptr - window->bytes);
            window_mark(window, start, start + found.len);
            if (start + found.len == window->len)
                stream->open_match = window->len;
            if (start + found.len <= at)
                return false;
            at = start + found.len;
        } else {
            at = stop;
        }
        if (timed && (filter->budget_ns = deadline - processor_ns()) < 0)
            return false;
    }
    stream->resume[index] = at;
    return true;
}

/* Nobody knows where such a match would have ended, so it takes the rest of its line. */
static void mark_open_match(struct filter_stream *stream)
{
    struct window *window = &stream->clean;
    const size_t from = stream->open_match;
    const size_t to = from + str_find(str_skip(window_text(window), from), STR("\n"));
    window_mark(window, from, to);
    stream->open_match = to == window->len ? to : 0;
}

static bool mark_clean(struct filter_stream *stream, size_t limit)
{
    struct filter *filter = stream->filter;
    if (stream->open_match)
        mark_open_match(stream);
    secret_match_mark(filter->matcher, &stream->clean);
    private_keys_mark(&stream->clean, &stream->open_key);
    filter->budget_ns += (int64_t)(limit - stream->sent) * BUDGET_NS_PER_BYTE;
    for (size_t i = 0; i < filter->pattern_count; i++)
        if (!mark_pattern(stream, i, limit))
            return false;
    return true;
}

static void send_clean(struct filter_stream *stream, size_t limit)
{
    const struct window *window = &stream->clean;
    for (size_t at = stream->sent, end; at < limit; at = end) {
        const bool marked = window->marks[at];
        const unsigned char *change = memchr(window->marks + at, !marked, limit - at);
        end = change ? (size_t)(change - window->marks) : limit;
        if (marked && stream->origin)
            scrub_mark_origin(stream->origin, stream->gone + at, stream->gone + end);
        stream->has_masks |= marked;
        if (!marked) {
            stream->sink(stream->context, str_slice(window_text(window), at, end));
        } else if (!stream->in_mask) {
            stream->filter->masked++;
            stream->sink(stream->context, STR(FILTER_MASK));
        }
        stream->in_mask = marked;
    }
    stream->sent = limit;
}

static void slide(struct window *window, size_t by)
{
    window->len -= by;
    memmove(window->bytes, window->bytes + by, window->len);
    memmove(window->marks, window->marks + by, window->len);
}

static void drain_clean(struct filter_stream *stream, size_t keep)
{
    struct window *window = &stream->clean;
    const size_t start_of_kept = window_align(window, window->len - keep);
    const size_t limit = MAX(start_of_kept, stream->sent); /* a flush may have sent more */
    stream->used = MAX(stream->used, window->len);
    if (!stream->withheld && !mark_clean(stream, limit)) {
        stream->withheld = stream->has_masks = true;
        if (stream->origin)
            scrub_mark_origin(stream->origin, stream->gone + stream->sent, SIZE_MAX);
        stream->filter->masked++;
        stream->sink(stream->context, STR(FILTER_WITHHELD));
    }
    if (stream->withheld) {
        window->len = 0;
        return;
    }
    send_clean(stream, limit);
    if (!keep)
        return;

    const size_t by = window_align(window, start_of_kept - CONTEXT_BYTES);
    slide(window, by);
    stream->gone += by;
    stream->sent -= by;
    for (size_t i = 0; i < stream->filter->pattern_count; i++)
        stream->resume[i] -= by;
    stream->open_key -= MIN(stream->open_key, by);
    stream->open_match -= MIN(stream->open_match, by);
}

static void drain_raw(struct filter_stream *stream, size_t keep)
{
    const struct filter *filter = stream->filter;
    struct window *window = &stream->raw;
    const size_t limit = window->len - keep;
    if (!scrub_is_plain(window_text(window)))
        secret_match_mark(filter->matcher, window);
    for (size_t at = 0; at < limit;) {
        at = scrub_add(&stream->scrub, window, at, limit, &stream->clean, filter->full);
        stream->used = MAX(stream->used, stream->clean.len);
        if (stream->clean.len >= filter->full)
            drain_clean(stream, filter->reach);
    }
    slide(window, limit);
}

void filter_stream_add(struct filter_stream *stream, struct str bytes)
{
    REQUIRE(!stream->ended);
    struct window *window = &stream->raw;
    while (bytes.len && !stream->withheld) {
        const struct str part = str_slice(bytes, 0, stream->filter->full - window->len);
        memcpy(window->bytes + window->len, part.ptr, part.len);
        memset(window->marks + window->len, 0, part.len);
        window->len += part.len;
        stream->used = MAX(stream->used, window->len);
        bytes = str_skip(bytes, part.len);
        if (window->len == stream->filter->full)
            drain_raw(stream, stream->filter->reach);
    }
}

void filter_stream_flush(struct filter_stream *stream)
{
    REQUIRE(!stream->ended);
    if (stream->withheld)
        return;
    drain_raw(stream, 0);
    drain_clean(stream, 0);
    stream->open_match = 0; /* it has had the rest of its line */
}

void filter_stream_end(struct filter_stream *stream)
{
    if (!stream->ended && !stream->withheld) {
        drain_raw(stream, 0);
        scrub_end(&stream->scrub, &stream->clean);
        drain_clean(stream, 0);
    }
    stream->ended = true;
}

unsigned filter_stream_altered(const struct filter_stream *stream)
{
    return stream->scrub.altered | (stream->has_masks ? ALTERED_MASKED : 0);
}

static void add_to_buf(void *buf, struct str filtered)
{
    if (buf)
        buf_add(buf, filtered);
}

static void copy_window(struct window *to, const struct window *from, size_t len)
{
    memcpy(to->bytes, from->bytes, len);
    memcpy(to->marks, from->marks, len);
    to->len = len;
}

bool filter_stream_peek(const struct filter_stream *stream, struct buf *out)
{
    size_t whole = stream->raw.len;
    while (whole && !str_has(STR("\n\r"), stream->raw.bytes[whole - 1]))
        whole--;
    if (!whole || stream->withheld)
        return true;

    struct filter filter = *stream->filter; /* whose count and budget stay as they are */
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct filter_stream *copy = NULL;
    if (!filter_stream_new(&filter, &arena, add_to_buf, out, &copy, &(struct error){0}))
        return false;
    const struct filter_stream own = TAKE_LEAVING(*copy, *stream);
    copy->filter = own.filter;
    copy->sink = own.sink;
    copy->context = own.context;
    copy->raw = own.raw;
    copy->clean = own.clean;
    copy->resume = memcpy(own.resume, stream->resume, filter.pattern_count * sizeof *own.resume);
    copy_window(&copy->raw, &stream->raw, whole);
    copy_window(&copy->clean, &stream->clean, stream->clean.len);
    filter_stream_end(copy);
    return !copy->withheld;
}

/* One of `out` and `origin` is NULL. */
static unsigned filter_whole(struct filter *filter, struct str text, struct scrub_origin *origin,
                             struct buf *out)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct filter_stream *stream = NULL;
    struct error ignored;
    if (!filter_stream_new(filter, &arena, add_to_buf, out, &stream, &ignored)) {
        filter->masked++;
        add_to_buf(out, STR(FILTER_WITHHELD));
        if (origin)
            memset(origin->marks, 1, text.len);
        return ALTERED_MASKED;
    }
    stream->origin = origin;
    stream->scrub.uncovers = origin && origin->scrub.uncovers;
    filter_stream_add(stream, text);
    filter_stream_end(stream);
    return filter_stream_altered(stream);
}

unsigned filter_text(struct filter *filter, struct str text, struct buf *out)
{
    return filter_whole(filter, text, NULL, out);
}

unsigned filter_put_string(struct filter *filter, struct buf *json, const char *key,
                           struct str text)
{
    CLEANUP(buf_release) struct buf filtered = buf_with_limit(SIZE_MAX / 2);
    struct error ignored;
    const unsigned altered = filter_text(filter, text, &filtered);
    const bool whole = buf_finish(&filtered, &text, &ignored);
    json_put_string(json, key, whole ? text : STR(FILTER_WITHHELD));
    return whole ? altered : ALTERED_MASKED;
}

bool filter_mark(struct filter *filter, struct arena *arena, struct str bytes, struct marked *out,
                 struct error *err)
{
    unsigned char *marks = arena_alloc(arena, bytes.len + 1, 1, err);
    if (!marks)
        return false;
    const uint64_t before = filter->masked;
    filter_whole(filter, bytes, &(struct scrub_origin){{0}, bytes, marks, 0}, NULL);
    /* Exact bytes also show what an escape sequence holds, and text in UTF-16. */
    if (str_has(bytes, '\033') || str_has(bytes, '\0'))
        filter_whole(filter, bytes, &(struct scrub_origin){{.uncovers = true}, bytes, marks, 0},
                     NULL);
    filter->masked = before;

    /* A mask that stands in the place of a password is no secret. */
    *out = (struct marked){bytes, marks};
    struct str run;
    for (struct marked rest = *out; rest.bytes.len;)
        if (marked_take_run(&rest, &run) && str_is(run, FILTER_MASK))
            memset(marks + (run.ptr - bytes.ptr), 0, run.len);
    return true;
}

bool filter_passes(struct filter *filter, struct str bytes)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(bytes.len + MIB);
    struct marked marked;
    struct error ignored;
    const bool passes =
        filter_mark(filter, &arena, bytes, &marked, &ignored) && !marked_has_marks(marked);
    filter->masked += !passes;
    return passes;
}

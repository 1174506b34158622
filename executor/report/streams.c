#include "executor/report/streams.h"

#include "common/digest.h"
#include "common/text.h"
#include "executor/filter/marked.h"

#include <inttypes.h>
#include <sys/param.h>

static const char *const stream_names[] = {"stdout", "stderr"};

/* What was written, for the notice. */
struct shown {
    unsigned altered[2];
    uint64_t cut[2], masked;
    bool has_base64;
    int64_t end; /* of a range */
};

/* A buffer that failed makes the report start again with less. */
static void put_text(struct buf *out, const char *key, const struct buf *text)
{
    json_put_string(out, key, (struct str){text->ptr, text->len});
    if (text->state != BUF_OK)
        out->state = text->state;
}

static uint64_t count_marked(struct marked rest)
{
    uint64_t count = 0;
    for (struct str run; rest.bytes.len;)
        count += marked_take_run(&rest, &run);
    return count;
}

static unsigned put_base64(struct marked bytes, struct shown *shown, struct buf *out)
{
    CLEANUP(buf_release) struct buf exact = buf_with_limit(REPORT_BYTES);
    CLEANUP(buf_release) struct buf encoded = buf_with_limit(REPORT_BYTES);
    const unsigned altered = marked_add(&exact, bytes, MARKED_EXACT);
    digest_add_base64(&encoded, (struct str){exact.ptr, exact.len});
    encoded.state = exact.state == BUF_OK ? encoded.state : exact.state;
    put_text(out, "stdout_base64", &encoded);
    shown->has_base64 = true;
    return altered;
}

/* The length of the character, or the CRLF, that starts here. */
static size_t length_at(struct str bytes, size_t at)
{
    uint32_t character = 0;
    const struct str rest = str_skip(bytes, at);
    return str_starts(rest, STR("\r\n")) ? 2 : text_decode(rest, &character);
}

/* About `room` bytes at most. It ends neither inside a secret nor, as text, inside a character. */
static struct marked excerpt_take(const struct excerpt *excerpt, size_t room)
{
    const struct marked rest = excerpt->rest;
    size_t end = MIN(MIN(excerpt->length, room), rest.bytes.len);
    for (size_t back = 1; !excerpt->is_base64 && back <= MIN(end, 3); back++) {
        const size_t len = length_at(rest.bytes, end - back);
        if (len > back) {
            end = back < end ? end - back : len;
            break;
        }
    }
    while (end && end < rest.bytes.len && rest.marks[end - 1] && rest.marks[end])
        end++;
    return marked_slice(rest, 0, end);
}

static void put_excerpt(const struct excerpt *excerpt, size_t room, struct shown *shown,
                        struct buf *out)
{
    const struct marked piece = excerpt_take(excerpt, room);
    CLEANUP(buf_release) struct buf text = buf_with_limit(REPORT_BYTES);
    unsigned altered = excerpt->is_base64 ? 0 : marked_add(&text, piece, MARKED_TEXT);
    put_text(out, "stdout", &text);
    if (excerpt->is_base64 || (altered & ALTERED_ENCODING))
        altered |= put_base64(piece, shown, out);
    shown->masked += count_marked(piece);

    shown->end = excerpt->offset + (int64_t)piece.bytes.len;
    shown->altered[0] = altered | ((int64_t)piece.bytes.len < excerpt->size ? ALTERED_PARTIAL : 0);
    json_open(out, "range", '{');
    json_put_int(out, "offset", excerpt->offset);
    json_put_int(out, "length", (int64_t)piece.bytes.len);
    json_put_int(out, "size", excerpt->size);
    if (shown->end < excerpt->size)
        json_put_int(out, "next_offset", shown->end);
    json_close(out, '}');
}

/* Where scrubbing has changed a stream that fits, its bytes are looked at again. */
static void put_stream(const struct report *report, size_t index, size_t room, struct shown *shown,
                       struct buf *out)
{
    const struct capture *capture = &report->streams[index];
    CLEANUP(buf_release) struct buf text = buf_with_limit(REPORT_BYTES);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(8 * MIB);
    shown->cut[index] = capture_render(capture, room, &text);
    unsigned altered = capture->total ? filter_stream_altered(capture->stream) : 0;

    /* People judge a dry run by what it shows, so nothing is dropped from it. */
    const bool spells = report->wants_findings && (altered & (ALTERED_CONTROLS | ALTERED_ENCODING));
    struct str raw;
    struct marked exact;
    struct error ignored;
    if ((spells || (altered & ALTERED_ENCODING)) && capture->total <= room &&
        buf_finish(capture->raw, &raw, &ignored) &&
        filter_mark(report->filter, &arena, raw, &exact, &ignored)) {
        buf_clear(&text);
        altered = marked_add(&text, exact, spells ? MARKED_SPELLED : MARKED_TEXT);
        shown->cut[index] = 0;
        shown->masked += count_marked(exact);
        if (index == 0 && !spells)
            put_base64(exact, shown, out);
    }
    put_text(out, stream_names[index], &text);
    shown->altered[index] = altered | (shown->cut[index] ? ALTERED_CUT : 0);
}

static void put_notice(const struct report *report, const struct shown *shown, struct buf *out)
{
    CLEANUP(buf_release) struct buf words = buf_with_limit(2 * KIB);
    const unsigned altered = shown->altered[0] | shown->altered[1] | report->others_altered;
    if (!altered)
        return;
    if (report->excerpt && (altered & ALTERED_PARTIAL)) {
        buf_printf(&words, "This is bytes %" PRId64 " to %" PRId64 " of %" PRId64 ". ",
                   report->excerpt->offset, shown->end, report->excerpt->size);
        if (shown->end < report->excerpt->size)
            buf_printf(&words, "Read on with offset %" PRId64 ". ", shown->end);
    }
    if (altered & ~(unsigned)ALTERED_PARTIAL) {
        buf_add_text(&words, "This is not the exact bytes: ");
        altered_add_phrases(&words, altered);
        buf_add_text(&words, ". ");
    }
    if (shown->has_base64 && (shown->altered[0] & ALTERED_ENCODING))
        buf_add_text(&words, "The base64 has those bytes. ");
    buf_add_text(&words, "Do not write it over a file: edit the file instead.");
    put_text(out, "notice", &words);
}

struct streams_written streams_put(const struct report *report, size_t room, struct buf *out)
{
    struct shown shown = {0};
    room = MIN(room, report->streams[0].capacity);
    if (report->excerpt)
        put_excerpt(report->excerpt, room, &shown, out);
    else
        put_stream(report, 0, room, &shown, out);
    put_stream(report, 1, room, &shown, out);
    shown.altered[0] |= report->masked_before ? ALTERED_MASKED : 0;
    shown.masked += report->masked_before;

    if (shown.cut[0] || shown.cut[1]) {
        json_open(out, "cut", '{');
        for (size_t i = 0; i < 2; i++)
            json_put_int(out, stream_names[i], (int64_t)shown.cut[i]);
        json_close(out, '}');
    }
    if (shown.altered[0] || shown.altered[1]) {
        json_open(out, "altered", '{');
        for (size_t i = 0; i < 2; i++)
            altered_put(out, stream_names[i], shown.altered[i]);
        json_close(out, '}');
    }
    put_notice(report, &shown, out);
    return (struct streams_written){{shown.cut[0], shown.cut[1]}, shown.masked};
}

/* How much of the whole a reader of the cut stream has seen already. */
static size_t length_of_head(const struct capture *capture, size_t room, struct str whole)
{
    CLEANUP(buf_release) struct buf shown = buf_with_limit(REPORT_BYTES);
    capture_render(capture, room, &shown);
    size_t len = 0;
    while (len < MIN(shown.len, whole.len) && shown.ptr[len] == whole.ptr[len])
        len++;
    return text_prefix(whole, len).len;
}

/* The stream is marked again, as a whole, so that its text and its exact bytes hide the same. */
static void keep_stream(const struct report *report, size_t index, size_t room)
{
    const struct capture *capture = &report->streams[index];
    CLEANUP(arena_release) struct arena arena = arena_with_limit(2 * STREAMS_RAW_BYTES);
    CLEANUP(buf_release) struct buf whole = buf_with_limit(8 * STREAMS_RAW_BYTES);
    struct kept_part part = {.name = str_from(stream_names[index]),
                             .is_partial = capture->total > KEPT_PART_BYTES};
    struct str raw;
    struct marked all;
    struct error ignored;
    if (!buf_finish(capture->raw, &raw, &ignored) ||
        !filter_mark(report->filter, &arena, raw, &all, &ignored))
        return;
    all = marked_slice(all, 0, text_prefix(raw, KEPT_PART_BYTES).len);
    const unsigned altered = marked_add(&whole, all, MARKED_TEXT);
    if (!buf_finish(&whole, &part.bytes, &ignored))
        return;
    part.offset = length_of_head(capture, room, part.bytes);
    kept_add(report->kept, part);
    if (index > 0 || !(altered & ALTERED_ENCODING))
        return;

    part =
        (struct kept_part){STR("stdout_bytes"), .is_binary = true, .is_partial = part.is_partial};
    buf_clear(&whole);
    marked_add(&whole, all, MARKED_EXACT);
    if (buf_finish(&whole, &part.bytes, &ignored))
        kept_add(report->kept, part);
}

void streams_keep(const struct report *report, size_t room, struct streams_written written)
{
    for (size_t i = 0; i < 2; i++)
        if (written.cut[i])
            keep_stream(report, i, room);
}

#include "warden/store/audit_block.h"
#include "warden/model/packed_text.h"

#include <sys/param.h>

#define END '\x1e'
#define BETWEEN '\x1f'
#define ERASED '\x02'
#define AROUND_ACTION '\x03'
#define DIGEST_KEY ",\"digest\":\""
#define ACTION_KEY "\",\"action\":"

/* Reading one event unpacks its whole block, so a larger event has a block to itself. */
#define BLOCK_BYTES (192 * KIB)
#define PACK_FROM_BYTES (8 * KIB)

enum { PROOF_DIGITS = BLOCK_SALT_DIGITS + 2 * DIGEST_BYTES };

#define LABELS(event)                                                                       \
    {                                                                                       \
        &(event)->kind, &(event)->agent, &(event)->actor, &(event)->tool, &(event)->status, \
            &(event)->rule, &(event)->approvers                                             \
    }

bool audit_block_can_hold(struct str text)
{
    return !str_has(text, END) && !str_has(text, BETWEEN) && !str_has(text, ERASED) &&
           !str_has(text, AROUND_ACTION) && !str_has(text, PACKED_TEXT_MARK);
}

struct block_writer block_writer_new(void)
{
    const struct buf empty = buf_with_limit(BULK_BYTES);
    return (struct block_writer){.rows = empty,
                                 .labels = empty,
                                 .sessions = empty,
                                 .requests = empty,
                                 .proofs = empty,
                                 .payloads = empty};
}

#define COLUMNS(writer)                                                                 \
    {                                                                                   \
        &(writer)->labels, &(writer)->sessions, &(writer)->requests, &(writer)->proofs, \
            &(writer)->payloads                                                         \
    }

void block_writer_release(struct block_writer *writer)
{
    struct buf *const columns[] = COLUMNS(writer);
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        buf_release(columns[i]);
    buf_release(&writer->rows);
}

static void end_block(struct block_writer *writer)
{
    struct buf *const columns[] = COLUMNS(writer);
    struct buf *rows = &writer->rows;
    bulk_row(rows, (writer->first.number ? 5 : 3) + (int)ARRAY_LEN(columns));
    if (writer->first.number) {
        bulk_int(rows, writer->first.number);
        bulk_int(rows, writer->first.number + writer->count - 1);
    }
    bulk_int(rows, writer->first.event.seq);
    bulk_time(rows, writer->first.event.at);
    bulk_text(rows, writer->first.event.chain);
    for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
        if (columns[i]->state != BUF_OK)
            rows->state = columns[i]->state;
        bulk_text(rows, (struct str){columns[i]->ptr, columns[i]->len});
        buf_clear(columns[i]);
    }
    writer->count = 0;
}

static void add_part(struct buf *column, struct str text, char after)
{
    buf_add(column, text);
    buf_add_byte(column, after);
}

static void add_both_forms(struct buf *out, const struct event *event)
{
    buf_add(out, event->payload);
    if (event->masked.len) {
        buf_add_byte(out, BETWEEN);
        buf_add(out, event->masked);
    }
}

/* A digest does not compress, and would be a third of what a small request's event takes. The
 * action's end is guessed, and this fails unless the digest proves the guess right. */
static bool add_without_digest(struct buf *out, struct str payload)
{
    const size_t start = str_find(payload, STR(DIGEST_KEY)) + STR(DIGEST_KEY).len;
    const size_t end = start + (size_t)2 * DIGEST_BYTES;
    if (!str_starts(str_skip(payload, end), STR(ACTION_KEY)))
        return false;
    const struct str rest = str_skip(payload, end + STR(ACTION_KEY).len);
    const size_t length = MIN(str_find(rest, STR(",\"result\":{\"request_id\":")), rest.len - 1);
    const struct str action = str_slice(rest, 0, length);
    if (!str_is(str_slice(payload, start, end), digest_of(action).hex))
        return false;
    add_part(out, str_slice(payload, 0, start), AROUND_ACTION);
    add_part(out, action, AROUND_ACTION);
    buf_add(out, str_skip(rest, length));
    return true;
}

/* The bytes received stand before the verdict, inside a string. */
static void add_packed(struct buf *out, const struct event *event)
{
    CLEANUP(buf_release) struct buf both = buf_with_limit(BULK_BYTES);
    add_both_forms(&both, event);
    const size_t verdict = str_find(event->payload, STR(",\"verdict\":"));
    if (both.state != BUF_OK)
        out->state = both.state;
    packed_text_add(out, (struct str){both.ptr, both.len},
                    verdict < event->payload.len ? verdict : 0);
}

void block_writer_add(struct block_writer *writer, const struct stored_event *stored)
{
    const struct event *event = &stored->event;
    const size_t bytes = event->payload.len + event->masked.len;
    if (writer->count &&
        (stored->number != writer->first.number + writer->count ||
         stored->number % BLOCK_EVENTS == 0 || writer->payloads.len + bytes > BLOCK_BYTES))
        end_block(writer);
    if (writer->count++ == 0)
        writer->first = *stored;

    const struct str *const labels[] = LABELS(event);
    for (size_t i = 0; i < ARRAY_LEN(labels); i++)
        add_part(&writer->labels, *labels[i], i + 1 < ARRAY_LEN(labels) ? BETWEEN : END);
    add_part(&writer->sessions, event->session, END);
    add_part(&writer->requests, event->request, END);
    digest_add_unhexed(&writer->proofs, event->salt);
    digest_add_unhexed(&writer->proofs, stored->hash);
    if (bytes >= PACK_FROM_BYTES)
        add_packed(&writer->payloads, event);
    else if (event->masked.len || !add_without_digest(&writer->payloads, event->payload))
        add_both_forms(&writer->payloads, event);
    buf_add_byte(&writer->payloads, END);
    if (bytes > BLOCK_BYTES)
        end_block(writer);
}

#define AFTER_NUMBERS "seq, at, chain, labels, sessions, requests, proofs, payloads"

bool block_writer_insert(struct txn *txn, struct block_writer *writer, struct error *err)
{
    if (writer->count)
        end_block(writer);
    return bulk_insert(txn,
                       writer->first.number ? "audit_blocks (first, last, " AFTER_NUMBERS ")"
                                            : "audit_blocks (" AFTER_NUMBERS ")",
                       &writer->rows, err);
}

static struct str take_part(struct str *rest, char after)
{
    struct str part = {0};
    str_cut(*rest, after, &part, rest);
    return part;
}

void block_reader_split(struct block_reader *reader, const struct rows *rows, size_t row)
{
    const int64_t first = sql_int(rows, row, 0), last = sql_int(rows, row, 1);
    const int64_t seq = sql_int(rows, row, 2), at = sql_int(rows, row, 3);
    const struct str chain = sql_text(rows, row, 4), proofs = sql_text(rows, row, 8);
    struct str labels = sql_text(rows, row, 5), sessions = sql_text(rows, row, 6);
    struct str requests = sql_text(rows, row, 7), payloads = sql_text(rows, row, 9);
    reader->count = last < first ? 0 : MIN((uint64_t)last - (uint64_t)first, BLOCK_EVENTS - 1) + 1;
    for (size_t i = 0; i < reader->count; i++) {
        const struct str proof = str_slice(proofs, i * PROOF_DIGITS, (i + 1) * PROOF_DIGITS);
        struct stored_event *stored = &reader->events[i];
        *stored = (struct stored_event){.number = first + (int64_t)i,
                                        .event = {.chain = chain,
                                                  .seq = (int64_t)((uint64_t)seq + i),
                                                  .at = at,
                                                  .session = take_part(&sessions, END),
                                                  .request = take_part(&requests, END),
                                                  .salt = str_slice(proof, 0, BLOCK_SALT_DIGITS)},
                                        .hash = str_skip(proof, BLOCK_SALT_DIGITS)};
        struct str label = take_part(&labels, END);
        struct str *const parts[] = LABELS(&stored->event);
        for (size_t j = 0; j < ARRAY_LEN(parts); j++)
            *parts[j] = take_part(&label, BETWEEN);
        reader->contents[i] = take_part(&payloads, END);
    }
}

/* False if there is nothing to unpack, or it is malformed. */
static bool unpack(struct buf *out, struct str content)
{
    if (str_has(content, PACKED_TEXT_MARK))
        return packed_text_unpack(out, content);
    if (!str_has(content, AROUND_ACTION))
        return false;
    buf_add(out, take_part(&content, AROUND_ACTION));
    const struct str action = take_part(&content, AROUND_ACTION);
    buf_add_text(out, digest_of(action).hex);
    buf_add_text(out, ACTION_KEY);
    buf_add(out, action);
    buf_add(out, take_part(&content, AROUND_ACTION));
    return true;
}

bool block_reader_get(const struct block_reader *reader, size_t index, struct buf *room,
                      struct stored_event *out, struct error *err)
{
    struct str content = reader->contents[index];
    *out = reader->events[index];
    if (content.len > 1 && str_take_byte(&content, ERASED)) {
        out->event.erased = content;
        out->event.payload = STR(ERASED_PAYLOAD);
        return true;
    }
    buf_clear(room);
    if (unpack(room, content) && room->state != BUF_OVER_LIMIT && !buf_finish(room, &content, err))
        return false;
    out->event.payload = take_part(&content, BETWEEN);
    out->event.masked = take_part(&content, BETWEEN);
    return true;
}

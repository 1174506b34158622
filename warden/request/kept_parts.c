#include "warden/request/kept_parts.h"
#include "common/clock.h"
#include "common/digest.h"
#include "common/kept_limits.h"
#include "common/text.h"
#include "warden/runtime/quota.h"

#include <inttypes.h>
#include <sys/param.h>

enum { LONGEST_CHARACTER = 4 };

static bool check_piece(const struct job_piece *piece, struct error *err)
{
    CLEANUP(buf_release) struct buf bytes = buf_with_limit(JOB_CLAIM_BYTES);
    return (digest_decode_base64(piece->base64, &bytes) &&
            (int64_t)bytes.len == MIN(piece->size - piece->offset, (int64_t)KEPT_PIECE_BYTES)) ||
           fail(err, ERR_INVALID, "a claim's piece is not base64 of the right length");
}

bool kept_parts_take(const struct service *service, struct txn *txn, const struct request_row *row,
                     const struct job_piece *piece, struct job_lease *lease, struct error *err)
{
    struct error why = {0};
    if (!check_piece(piece, err))
        return false;
    if (row->parent.len || row->undoes.len) {
        lease->reason = STR("No agent gets the result of this job.");
        return true;
    }
    /* A part is paid for at its start, so that none is left half stored. */
    if (!piece->offset && !quota_take_kept(service->quota, row->agent, (size_t)piece->size, &why))
        return arena_copy(&txn->arena, str_from(why.text), &lease->reason, err);
    const int64_t keep_ms = config_number(service->config, "keep_output");
    const int64_t retention_ms = config_number(service->config, "retention");
    lease->kept_until = txn->now + MIN(keep_ms, retention_ms ?: keep_ms);
    return kept_output_add(txn, row, piece, lease->kept_until, err);
}

static bool find_kept(struct arena *arena, const struct request_row *row, const struct json **out,
                      struct error *err)
{
    const struct json *result = NULL;
    if (status_is_final(row->status) &&
        !json_parse(arena, row->result, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    *out = json_get(json_get(result, "output"), "kept");
    return true;
}

static bool refuse_unknown(struct arena *arena, const struct json *kept, struct kept_read *read,
                           struct error *err)
{
    CLEANUP(buf_release) struct buf names = buf_with_limit(RESULT_MAX_BYTES);
    JSON_EACH (part, kept)
        if (json_get(part, "size"))
            json_put_string(&names, NULL, part->key);
    read->outcome = KEPT_UNKNOWN;
    read->problem = STR("No part of this request's output is kept.");
    return !names.len || arena_printf(arena, &read->problem, err,
                                      "No part of that name is kept, only %s.", names.ptr);
}

static bool is_inside_character(struct str text)
{
    return text.len && (text.ptr[0] & 0xC0) == 0x80;
}

/* `bytes` go on past the length that was asked for, by a character at each end. */
static struct str take_whole_characters(struct kept_read *read, struct str bytes)
{
    for (; is_inside_character(bytes); bytes = str_skip(bytes, 1))
        read->offset++;
    const struct str text = text_prefix(bytes, (size_t)read->length);
    return text.len || !bytes.len ? text : str_slice(bytes, 0, text_decode(bytes, &(uint32_t){0}));
}

static bool fetch(struct txn *txn, const struct request_row *row, struct arena *arena,
                  struct kept_read *read, struct error *err)
{
    const int64_t spare = read->is_binary ? 0 : 2 * LONGEST_CHARACTER;
    const int64_t end = MIN(read->offset + read->length + spare, read->size);
    CLEANUP(buf_release) struct buf room = buf_with_limit(2 * KEPT_PART_BYTES);
    struct str bytes = {0};
    if (!kept_output_read(txn, row, read->part, read->offset, end, &room, err) ||
        !buf_finish(&room, &bytes, err))
        return false;
    if (txn->now >= read->until || (int64_t)bytes.len != end - read->offset) {
        read->outcome = KEPT_GONE;
        return arena_printf(arena, &read->problem, err, "This output was kept only until %s.",
                            clock_format(read->until).text);
    }
    read->outcome = KEPT_FOUND;
    return arena_copy(arena, read->is_binary ? bytes : take_whole_characters(read, bytes),
                      &read->bytes, err);
}

bool kept_parts_read(struct txn *txn, const struct request_row *row, struct arena *arena,
                     struct kept_read *read, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(64 * RESULT_MAX_BYTES);
    const struct json *kept = NULL;
    if (row->is_erased) {
        read->outcome = KEPT_GONE;
        read->problem = STR("The content of this request has been erased.");
        return true;
    }
    if (!find_kept(&scratch, row, &kept, err))
        return false;
    const struct json *part = json_find(kept, read->part);
    if (!json_get_int(part, "size", &read->size))
        return refuse_unknown(arena, kept, read, err);
    if (read->offset > read->size) {
        read->outcome = KEPT_PAST_END;
        return arena_printf(arena, &read->problem, err,
                            "\"offset\" is past the end of the part, which has %" PRId64 " bytes.",
                            read->size);
    }
    read->is_binary = json_get_bool(part, "binary");
    read->is_partial = json_get_bool(part, "partial");
    return clock_parse(json_get_string(part, "until"), &read->until, err) &&
           fetch(txn, row, arena, read, err);
}

bool kept_parts_read_content(struct txn *txn, const struct request_row *row, struct arena *arena,
                             struct str *out, struct error *err)
{
    struct kept_read read = {STR("content"), .length = KEPT_PART_BYTES};
    /* So that no other result is parsed for it. */
    const bool may_have = str_find(row->result, STR("\"kept\":{")) < row->result.len;
    if (may_have && !kept_parts_read(txn, row, arena, &read, err))
        return false;
    *out = read.bytes;
    return true;
}

int64_t kept_parts_next(const struct kept_read *read)
{
    const int64_t end = read->offset + (int64_t)read->bytes.len;
    return end < read->size ? end : 0;
}

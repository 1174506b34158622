#include "executor/staging/git_pack.h"

#include <nettle/sha1.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

/* An index has a header, 256 counts by first byte, then a table each of ids, CRCs and offsets. */
enum { FANOUT_AT = 8, IDS_AT = FANOUT_AT + 256 * 4, INDEX_ENTRY_BYTES = GIT_ID_BYTES + 8 };
enum { PACK_HEADER_BYTES = 12, DELTA_BY_OFFSET = 6, DELTA_BY_ID = 7 };
enum { MAX_DELTAS = 1000, MAX_CHECKED = 2000000, RECENT_COUNT = 256 };
#define RECENT_BYTES (256 * KIB)

static const char *const type_names[] = {"", "commit", "tree", "blob", "tag"};

struct git_recent {
    off_t offset;
    struct git_object object;
};

struct placed {
    off_t offset;
    uint32_t place;
};

static bool fail_damaged(struct error *err)
{
    return fail(err, ERR_INVALID, "it is damaged");
}

void git_object_release(struct git_object *object)
{
    free((char *)object->content.ptr);
    *object = (struct git_object){0};
}

struct git_id git_object_id(const struct git_object *object)
{
    return git_id_of(type_names[object->type], object->content);
}

static char *allocate(uint64_t size, size_t *budget, struct git_object *out, struct error *err)
{
    const uint64_t cost = size + KIB; /* so that many small ones count too */
    char *room = size > GIT_OBJECT_BYTES || cost > *budget ? NULL : calloc(size + 1, 1);
    if (!room) {
        error_set(err, ERR_INVALID, "there is too much to unpack");
        return NULL;
    }
    *budget -= cost;
    out->content = (struct str){room, size};
    return room;
}

/* Fills `room`, or as much as the stream gives. Returns where the stream ends, or else -1. */
static off_t inflate_at(int fd, off_t at, void *room, size_t *len)
{
    unsigned char chunk[4 * KIB];
    z_stream stream = {.next_out = room, .avail_out = (unsigned)*len};
    int state = inflateInit(&stream);
    /* Empty blocks must not keep us reading for ever. */
    while (state == Z_OK && stream.avail_out && stream.total_in < 2 * stream.total_out + 64 * KIB) {
        const ssize_t got = pread(fd, chunk, sizeof chunk, at + (off_t)stream.total_in);
        stream.next_in = chunk;
        stream.avail_in = got > 0 ? (unsigned)got : 0;
        state = inflate(&stream, Z_NO_FLUSH);
    }
    *len = stream.total_out;
    inflateEnd(&stream);
    return state == Z_STREAM_END ? at + (off_t)stream.total_in : -1;
}

static off_t inflate_whole(int fd, off_t at, uint64_t size, size_t *budget, struct git_object *out,
                           struct error *err)
{
    char *room = allocate(size, budget, out, err);
    if (!room)
        return -1;
    size_t len = size + 1;
    const off_t end = inflate_at(fd, at, room, &len);
    return (end >= 0 && len == size) || fail_damaged(err) ? end : -1;
}

bool git_unpack_loose(int fd, size_t *budget, struct git_object *out, struct error *err)
{
    char start[32] = "", expected[32];
    size_t len = sizeof start - 1;
    inflate_at(fd, 0, start, &len);
    struct str name, digits;
    int64_t size = 0;
    str_cut(str_from(start), ' ', &name, &digits);
    for (out->type = GIT_TAG; out->type > GIT_COMMIT && !str_is(name, type_names[out->type]);)
        out->type--;
    if (!str_to_int(digits, &size) || size < 0)
        return fail_damaged(err);
    const size_t header =
        (size_t)snprintf(expected, sizeof expected, "%s %zu", type_names[out->type], (size_t)size) +
        1;
    if (strcmp(start, expected) != 0)
        return fail_damaged(err);
    const off_t end = inflate_whole(fd, 0, header + (uint64_t)size, budget, out, err);
    if (end < 0)
        return false;
    memmove((char *)out->content.ptr, out->content.ptr + header, (size_t)size + 1);
    out->content.len = (size_t)size;
    return end == lseek(fd, 0, SEEK_END) || fail_damaged(err);
}

static bool read_at(int fd, off_t at, void *room, size_t len)
{
    return pread(fd, room, len, at) == (ssize_t)len;
}

/* All ones, which is never right, if it cannot be read. */
static uint32_t number_at(int fd, off_t at)
{
    char bytes[4];
    return read_at(fd, at, bytes, sizeof bytes) ? git_number(bytes) : UINT32_MAX;
}

bool git_pack_open(struct git_pack *pack, struct error *err)
{
    pack->count = number_at(pack->index, IDS_AT - 4);
    return (number_at(pack->index, 0) == git_number("\377tOc") && number_at(pack->index, 4) == 2 &&
            number_at(pack->data, 0) == git_number("PACK") && number_at(pack->data, 4) == 2 &&
            number_at(pack->data, 8) == pack->count &&
            lseek(pack->index, 0, SEEK_END) >= IDS_AT + (off_t)pack->count * INDEX_ENTRY_BYTES) ||
           fail_damaged(err);
}

bool git_pack_id(const struct git_pack *pack, uint32_t place, struct git_id *out)
{
    return read_at(pack->index, IDS_AT + (off_t)place * GIT_ID_BYTES, out, sizeof *out);
}

bool git_pack_find(const struct git_pack *pack, struct git_id id, uint32_t *place)
{
    const off_t counts = FANOUT_AT + 4 * (off_t)id.bytes[0];
    uint32_t low = id.bytes[0] ? number_at(pack->index, counts - 4) : 0;
    uint32_t high = number_at(pack->index, counts);
    for (struct git_id found; low < high && high <= pack->count;) {
        *place = low + (high - low) / 2;
        if (!git_pack_id(pack, *place, &found))
            return false;
        const int order = memcmp(&found, &id, sizeof id);
        if (order == 0)
            return true;
        if (order < 0)
            low = *place + 1;
        else
            high = *place;
    }
    return false;
}

static off_t offset_of(const struct git_pack *pack, uint32_t place)
{
    const off_t table = IDS_AT + (off_t)pack->count * (GIT_ID_BYTES + 4);
    const uint32_t small = number_at(pack->index, table + 4 * (off_t)place);
    if (small <= INT32_MAX)
        return small;
    const off_t at = table + 4 * (off_t)pack->count + 8 * (off_t)(small & INT32_MAX);
    const uint32_t high = number_at(pack->index, at);
    return high > UINT16_MAX ? -1 : (off_t)high << 32 | number_at(pack->index, at + 4);
}

/* Past the end it gives 0 and clears *sound. */
static unsigned take_byte(struct str *rest, bool *sound)
{
    const unsigned byte = rest->len ? (unsigned char)rest->ptr[0] : 0;
    *sound = *sound && rest->len;
    *rest = str_skip(*rest, 1);
    return byte;
}

/* Seven bits at a time, the lowest first. */
static uint64_t take_size(struct str *rest, bool *sound)
{
    uint64_t size = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        const unsigned byte = take_byte(rest, sound);
        size |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return size;
    }
    *sound = false;
    return 0;
}

static bool apply_delta(struct str base, struct str delta, size_t *budget, struct git_object *out,
                        struct error *err)
{
    bool sound = delta.len >= 4;
    if (take_size(&delta, &sound) != base.len)
        return fail_damaged(err);
    char *room = allocate(take_size(&delta, &sound), budget, out, err);
    if (!room)
        return false;
    size_t len = 0;
    while (sound && delta.len) {
        const unsigned command = take_byte(&delta, &sound);
        uint64_t fields = 0; /* of a copy: four bytes of offset and three of length */
        for (unsigned i = 0; (command & 0x80) && i < 7; i++)
            fields |= command >> i & 1 ? (uint64_t)take_byte(&delta, &sound) << 8 * i : 0;
        const size_t from = fields & UINT32_MAX, copied = fields >> 32 ? fields >> 32 : 0x10000;
        const size_t count = command & 0x80 ? copied : command;
        const struct str part = str_slice(command & 0x80 ? base : delta, from, from + count);
        if (!count || part.len != count || count > out->content.len - len)
            return fail_damaged(err);
        memcpy(room + len, part.ptr, count);
        len += count;
        delta = str_skip(delta, command & 0x80 ? 0 : count);
    }
    return (sound && len == out->content.len) || fail_damaged(err);
}

struct entry {
    unsigned type;
    uint64_t size;
    off_t content, base;
};

static bool read_entry(const struct git_pack *pack, off_t offset, struct entry *out)
{
    char bytes[32];
    const ssize_t len =
        offset < PACK_HEADER_BYTES ? 0 : pread(pack->data, bytes, sizeof bytes, offset);
    struct str rest = {bytes, len > 0 ? (size_t)len : 0};
    bool sound = true;
    const unsigned first = take_byte(&rest, &sound);
    *out = (struct entry){.type = first >> 4 & 7, .size = first & 15};
    out->size |= first & 0x80 ? take_size(&rest, &sound) << 4 : 0;
    if (out->type == DELTA_BY_OFFSET) {
        off_t back = 0;
        for (unsigned byte = 0x80; (byte & 0x80) && back < offset;) {
            byte = take_byte(&rest, &sound);
            back = (back << 7 | (byte & 0x7f)) + (byte >> 7);
        }
        out->base = offset - back;
    } else if (out->type == DELTA_BY_ID) {
        uint32_t place = 0;
        sound =
            sound && rest.len >= GIT_ID_BYTES && git_pack_find(pack, git_id_from(rest.ptr), &place);
        out->base = offset_of(pack, place);
        rest = str_skip(rest, GIT_ID_BYTES);
    }
    out->content = offset + len - (off_t)rest.len;
    return sound && out->type != 0 && out->type != 5;
}

static bool copy(const struct git_object *from, size_t *budget, struct git_object *to,
                 struct error *err)
{
    char *room = allocate(from->content.len, budget, to, err);
    to->type = from->type;
    return room && memcpy(room, from->content.ptr, from->content.len);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DELTAS
static bool read_object(const struct git_pack *pack, off_t offset, int depth,
                        struct git_object *out, struct error *err)
{
    struct entry entry;
    if (depth > MAX_DELTAS || !read_entry(pack, offset, &entry))
        return fail_damaged(err);
    const struct git_recent *recent = pack->recent ? &pack->recent[offset % RECENT_COUNT] : NULL;
    if (recent && recent->offset == offset)
        return copy(&recent->object, pack->budget, out, err);
    if (entry.type <= GIT_TAG) {
        out->type = (enum git_type)entry.type;
        return inflate_whole(pack->data, entry.content, entry.size, pack->budget, out, err) >= 0;
    }
    CLEANUP(git_object_release) struct git_object base = {0};
    CLEANUP(git_object_release) struct git_object delta = {0};
    if (!read_object(pack, entry.base, depth + 1, &base, err) ||
        inflate_whole(pack->data, entry.content, entry.size, pack->budget, &delta, err) < 0)
        return false;
    out->type = base.type;
    return apply_delta(base.content, delta.content, pack->budget, out, err);
}

bool git_pack_read(const struct git_pack *pack, uint32_t place, struct git_object *out,
                   struct error *err)
{
    return read_object(pack, offset_of(pack, place), 0, out, err);
}

/* Of the bytes [from, to). */
static bool sum_up(int fd, off_t from, off_t to, struct sha1_ctx *sha1, uint32_t *crc)
{
    uint8_t chunk[16 * KIB];
    for (size_t len; from < to; from += (off_t)len) {
        len = MIN(sizeof chunk, (size_t)(to - from));
        if (!read_at(fd, from, chunk, len))
            return false;
        if (sha1)
            sha1_update(sha1, len, chunk);
        else
            *crc = (uint32_t)crc32(*crc, chunk, (unsigned)len);
    }
    return true;
}

/* Each of the two files ends in the SHA-1 of all before. Gives that, and where it starts. */
static bool is_sealed(int fd, struct git_id *seal, off_t *end)
{
    struct sha1_ctx state;
    struct git_id found;
    sha1_init(&state);
    *end = lseek(fd, 0, SEEK_END) - GIT_ID_BYTES;
    if (!read_at(fd, *end, seal, sizeof *seal) || !sum_up(fd, 0, *end, &state, NULL))
        return false;
    sha1_digest(&state, sizeof found.bytes, found.bytes);
    return git_id_equal(found, *seal);
}

static bool is_index_sound(const struct git_pack *pack, off_t *data_end)
{
    struct git_id data_seal, index_seal, named, id, before = {0};
    off_t index_end = 0;
    /* No table of large offsets: a pack of 2 GiB is beyond the budget anyway. */
    if (!is_sealed(pack->data, &data_seal, data_end) ||
        !is_sealed(pack->index, &index_seal, &index_end) ||
        index_end != IDS_AT + (off_t)pack->count * INDEX_ENTRY_BYTES + GIT_ID_BYTES ||
        !read_at(pack->index, index_end - GIT_ID_BYTES, &named, sizeof named) ||
        !git_id_equal(named, data_seal))
        return false;
    uint32_t place = 0;
    for (off_t byte = 0; byte <= UINT8_MAX; byte++) {
        const uint32_t end = number_at(pack->index, FANOUT_AT + 4 * byte);
        if (end < place || end > pack->count)
            return false;
        for (; place < end; place++, before = id)
            if (!git_pack_id(pack, place, &id) || id.bytes[0] != byte ||
                memcmp(&before, &id, sizeof id) >= 0)
                return false;
    }
    return true;
}

static int compare_offsets(const void *a, const void *b)
{
    const off_t first = ((const struct placed *)a)->offset,
                second = ((const struct placed *)b)->offset;
    return (first > second) - (first < second);
}

/* In the order of the pack, where a delta comes soon after its base. */
static bool check_objects(struct git_pack *pack, const struct placed *order, git_object_fn *each,
                          void *context, struct error *err)
{
    const off_t crcs = IDS_AT + (off_t)pack->count * GIT_ID_BYTES;
    for (const struct placed *at = order; at < order + pack->count; at++) {
        CLEANUP(git_object_release) struct git_object object = {0};
        struct git_id id;
        uint32_t crc = 0;
        if (!git_pack_id(pack, at->place, &id) || at[1].offset <= at->offset ||
            !sum_up(pack->data, at->offset, at[1].offset, NULL, &crc) ||
            crc != number_at(pack->index, crcs + 4 * (off_t)at->place))
            return fail_damaged(err);
        if (!read_object(pack, at->offset, 0, &object, err) || !each(context, id, &object, err))
            return false;
        struct git_recent *recent = &pack->recent[at->offset % RECENT_COUNT];
        if (object.content.len <= RECENT_BYTES) {
            const struct git_object dropped = recent->object;
            *recent = (struct git_recent){at->offset, object};
            object = dropped;
        }
    }
    return true;
}

bool git_pack_check(struct git_pack *pack, git_object_fn *each, void *context, struct error *err)
{
    off_t end = 0;
    if (pack->count > MAX_CHECKED)
        return fail(err, ERR_INVALID, "it has over %d objects", MAX_CHECKED);
    if (!is_index_sound(pack, &end))
        return fail_damaged(err);
    CLEANUP(freep) struct placed *order = calloc((size_t)pack->count + 1, sizeof *order);
    if (!order)
        return fail(err, ERR_RETRY, "no memory to check a pack");
    for (uint32_t i = 0; i < pack->count; i++)
        order[i] = (struct placed){offset_of(pack, i), i};
    qsort(order, pack->count, sizeof *order, compare_offsets);
    order[pack->count].offset = end;
    if (order[0].offset != PACK_HEADER_BYTES)
        return fail_damaged(err);

    struct git_recent recent[RECENT_COUNT] = {0};
    pack->recent = recent;
    pack->is_checked = check_objects(pack, order, each, context, err);
    pack->recent = NULL;
    for (size_t i = 0; i < RECENT_COUNT; i++)
        git_object_release(&recent[i].object);
    return pack->is_checked;
}

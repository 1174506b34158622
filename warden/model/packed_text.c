#include "warden/model/packed_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Short pieces are not sought everywhere: they would break up the text that the others name. */
enum { WINDOW = 16, SHORT_PIECE = 24, LONG_PIECE = 1024, MAX_SLOT_BITS = 18 };

/* It works from the text's end to its start. */
struct packer {
    struct str left; /* still to be packed */
    char *end;       /* of the packed text, which has the `used` bytes before it */
    size_t used;
    uint32_t *slots; /* by the hash of a window: `used` when that window was next */
    int slot_bits;
};

static uint32_t *slot_of_next(const struct packer *p)
{
    uint64_t words[2];
    memcpy(words, p->left.ptr + p->left.len - WINDOW, WINDOW);
    const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15), first = words[0] * odd;
    return &p->slots[((first ^ first >> 32) + words[1]) * odd >> (64 - p->slot_bits)];
}

static bool is_inside_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* How many of the next bytes were also written from `place` on, in whole characters. */
static size_t match_length(const struct packer *p, size_t place)
{
    const char *next = p->left.ptr + p->left.len, *earlier = p->end - place;
    const size_t most = MIN(p->left.len, p->used - place);
    size_t length = 0;
    while (length < most && *(next - length - 1) == *(earlier - length - 1))
        length++;
    while (length && is_inside_character(*(next - length)))
        length--;
    return length;
}

static void put(struct packer *p, const char *bytes, size_t count, size_t stands_for)
{
    p->used += count;
    memcpy(p->end - p->used, bytes, count);
    p->left.len -= stands_for;
}

static void pack_next(struct packer *p, size_t shortest)
{
    size_t length = 0;
    if (p->left.len >= WINDOW) {
        uint32_t *slot = slot_of_next(p);
        length = match_length(p, *slot);
        if (length >= shortest) {
            char reference[SHORT_PIECE];
            const int size =
                snprintf(reference, sizeof reference, "\1%zu,%zu\1", *slot + length, length);
            put(p, reference, (size_t)size, length);
            return;
        }
        *slot = (uint32_t)p->used;
    }
    /* Passing over a match that is too short keeps the work linear. */
    length = length >= WINDOW ? length : 1;
    while (length < p->left.len && is_inside_character(p->left.ptr[p->left.len - length]))
        length++;
    put(p, p->left.ptr + p->left.len - length, length, length);
}

void packed_text_add(struct buf *out, struct str text, size_t quoted)
{
    REQUIRE(text.len < 1000000000); /* so that a reference is shorter than what it names */
    struct packer p = {.left = text, .slot_bits = 1};
    while (p.slot_bits < MAX_SLOT_BITS && text.len >> p.slot_bits)
        p.slot_bits++;
    CLEANUP(freep) char *room = malloc(text.len + 1);
    CLEANUP(freep) uint32_t *slots = calloc((size_t)1 << p.slot_bits, sizeof *slots);
    if (!room || !slots) {
        out->state = BUF_NO_MEMORY;
        return;
    }
    p.end = room + text.len;
    p.slots = slots;
    while (p.left.len)
        pack_next(&p, p.left.len <= quoted ? SHORT_PIECE : LONG_PIECE);
    buf_add(out, (struct str){p.end - p.used, p.used});
}

bool packed_text_unpack(struct buf *out, struct str packed)
{
    struct str rest = packed, plain, reference, start_digits, length_digits;
    while (str_cut(rest, PACKED_TEXT_MARK, &plain, &rest)) {
        int64_t start = 0, length = 0;
        if (!str_cut(rest, PACKED_TEXT_MARK, &reference, &rest) ||
            !str_cut(reference, ',', &start_digits, &length_digits) ||
            !str_to_int(start_digits, &start) || !str_to_int(length_digits, &length) ||
            length < 1 || start < length || start > (int64_t)packed.len)
            return false;
        buf_add(out, plain);
        buf_add(out, (struct str){packed.ptr + packed.len - start, (size_t)length});
    }
    buf_add(out, plain);
    return true;
}

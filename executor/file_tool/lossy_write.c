#include "executor/file_tool/lossy_write.h"

#include "common/text.h"
#include "executor/filter/scrub.h"

#include <stdlib.h>
#include <sys/param.h>

#define WAY_OUT "Change it with an edit, which replaces exact text and keeps all other bytes"

enum {
    MASKED_LINES_TRIED = 64,
    SAMPLE_BYTES = 48,
    LEAST_PIECE_BYTES = 1000,
    BLOCK_BYTES = 16,
    BLOCK_BITS = 24,
};

static bool contains(struct str text, struct str part)
{
    return str_find(text, part) < text.len;
}

/* Lines */

struct lines {
    struct str *items; /* sorted and distinct */
    bool *is_in_file;
    size_t count;
};

/* Without the blanks around it. */
static struct str take_line(struct str *rest)
{
    struct str line;
    str_cut(*rest, '\n', &line, rest);
    return str_trim(line);
}

static int compare(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

static const struct str *find_line(const struct lines *lines, struct str line)
{
    return bsearch(&line, lines->items, lines->count, sizeof line, compare);
}

static bool index_lines(struct arena *arena, struct str content, struct str file, struct lines *out,
                        struct error *err)
{
    const size_t most = str_count(content, STR("\n")) + 1;
    *out = (struct lines){ARENA_NEW(arena, struct str, most, err),
                          ARENA_NEW(arena, bool, most, err), 0};
    if (!out->items || !out->is_in_file)
        return false;
    size_t count = 0;
    while (content.len)
        out->items[count++] = take_line(&content);
    qsort(out->items, count, sizeof *out->items, compare);
    for (size_t i = 0; i < count; i++)
        if (!out->count || !str_equal(out->items[i], out->items[out->count - 1]))
            out->items[out->count++] = out->items[i];
    while (file.len) {
        const struct str *found = find_line(out, take_line(&file));
        if (found)
            out->is_in_file[found - out->items] = true;
    }
    return true;
}

/* Masks */

/* Whether `masked` is `line` with masks in the place of some of its text. */
static bool stands_for(struct str masked, struct str line)
{
    const struct str mask = STR(FILTER_MASK);
    const struct str start = str_slice(masked, 0, str_find(masked, mask));
    if (!str_starts(line, start) || str_count(line, mask) >= str_count(masked, mask))
        return false;
    size_t at = start.len;
    do
        masked = str_skip(masked, at + mask.len);
    while ((at = str_find(masked, mask)) < masked.len);
    return line.len > start.len + masked.len && str_ends(line, masked);
}

/* The tool that read the file may have had patterns that this one has not. */
static bool masks_a_lost_line(const struct lines *lines, struct str_list masked, struct str file)
{
    while (file.len) {
        const struct str line = take_line(&file);
        if (find_line(lines, line))
            continue;
        for (size_t i = 0; i < masked.count; i++)
            if (stands_for(masked.items[i], line))
                return true;
    }
    return false;
}

static bool check_masks(struct arena *arena, struct filter *filter, struct str file,
                        struct str content, struct error *err)
{
    const size_t masks = str_count(content, STR(FILTER_MASK));
    if (!masks)
        return true;
    struct lines lines;
    struct marked marked;
    if (!index_lines(arena, content, file, &lines, err) ||
        !filter_mark(filter, arena, file, &marked, err))
        return false;
    struct str new_lines[MASKED_LINES_TRIED];
    size_t count = 0;
    for (size_t i = 0; i < lines.count && count < ARRAY_LEN(new_lines); i++)
        if (!lines.is_in_file[i] && contains(lines.items[i], STR(FILTER_MASK)))
            new_lines[count++] = lines.items[i];
    const bool adds_masks = count || masks > str_count(file, STR(FILTER_MASK));
    if ((adds_masks && marked_has_marks(marked)) ||
        masks_a_lost_line(&lines, (struct str_list){new_lines, count}, file))
        return fail(err, ERR_INVALID,
                    "the content has " FILTER_MASK " where the file has a real value, which would "
                    "be lost. " WAY_OUT);
    return true;
}

/* Cuts */

/* Whether the content has this more often than the file. */
static bool adds(struct str file, struct str content, struct str part)
{
    const size_t count = str_count(content, part);
    return count && count > str_count(file, part);
}

/* Whether it has what comes before this place in the file, and not what comes after. */
static bool breaks_off_at(struct str file, struct str content, size_t place)
{
    const size_t gap = 2 * (size_t)SAMPLE_BYTES;
    if (place < 2 * gap)
        return false;
    const size_t after = MIN(place + gap, file.len - SAMPLE_BYTES);
    return contains(content, str_slice(file, place - gap, place - SAMPLE_BYTES)) &&
           !contains(content, str_slice(file, after, after + SAMPLE_BYTES));
}

/* A short piece of one line may well be dropped on purpose. */
static bool is_much(struct str dropped)
{
    return dropped.len >= LEAST_PIECE_BYTES || str_has(str_trim(dropped), '\n');
}

/* Whether it ends as only the middle of a line of the file does. */
static bool ends_inside_line(struct str file, struct str content)
{
    if (content.len < SAMPLE_BYTES || str_ends(content, STR("\n")))
        return false;
    const struct str end = str_skip(content, content.len - SAMPLE_BYTES);
    const struct str rest = str_skip(file, str_find(file, end) + end.len);
    return is_much(rest) && !str_ends(str_trim(file), end) && !str_has(STR("\r\n"), rest.ptr[0]);
}

static bool starts_inside_line(struct str file, struct str content)
{
    const size_t at = str_find(file, str_slice(content, 0, SAMPLE_BYTES));
    if (content.len < SAMPLE_BYTES || at == file.len || !is_much(str_slice(file, 0, at)))
        return false;
    const char *newline = memrchr(file.ptr, '\n', at);
    return str_trim(str_slice(file, newline ? (size_t)(newline - file.ptr) : 0, at)).len > 0;
}

static bool is_cut(struct str file, struct str content, size_t limit)
{
    if (adds(file, content, STR(FILTER_WITHHELD)) ||
        (file.len > MIN(content.len, limit) && adds(file, content, STR(" bytes cut ...]"))))
        return true;
    if (content.len >= file.len)
        return false;
    if (starts_inside_line(file, content) || ends_inside_line(file, content))
        return true;
    if (file.len <= limit || content.len > limit / 4 * 5)
        return false;
    return (content.len >= MIN(LEAST_PIECE_BYTES, limit / 2) && contains(file, content)) ||
           (content.len >= limit / 4 * 3 &&
            (breaks_off_at(file, content, limit) || breaks_off_at(file, content, limit / 2)));
}

/* Characters */

/* Which of the characters that a read removes it has, as a set. */
static uint64_t controls_in(struct str text)
{
    enum { DELETE = 32, C1 };
    uint64_t found = 0;
    for (size_t i = 0; i < text.len; i++) {
        const unsigned char byte = (unsigned char)text.ptr[i];
        const unsigned char next = i + 1 < text.len ? (unsigned char)text.ptr[i + 1] : 0;
        if (byte < ' ' && byte != '\n' && byte != '\t' && !(byte == '\r' && next == '\n'))
            found |= UINT64_C(1) << byte;
        else if (byte == 0x7F || (byte == 0xC2 && next >= 0x80 && next < 0xA0))
            found |= UINT64_C(1) << (byte == 0x7F ? DELETE : C1);
    }
    return found;
}

static size_t hash_block(struct str text, size_t at, size_t len)
{
    uint64_t hash = 0;
    for (size_t i = at; i < at + len; i++)
        hash = (hash + (unsigned char)text.ptr[i] + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return hash >> (64 - BLOCK_BITS);
}

/* Whether half of the text's blocks are in the content, wherever they stand there. */
static bool resembles(struct arena *arena, struct str text, struct str content, bool *out,
                      struct error *err)
{
    unsigned char *seen = arena_alloc(arena, (size_t)1 << (BLOCK_BITS - 3), 1, err);
    if (!seen)
        return false;
    const size_t block = MIN(MAX(text.len / 8, 3), BLOCK_BYTES);
    for (size_t at = 0; at + block <= content.len; at++) {
        const size_t hash = hash_block(content, at, block);
        seen[hash / 8] |= (unsigned char)(1 << hash % 8);
    }
    size_t shared = 0;
    for (size_t at = 0; at + block <= text.len; at += block) {
        const size_t hash = hash_block(text, at, block);
        shared += seen[hash / 8] >> hash % 8 & 1;
    }
    *out = str_equal(text, content) || (shared && 2 * shared >= text.len / block);
    return true;
}

/* Whether the content has a line as only a read shows it. */
static bool has_scrubbed_line(const struct lines *lines, struct str file)
{
    CLEANUP(buf_wipe) struct buf text = buf_with_limit(MIB);
    while (file.len) {
        buf_clear(&text);
        if (!scrub_whole(take_line(&file), &text))
            continue;
        const struct str *found = find_line(lines, str_trim((struct str){text.ptr, text.len}));
        if (found && found->len && !lines->is_in_file[found - lines->items])
            return true;
    }
    return false;
}

static bool keeps_half_its_lines(const struct lines *lines)
{
    size_t kept = 0, count = 0;
    for (size_t i = 0; i < lines->count; i++) {
        count += lines->items[i].len > 0;
        kept += lines->items[i].len && lines->is_in_file[i];
    }
    return kept && 2 * kept >= count;
}

static bool check_characters(struct arena *arena, struct str file, struct str content,
                             struct error *err)
{
    if (adds(file, content, SCRUB_REPLACEMENT) && (!text_is_utf8(file) || str_has(file, '\0')))
        return fail(err, ERR_INVALID,
                    "the content has U+FFFD where the file has bytes that are not UTF-8 text, "
                    "which would be lost. " WAY_OUT ", or write the exact bytes in base64");
    if (!(controls_in(file) & ~controls_in(content)))
        return true;

    CLEANUP(buf_wipe) struct buf scrubbed = buf_with_limit(3 * file.len + 1);
    scrub_whole(file, &scrubbed);
    struct str text;
    struct lines lines;
    bool is_derived = false;
    if (!buf_finish(&scrubbed, &text, err) || !index_lines(arena, content, file, &lines, err) ||
        !resembles(arena, text, content, &is_derived, err))
        return false;
    return !(is_derived || keeps_half_its_lines(&lines) || has_scrubbed_line(&lines, file)) ||
           fail(err, ERR_INVALID,
                "the content lacks control characters of the file, which a read does not show and "
                "which would be lost. " WAY_OUT ", or read and write it in base64");
}

bool lossy_write_check(struct arena *arena, struct filter *filter, struct str file,
                       struct str content, size_t limit, struct error *err)
{
    if (!file.len || !content.len || str_equal(file, content))
        return true;
    if (is_cut(file, content, limit))
        return fail(err, ERR_INVALID,
                    "the content is only the part of the file that a read returned, and the rest "
                    "would be lost. " WAY_OUT);
    return check_masks(arena, filter, file, content, err) &&
           check_characters(arena, file, content, err);
}

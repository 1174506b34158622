#include "common/str.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

struct str str_from(const char *text)
{
    return (struct str){text, text ? strlen(text) : 0};
}

bool str_equal(struct str a, struct str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

bool str_is(struct str s, const char *text)
{
    return str_equal(s, str_from(text));
}

bool str_is_caseless(struct str s, const char *text)
{
    return s.len == strlen(text) && (s.len == 0 || strncasecmp(s.ptr, text, s.len) == 0);
}

int str_compare(struct str a, struct str b)
{
    const int order = a.len && b.len ? memcmp(a.ptr, b.ptr, MIN(a.len, b.len)) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool str_starts(struct str s, struct str prefix)
{
    return str_equal(str_slice(s, 0, prefix.len), prefix);
}

bool str_ends(struct str s, struct str suffix)
{
    return s.len >= suffix.len && str_equal(str_skip(s, s.len - suffix.len), suffix);
}

bool str_has(struct str s, char byte)
{
    return s.len && memchr(s.ptr, byte, s.len);
}

bool str_list_has(struct str_list list, struct str s)
{
    for (size_t i = 0; i < list.count; i++)
        if (str_equal(list.items[i], s))
            return true;
    return false;
}

static int compare_items(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

struct str_list str_sort(struct str *items, size_t count)
{
    size_t kept = 0;
    if (count)
        qsort(items, count, sizeof *items, compare_items);
    for (size_t i = 0; i < count; i++)
        if (!kept || !str_equal(items[kept - 1], items[i]))
            items[kept++] = items[i];
    return (struct str_list){items, kept};
}

bool str_sorted_has(struct str_list sorted, struct str s)
{
    return sorted.count && bsearch(&s, sorted.items, sorted.count, sizeof s, compare_items);
}

struct str str_slice(struct str s, size_t from, size_t to)
{
    to = MIN(to, s.len);
    from = MIN(from, to);
    return (struct str){from ? s.ptr + from : s.ptr, to - from};
}

struct str str_skip(struct str s, size_t count)
{
    return str_slice(s, count, s.len);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct str str_trim(struct str s)
{
    size_t from = 0;
    size_t to = s.len;
    while (from < to && is_blank(s.ptr[from]))
        from++;
    while (to > from && is_blank(s.ptr[to - 1]))
        to--;
    return str_slice(s, from, to);
}

bool str_cut(struct str s, char separator, struct str *before, struct str *after)
{
    const char *found = s.len ? memchr(s.ptr, separator, s.len) : NULL;
    const size_t at = found ? (size_t)(found - s.ptr) : s.len;
    *before = str_slice(s, 0, at);
    *after = str_skip(s, at + 1);
    return found;
}

bool str_is_among(struct str s, const char *words)
{
    for (struct str word, rest = str_from(words); rest.len;) {
        str_cut(rest, ' ', &word, &rest);
        if (str_equal(s, word))
            return true;
    }
    return false;
}

size_t str_find(struct str s, struct str part)
{
    const char *found = s.len ? memmem(s.ptr, s.len, part.ptr, part.len) : NULL;
    return found ? (size_t)(found - s.ptr) : s.len;
}

size_t str_count(struct str s, struct str part)
{
    size_t count = 0;
    for (size_t at; (at = str_find(s, part)) < s.len; s = str_skip(s, at + part.len))
        count++;
    return count;
}

bool str_take_byte(struct str *rest, char byte)
{
    if (rest->len == 0 || rest->ptr[0] != byte)
        return false;
    *rest = str_skip(*rest, 1);
    return true;
}

struct str str_take_digits(struct str *rest)
{
    size_t len = 0;
    while (len < rest->len && isdigit((unsigned char)rest->ptr[len]))
        len++;
    const struct str digits = str_slice(*rest, 0, len);
    *rest = str_skip(*rest, len);
    return digits;
}

bool str_is_name(struct str s, const char *extra, size_t max_len)
{
    for (size_t i = 0; i < s.len; i++)
        if (!isalnum((unsigned char)s.ptr[i]) && !(s.ptr[i] && strchr(extra, s.ptr[i])))
            return false;
    return s.len >= 1 && s.len <= max_len;
}

bool str_to_int(struct str s, int64_t *out)
{
    const bool negative = str_starts(s, STR("-"));
    const struct str digits = str_skip(s, negative);
    int64_t value = 0;
    for (size_t i = 0; i < digits.len; i++) {
        const int digit = digits.ptr[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, negative ? -digit : digit, &value))
            return false;
    }
    if (digits.len)
        *out = value;
    return digits.len;
}

enum { CLOSEST_MAX_LEN = 64 };

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(struct str a, struct str b)
{
    size_t d[CLOSEST_MAX_LEN + 1][CLOSEST_MAX_LEN + 1];
    for (size_t i = 0; i <= a.len; i++)
        d[i][0] = i;
    for (size_t j = 0; j <= b.len; j++)
        d[0][j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        for (size_t j = 1; j <= b.len; j++) {
            const bool differ =
                tolower((unsigned char)a.ptr[i - 1]) != tolower((unsigned char)b.ptr[j - 1]);
            d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] && a.ptr[i - 2] == b.ptr[j - 1])
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[a.len][b.len];
}

struct str str_closest(struct str word, struct str_list candidates)
{
    struct str best = {0};
    if (word.len == 0 || word.len > CLOSEST_MAX_LEN)
        return best;
    size_t to_beat = MAX(word.len / 3, 1) + 1;
    for (size_t i = 0; i < candidates.count; i++) {
        if (candidates.items[i].len > CLOSEST_MAX_LEN)
            continue;
        const size_t distance = edit_distance(word, candidates.items[i]);
        if (distance < to_beat) {
            best = candidates.items[i];
            to_beat = distance;
        }
    }
    return best;
}

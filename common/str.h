/* str - borrowed bytes with their length.
 *
 * A str may hold NUL and need not end in one. A zeroed str is empty and, where a field is
 * optional, means "absent".
 */
#pragma once
#include "common/base.h"

struct str {
    const char *ptr;
    size_t len;
};

struct str_list {
    const struct str *items;
    size_t count;
};

/* STR("text") is an expression; STR_INIT("text") initialises static tables. */
#define STR_INIT(literal)                  \
    {                                      \
        "" literal, sizeof("" literal) - 1 \
    }
#define STR(literal) ((struct str)STR_INIT(literal))
/* The two arguments of a "%.*s". */
#define STR_ARG(s) (int)(s).len, ((s).ptr ? (s).ptr : "")

struct str str_from(const char *text); /* NULL gives the zeroed str */
bool str_equal(struct str a, struct str b);
bool str_is(struct str s, const char *text);
bool str_is_caseless(struct str s, const char *text); /* ASCII case only */
int str_compare(struct str a, struct str b);          /* by bytes, like strcmp */
bool str_starts(struct str s, struct str prefix);
bool str_ends(struct str s, struct str suffix);
bool str_has(struct str s, char byte);
bool str_list_has(struct str_list list, struct str s);
bool str_is_among(struct str s, const char *words); /* which are separated by spaces */
size_t str_find(struct str s, struct str part);     /* where it first starts, or s.len */
size_t str_count(struct str s, struct str part);    /* without overlaps; `part` is not empty */

/* Sorts in place by str_compare(), and drops repeats. */
struct str_list str_sort(struct str *items, size_t count);
bool str_sorted_has(struct str_list sorted, struct str s);

/* Bytes [from, to), both clamped to the length. */
struct str str_slice(struct str s, size_t from, size_t to);
struct str str_skip(struct str s, size_t count);
struct str str_trim(struct str s); /* of spaces, tabs and line ends */
/* Splits at the first separator. Without one: false, all in *before and nothing in *after. */
bool str_cut(struct str s, char separator, struct str *before, struct str *after);
/* These move `rest` past what it starts with, if it does. */
bool str_take_byte(struct str *rest, char byte);
struct str str_take_digits(struct str *rest);

/* True for 1 to max_len ASCII letters, digits and bytes of `extra`. */
bool str_is_name(struct str s, const char *extra, size_t max_len);
/* Decimal digits with an optional minus, and nothing else. False on overflow too. */
MUST_CHECK bool str_to_int(struct str s, int64_t *out);

/* The candidate that a mistyped word was likely meant to be, or the zeroed str. */
struct str str_closest(struct str word, struct str_list candidates);

#include "executor/filter/secret_match.h"

#include "common/text.h"
#include "common/urlencode.h"

#include <sodium.h>
#include <stdlib.h>

struct needle {
    struct str text; /* folded */
    /* In base64, a character at either end may mix bits of the secret with its neighbour's. */
    bool base64, mixed_before, mixed_after;
};

/* Where a byte of the view came from. */
struct origin {
    uint32_t at : 28, len : 4;
};

struct secret_match {
    struct needle *items;
    size_t count;
    /* One reading of a window, folded. Not from the arena, which would zero it for every job. */
    char *view;
    struct origin *origins;
    size_t view_len, view_used;
    char folds[256]; /* 0 for a byte that is skipped */
};

static void matcher_wipe(void *pointer)
{
    struct secret_match *matcher = pointer;
    for (size_t i = 0; i < matcher->count; i++)
        sodium_memzero((void *)matcher->items[i].text.ptr, matcher->items[i].text.len);
    sodium_memzero(matcher->view, matcher->view_used);
    free(matcher->view);
    free(matcher->origins);
}

static void fill_folds(char folds[256])
{
    for (int byte = '!'; byte < 256; byte++)
        folds[byte] = (char)(byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte);
    folds['-'] = '+';
    folds['_'] = '/';
    folds[0x7F] = 0;
}

/* `space` is what stands for one, or 0. */
static bool add_needle(struct secret_match *matcher, struct arena *arena, struct needle needle,
                       char space, struct error *err)
{
    char *folded = arena_alloc(arena, needle.text.len, 1, err);
    struct needle *added = folded ? ARENA_PUSH(arena, matcher->items, matcher->count, err) : NULL;
    if (!added)
        return false;
    size_t len = 0;
    for (size_t i = 0; i < needle.text.len; i++) {
        const unsigned char byte = (unsigned char)needle.text.ptr[i];
        folded[len] = (char)(byte == ' ' ? space : matcher->folds[byte]);
        len += folded[len] != 0;
    }
    REQUIRE(len > 0);
    *added = needle;
    added->text = (struct str){folded, len};
    return true;
}

static bool add_secret(struct secret_match *matcher, struct arena *arena, struct str secret,
                       struct error *err)
{
    const size_t room = 2 * secret.len + 8;
    CLEANUP(buf_wipe) struct buf scratch = buf_with_limit(2 * room);
    char *encoded = buf_extend(&scratch, 2 * room);
    if (!encoded)
        return fail(err, ERR_RETRY, "no memory for the output filter");
    sodium_bin2hex(encoded, room, (const unsigned char *)secret.ptr, secret.len);
    if (!add_needle(matcher, arena, (struct needle){.text = secret}, 0, err) ||
        !add_needle(matcher, arena, (struct needle){.text = str_from(encoded)}, 0, err) ||
        (str_has(secret, ' ') &&
         !add_needle(matcher, arena, (struct needle){.text = secret}, '+', err)))
        return false;

    unsigned char *shifted = (unsigned char *)encoded + room;
    for (size_t shift = 0; shift < 3; shift++) {
        memset(shifted, 0, shift);
        memcpy(shifted + shift, secret.ptr, secret.len);
        const size_t len = shift + secret.len;
        sodium_bin2base64(encoded, room, shifted, len, sodium_base64_VARIANT_ORIGINAL);
        const struct str pure = str_slice(str_from(encoded), (8 * shift + 5) / 6, 8 * len / 6);
        if (!add_needle(matcher, arena, (struct needle){pure, true, shift > 0, len % 3 > 0}, 0,
                        err))
            return false;
    }
    return true;
}

bool secret_match_new(struct arena *arena, struct str_list secrets, size_t capacity,
                      struct secret_match **out, struct error *err)
{
    struct secret_match *matcher = ARENA_NEW(arena, struct secret_match, 1, err);
    if (!matcher || !arena_own(arena, matcher_wipe, matcher, err))
        return false;
    fill_folds(matcher->folds);
    matcher->view = malloc(capacity);
    matcher->origins = calloc(secrets.count ? capacity : 1, sizeof *matcher->origins);
    if (!matcher->view || !matcher->origins)
        return fail(err, ERR_RETRY, "no memory for the output filter");
    for (size_t i = 0; i < secrets.count; i++)
        if (!add_secret(matcher, arena, secrets.items[i], err))
            return false;
    *out = matcher;
    return true;
}

/* What an escape stands for. A `len` of 0: there is none here. */
struct decoded {
    size_t len;
    char bytes[4];
    size_t count;
};

/* The number in the `digits` hex digits after `prefix`, or -1. */
static int32_t read_hex(struct str text, struct str prefix, size_t digits)
{
    if (text.len < prefix.len + digits || !str_starts(text, prefix))
        return -1;
    int32_t number = 0;
    for (size_t i = prefix.len; i < prefix.len + digits; i++) {
        const char digit = text.ptr[i], letter = (char)(digit | 0x20);
        if (digit >= '0' && digit <= '9')
            number = 16 * number + digit - '0';
        else if (letter >= 'a' && letter <= 'f')
            number = 16 * number + letter - 'a' + 10;
        else
            return -1;
    }
    return number;
}

static struct decoded one_byte(int32_t byte, size_t len)
{
    return (struct decoded){byte < 0 ? 0 : len, {(char)byte}, 1};
}

static struct decoded decode_backslash(struct str text)
{
    if (text.len < 2)
        return (struct decoded){0};
    if (str_has(STR("\\\"'/"), text.ptr[1]))
        return (struct decoded){2, {text.ptr[1]}, 1};
    if (str_has(STR("bfnrt"), text.ptr[1]))
        return (struct decoded){.len = 2};
    int32_t character = read_hex(text, STR("\\u"), 4);
    if (character < 0)
        return one_byte(read_hex(text, STR("\\x"), 2), 4);
    struct decoded decoded = {.len = 6};
    if (character >> 11 == 0xD800 >> 11) {
        const int32_t low = read_hex(str_skip(text, 6), STR("\\u"), 4);
        if (character >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
            return (struct decoded){0};
        character = 0x10000 + ((character - 0xD800) << 10) + (low - 0xDC00);
        decoded.len = 12;
    }
    decoded.count = text_encode((uint32_t)character, decoded.bytes);
    return decoded;
}

/* `escape` is the byte that starts one in this reading, or -1. */
static void read_view(struct secret_match *matcher, struct str text, int escape)
{
    char *view = matcher->view;
    struct origin *origins = matcher->origins;
    size_t len = 0;
    for (size_t at = 0; at < text.len;) {
        struct decoded decoded = {0};
        if ((unsigned char)text.ptr[at] == escape)
            decoded = escape == '%' ? one_byte(url_escaped_byte(str_skip(text, at)), 3)
                                    : decode_backslash(str_skip(text, at));
        if (!decoded.len) {
            origins[len] = (struct origin){at & 0xFFFFFFF, 1};
            view[len] = matcher->folds[(unsigned char)text.ptr[at++]];
            len += view[len] != 0;
            continue;
        }
        for (size_t i = 0; i < decoded.count; i++) {
            origins[len] = (struct origin){at & 0xFFFFFFF, decoded.len & 0xF};
            view[len] = matcher->folds[(unsigned char)decoded.bytes[i]];
            len += view[len] != 0;
        }
        at += decoded.len;
    }
    matcher->view_len = len;
    if (len > matcher->view_used)
        matcher->view_used = len;
}

static bool is_base64(char folded)
{
    return (folded >= 'a' && folded <= 'z') || (folded >= '/' && folded <= '9') || folded == '+';
}

static void mark_needle(const struct secret_match *matcher, const struct needle *needle,
                        struct window *window)
{
    const char *view = matcher->view;
    const size_t len = matcher->view_len;
    const char *found = view;
    while (
        (found = memmem(found, len - (size_t)(found - view), needle->text.ptr, needle->text.len))) {
        size_t from = (size_t)(found - view), to = from + needle->text.len;
        from -= needle->mixed_before && from > 0 && is_base64(view[from - 1]);
        to += needle->mixed_after && to < len && is_base64(view[to]);
        for (int pad = 0; needle->base64 && pad < 2 && to < len && view[to] == '='; pad++)
            to++;
        const struct origin first = matcher->origins[from], last = matcher->origins[to - 1];
        window_mark(window, first.at, (size_t)last.at + last.len);
        found += needle->text.len;
    }
}

void secret_match_mark(struct secret_match *matcher, struct window *window)
{
    static const int escapes[] = {-1, '%', '\\'};
    const struct str text = window_text(window);
    for (size_t i = 0; matcher->count && i < ARRAY_LEN(escapes); i++) {
        if (escapes[i] >= 0 && !str_has(text, (char)escapes[i]))
            continue;
        read_view(matcher, text, escapes[i]);
        for (size_t n = 0; n < matcher->count; n++)
            mark_needle(matcher, &matcher->items[n], window);
    }
}

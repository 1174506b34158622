#include "warden/policy/sources/mention.h"

#include "common/text.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/email.h"
#include "warden/policy/syntax/link.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/types/sql.h"

#include <ctype.h>
#include <string.h>

/* Shorter ones turn up by chance. */
enum { WORD_MIN = 6, TEXT_MIN = 4 };
enum {
    PUNCTUATION_MAX = 8,
    NUMBER_MAX_BYTES = 64,
    SEGMENT_MAX_BYTES = 256,
    RESEMBLANCE_MAX_BYTES = 300
};

/* What work costs of a budget, in which a plain search through one byte is 1. */
enum { COST_OF_SCANNING = 16, COST_OF_PARSING = 1024 };

#define OPENERS STR("\"'`([{<*")
#define CLOSERS STR("\"'`)]}>*.,;:!?")
#define CURRENCY_WORDS "USD EUR GBP CHF JPY CAD AUD dollar dollars euro euros pound pounds"

static bool classify_string(struct arena *arena, struct sought *sought, struct error *err)
{
    struct str rest = sought->text, link = {0}, address = {0};
    if (link_next(&rest, &link) && link.len == sought->text.len && !link_may_be_file(link)) {
        struct url *url = ARENA_NEW(arena, struct url, 1, err);
        if (!url || !link_parse(arena, link, url, err))
            return false;
        sought->kind = url->text.len ? SOUGHT_LINK : SOUGHT_TEXT;
        sought->url = url;
    } else if (email_parse(arena, sought->text, &address, err)) {
        sought->kind = SOUGHT_ADDRESS;
    } else if (err->kind != ERR_INVALID) {
        return false;
    }
    return true;
}

static bool find_relative(struct arena *arena, const struct scope *scope, const struct value *value,
                          struct str *out, struct error *err)
{
    struct str base = scope->caller.cwd;
    const struct str declared = value->declared->base;
    if (!base.len && declared.len && !scope_lacks(scope, declared) &&
        !scope_fill_path(arena, scope, declared, &base, err))
        return false;
    if (base.len && path_is_under(value->text, base))
        *out = str_skip(value->text, base.len + !str_is(base, "/"));
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the value
bool sought_each_part(const struct value *value, sought_visit *visit, void *context,
                      struct error *err)
{
    if (!value_has_items(value))
        return !value->present || visit(context, value, err);
    for (const struct value *item = value->items; item < value->items + value->count; item++) {
        const struct value key = {&parameter_string, value, true, .key = item->key,
                                  .text = str_from(item->key)};
        if ((item->key && !visit(context, &key, err)) ||
            !sought_each_part(item, visit, context, err))
            return false;
    }
    return true;
}

static enum sought_kind kind_of(const struct value *value)
{
    const struct type *type = value->declared->type;
    if (type == &type_scalar)
        return json_is(value->scalar, JSON_STRING) || json_is(value->scalar, JSON_NUMBER)
                   ? SOUGHT_TEXT
                   : SOUGHT_OTHER;
    return type == &type_string    ? SOUGHT_TEXT
           : type == &type_email   ? SOUGHT_ADDRESS
           : type == &type_url     ? SOUGHT_LINK
           : type == &type_path    ? SOUGHT_PATH
           : type == &type_integer ? SOUGHT_INTEGER
           : type == &type_number  ? SOUGHT_NUMBER
                                   : SOUGHT_OTHER;
}

bool sought_from_value(struct arena *arena, const struct scope *scope, const struct value *value,
                       struct sought *out, struct error *err)
{
    const struct type *type = value->declared->type;
    *out = (struct sought){kind_of(value), .text = value->text};
    for (const struct value *part = value; part->parent; part = part->parent) {
        out->parameter = value_key(part);
        out->all_parameters = part->parent->declared;
        out->is_named_by_agent |= part->key != NULL;
        if (!out->name.len && part->parent->declared->type == &type_object)
            out->name = value_key(part);
    }
    if (type == &type_url)
        out->url = value->url;
    if (type == &type_path)
        return find_relative(arena, scope, value, &out->relative, err);
    return out->kind != SOUGHT_TEXT || classify_string(arena, out, err);
}

static bool equal_caseless(struct str a, struct str b)
{
    size_t i = 0;
    while (a.len == b.len && i < a.len &&
           tolower((unsigned char)a.ptr[i]) == tolower((unsigned char)b.ptr[i]))
        i++;
    return a.len == b.len && i == a.len;
}

/* In any case of its ASCII letters. Only the start of a long part is looked for. */
static bool has_caseless(struct str text, struct str part)
{
    char wanted[RESEMBLANCE_MAX_BYTES + 1] = "";
    part = text_prefix(part, RESEMBLANCE_MAX_BYTES);
    if (part.len == 0 || text.len < part.len || str_has(part, '\0'))
        return false;
    memcpy(wanted, part.ptr, part.len);
    for (const char *piece = text.ptr; piece < text.ptr + text.len; piece += strlen(piece) + 1)
        if (strcasestr(piece, wanted))
            return true;
    return false;
}

/* The character that ends at `at`, or that starts there. A space at the text's ends. */
static uint32_t character_before(struct str text, size_t at)
{
    size_t from = at;
    while (from > 0 && at - from < 4 && ((unsigned char)text.ptr[--from] & 0xC0) == 0x80)
        continue;
    uint32_t c = ' ';
    return at == 0 || text_decode(str_slice(text, from, at), &c) ? c : 0xFFFD;
}

static uint32_t character_at(struct str text, size_t at)
{
    uint32_t c = ' ';
    return at >= text.len || text_decode(str_skip(text, at), &c) ? c : 0xFFFD;
}

static bool is_one_of(uint32_t c, struct str characters)
{
    return c < 0x80 && str_has(characters, (char)c);
}

/* Whether only opening punctuation lies between it and a gap, or one of `separators`. */
static bool starts_word(struct str text, size_t at, struct str separators)
{
    for (size_t n = 0; n < PUNCTUATION_MAX; n++, at--) {
        const uint32_t c = character_before(text, at);
        if (link_is_gap(c) || is_one_of(c, separators))
            return true;
        if (!is_one_of(c, OPENERS))
            break;
    }
    return false;
}

static bool ends_word(struct str text, size_t at, struct str separators)
{
    at += str_starts(str_skip(text, at), STR("'s")) ? 2 : 0;
    for (size_t n = 0; n < PUNCTUATION_MAX; n++, at++) {
        const uint32_t c = character_at(text, at);
        if (link_is_gap(c) || is_one_of(c, separators))
            return true;
        if (!is_one_of(c, CLOSERS))
            break;
    }
    return false;
}

/* Its writer has set it off, in quotes or as "#13". */
static bool is_set_off(struct str text, size_t from, size_t to)
{
    const uint32_t before = character_before(text, from), after = character_at(text, to);
    return (before == after && is_one_of(before, STR("\"'`"))) ||
           (before == 0x2018 && after == 0x2019) || (before == 0x201C && after == 0x201D) ||
           before == '#';
}

static bool is_short(struct str word)
{
    size_t count = 0;
    bool is_plain = true;
    for (size_t i = 0; i < word.len && count < WORD_MIN; i++) {
        const unsigned char c = (unsigned char)word.ptr[i];
        count += (c & 0xC0) != 0x80;
        is_plain &= c >= 0x80 || isalnum(c) || c == ' ';
    }
    return count < (is_plain ? WORD_MIN : TEXT_MIN);
}

/* Whether a slash is reached from `at`, going by `step`, before a space or a sentence's end. */
static bool reaches_slash(struct str text, size_t at, int step)
{
    for (size_t n = 0; n < SEGMENT_MAX_BYTES && at < text.len; n++, at += (size_t)step) {
        const uint32_t c = character_at(text, at);
        if (c == '/' || (link_is_gap(c) && !link_is_unspaced_letter(c)))
            return c == '/';
    }
    return false;
}

/* In Chinese or Japanese a word may end at any letter, but the same letters name folders. */
static bool is_inside_path(struct str text, size_t from, size_t to)
{
    const size_t after = to + (character_at(text, to) == '/');
    const bool is_path = str_has(str_slice(text, from, to), '/');
    return (link_is_unspaced_letter(character_before(text, from)) &&
            (reaches_slash(text, from - 1, -1) ||
             (is_path && link_is_unspaced_letter(character_at(text, from))))) ||
           (link_is_unspaced_letter(character_at(text, after)) &&
            (reaches_slash(text, after - 1, 1) ||
             (is_path && link_is_unspaced_letter(character_before(text, to)))));
}

static bool stands_whole(enum sought_kind kind, struct str text, size_t from, size_t to)
{
    if (kind == SOUGHT_ADDRESS)
        return starts_word(text, from, STR(",;:<([")) && ends_word(text, to, STR(",;>)]"));
    if ((is_short(str_slice(text, from, to)) && !is_set_off(text, from, to)) ||
        is_inside_path(text, from, to))
        return false;
    if (kind == SOUGHT_PATH) {
        const bool has_dot = from >= 2 && str_is(str_slice(text, from - 2, from), "./");
        return starts_word(text, has_dot && text.ptr[from] != '/' ? from - 2 : from, STR("")) &&
               ends_word(text, to + (character_at(text, to) == '/'), STR(""));
    }
    const bool has_sign = character_before(text, from) == '#';
    return starts_word(text, from - has_sign, STR("")) && ends_word(text, to, STR(""));
}

static bool find_word(enum sought_kind kind, struct str word, struct str text, int64_t *budget)
{
    /* An address may be in another case, so the search is for its "@". */
    const size_t lead = kind == SOUGHT_ADDRESS ? str_find(word, STR("@")) : 0;
    const struct str anchor = kind == SOUGHT_ADDRESS ? STR("@") : word;
    for (size_t at = 0; word.len && at < text.len && *budget >= 0; at++) {
        at += str_find(str_skip(text, at + lead), anchor);
        if (equal_caseless(str_slice(text, at, at + word.len), word) && at + lead < text.len &&
            stands_whole(kind, text, at, at + word.len))
            return true;
        *budget -= (int64_t)word.len + COST_OF_SCANNING;
    }
    return false;
}

static struct str without_scheme(struct str link)
{
    return link_has_scheme(link) ? str_skip(link, str_find(link, STR("://")) + 3) : link;
}

/* A string is passed on as it is, and to a tool "a.org/secret/../b" need not be "a.org/b". */
static bool has_dot_segments(const struct sought *sought)
{
    return str_count(without_scheme(sought->text), STR("/")) >
           str_count(without_scheme(sought->url->text), STR("/"));
}

/* A link that is named with https does not vouch for http. Nor does one for a longer fragment. */
static bool is_link(const struct sought *sought, struct str link, bool *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct url *own = sought->url;
    struct url named;
    *out = false;
    if (!own->text.len ||
        !equal_caseless(str_slice(without_scheme(link), 0, own->host.len), own->host) ||
        (link_may_be_file(link) && link_has_scheme(sought->text)) || has_dot_segments(sought))
        return true;
    if (!link_parse(&scratch, link, &named, err))
        return false;
    const bool scheme_fits = str_equal(own->scheme, named.scheme) ||
                             (str_is(own->scheme, "https") && str_is(named.scheme, "http")) ||
                             (str_is(own->scheme, "http") && !link_has_scheme(link));
    const struct str rest = without_scheme(own->text);
    *out = scheme_fits && (str_equal(rest, without_scheme(named.text)) ||
                           str_equal(rest, without_scheme(named.resource)));
    return true;
}

static bool find_link(const struct sought *sought, struct str text, int64_t *budget, bool *out,
                      struct error *err)
{
    if (!has_caseless(text, sought->url->host))
        return true;
    *budget -= COST_OF_SCANNING * (int64_t)text.len;
    for (struct str rest = text, link; !*out && *budget >= 0 && link_next(&rest, &link);) {
        *budget -= COST_OF_PARSING;
        if (starts_word(text, (size_t)(link.ptr - text.ptr), STR(",;:(<\"")) &&
            !is_link(sought, link, out, err))
            return false;
    }
    return true;
}

/* `written` may have commas between thousands. */
static bool is_number(const struct sought *sought, struct str written)
{
    char digits[NUMBER_MAX_BYTES];
    size_t len = 0;
    const size_t point = str_find(written, STR("."));
    for (size_t i = 0; i < written.len; i++) {
        if (len == sizeof digits || (written.ptr[i] == ',' && (i > point || (point - i) % 4 != 0)))
            return false;
        if (written.ptr[i] != ',')
            digits[len++] = written.ptr[i];
    }
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    struct error ignored;
    struct decimal number;
    struct str text;
    return decimal_parse(&scratch, (struct str){digits, len}, &number, &ignored) &&
           decimal_format(&scratch, &number, &text, &ignored) && str_equal(text, sought->text);
}

static bool is_currency_sign(uint32_t c)
{
    return c == '$' || c == 0xA3 || c == 0xA5 || (c >= 0x20A0 && c <= 0x20BF);
}

static bool is_money(struct str text, size_t from, size_t to)
{
    const size_t start = to + (character_at(text, to) == ' ');
    size_t end = start;
    while (end < text.len && end - start < 8 && isalpha((unsigned char)text.ptr[end]))
        end++;
    return is_currency_sign(character_before(text, from)) ||
           is_currency_sign(character_at(text, start)) ||
           (end > start && str_is_among(str_slice(text, start, end), CURRENCY_WORDS)) ||
           (from >= 4 && text.ptr[from - 1] == ' ' &&
            str_is_among(str_slice(text, from - 4, from - 1), CURRENCY_WORDS));
}

static bool may_name_number(const struct sought *sought, struct str text, size_t from, size_t to)
{
    const struct str written = str_slice(text, from, to);
    const uint32_t before = character_before(text, from);
    const bool has_point = str_has(written, '.');
    if (!(is_currency_sign(before) || starts_word(text, from - (before == '#'), STR(""))) ||
        !(is_currency_sign(character_at(text, to)) || ends_word(text, to, STR(""))))
        return false;
    const bool is_amount = has_point || is_money(text, from, to);
    const bool is_long = written.len - str_count(written, STR(",")) >= WORD_MIN;
    return is_amount ? sought->kind == SOUGHT_NUMBER : is_long || is_set_off(text, from, to);
}

static bool is_digit_at(struct str text, size_t at)
{
    return at < text.len && isdigit((unsigned char)text.ptr[at]);
}

static bool find_number(const struct sought *sought, struct str text, int64_t *budget)
{
    *budget -= COST_OF_SCANNING * (int64_t)text.len;
    for (size_t from = 0, to = 0; from < text.len && *budget >= 0; from = ++to) {
        if (!is_digit_at(text, from + (text.ptr[from] == '-')))
            continue;
        for (to = from + 1; to < text.len; to++)
            if (!is_digit_at(text, to + str_has(STR(".,"), text.ptr[to])))
                break;
        if (!may_name_number(sought, text, from, to))
            continue;
        *budget -= COST_OF_PARSING;
        if (is_number(sought, str_slice(text, from, to)))
            return true;
    }
    return false;
}

bool mention_is(const struct sought *sought, struct str text, bool *out, struct error *err)
{
    struct str rest = str_slice(text, 0, SEGMENT_MAX_BYTES), link;
    *out = false;
    if (sought->kind == SOUGHT_LINK) /* a plain word names no host */
        return !link_next(&rest, &link) || link.ptr != text.ptr || is_link(sought, text, out, err);
    if (sought->kind == SOUGHT_ADDRESS)
        *out = equal_caseless(sought->text, text);
    else if (sought->kind == SOUGHT_INTEGER || sought->kind == SOUGHT_NUMBER)
        *out = is_number(sought, text);
    else
        *out = sought->kind != SOUGHT_OTHER && text.len &&
               (str_equal(sought->text, text) || str_equal(sought->relative, text));
    return true;
}

bool mention_find(const struct sought *sought, struct str text, int64_t *budget, bool *out,
                  struct error *err)
{
    *out = false;
    *budget -= (int64_t)text.len + 16;
    if (sought->kind == SOUGHT_LINK) {
        if (!find_link(sought, text, budget, out, err))
            return false;
    } else if (sought->kind == SOUGHT_INTEGER || sought->kind == SOUGHT_NUMBER) {
        *out = find_number(sought, text, budget);
    } else if (sought->kind != SOUGHT_OTHER) {
        *out = find_word(sought->kind, sought->text, text, budget) ||
               find_word(sought->kind, sought->relative, text, budget);
    }
    return *budget >= 0 || fail(err, ERR_INVALID, "it has too many values to look up; send fewer");
}

bool mention_resembles(const struct sought *sought, struct str text)
{
    struct str part = str_trim(sought->text);
    if (sought->kind == SOUGHT_LINK) { /* a text may well give it without scheme or last slash */
        part = without_scheme(part);
        part.len -= str_ends(part, STR("/"));
    }
    return part.len >= WORD_MIN && has_caseless(text, part);
}

#include "warden/policy/syntax/link.h"

#include "common/text.h"

#include <ctype.h>

/* None of the first is a top-level domain. Each of the second is one. */
#define FILE_ENDINGS                                                                            \
    "txt doc docx xls xlsx ppt pptx odt ods rtf pdf csv tsv json jsonl yaml yml toml ini conf " \
    "cfg xml html htm css js ts jsx tsx cpp hpp go rb php sql log lock png jpg jpeg gif svg "   \
    "tar gz tgz ics eml wav exe"
#define DOUBTFUL_ENDINGS "md py sh rs pl pm cc so tf mk ml ps zip mov java"

bool link_is_gap(uint32_t c)
{
    return c <= ' ' || c == 0xA0 || c == 0xAB || c == 0xBB || (c >= 0x2000 && c <= 0x200A) ||
           (c >= 0x2013 && c <= 0x2029) || c == 0x202F || (c >= 0x3000 && c <= 0x9FFF) ||
           (c >= 0xFF01 && c <= 0xFF0C) || c == 0xFF1A || c == 0xFF1B || c == 0xFF1F;
}

bool link_is_unspaced_letter(uint32_t c)
{
    return c >= 0x3040 && c <= 0x9FFF;
}

/* The length of the first character, or 0 if it is a gap or there is none. */
static size_t word_character(struct str text)
{
    uint32_t c = 0;
    const size_t len = text_decode(text, &c);
    return len == 0 ? text.len > 0 : link_is_gap(c) ? 0 : len;
}

static size_t name_length(struct str text)
{
    size_t len = 0;
    for (size_t step; (step = word_character(str_skip(text, len))); len += step) {
        const unsigned char c = (unsigned char)text.ptr[len];
        if (c < 0x80 && !isalnum(c) && c != '-' && c != '.')
            break;
    }
    return len;
}

static struct str ending_of(struct str host)
{
    size_t at = host.len;
    while (at > 0 && host.ptr[at - 1] != '.')
        at--;
    return at > 1 ? str_skip(host, at) : STR("");
}

static bool is_among_caseless(struct str word, const char *words)
{
    char lower[8];
    for (size_t i = 0; i < word.len && i < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)word.ptr[i]);
    return word.len <= sizeof lower && str_is_among((struct str){lower, word.len}, words);
}

static bool is_host(struct str name)
{
    const struct str ending = ending_of(name);
    if (ending.len > 0 && isdigit((unsigned char)ending.ptr[0]))
        return str_count(name, STR(".")) == 3 && isdigit((unsigned char)name.ptr[0]);
    return ending.len >= 2 && name.ptr[name.len - ending.len - 2] != '.' &&
           !is_among_caseless(ending, FILE_ENDINGS);
}

/* Up to a gap, or to where Markdown, HTML or JSON ends it. Punctuation at the end is left out. */
static struct str take_link(struct str text)
{
    size_t len = 0;
    int64_t open = 0;
    for (size_t step; (step = word_character(str_skip(text, len))); len += step) {
        if (str_is_among(str_slice(text, len, len + 2), "]( \"> </") ||
            str_starts(str_skip(text, len), STR("\",\"")))
            break;
        open += (text.ptr[len] == '(') - (text.ptr[len] == ')');
    }
    while (len > 1 && (str_has(STR(".,;:!?'\"*`>]}"), text.ptr[len - 1]) ||
                       (text.ptr[len - 1] == ')' && open++ < 0)))
        len--;
    return str_slice(text, 0, len);
}

/* Whether a link that takes its scheme from the page may follow, as in src="//example.org". */
static bool ends_in_slashes(struct str before)
{
    return before.len > 2 && str_ends(before, STR("//")) &&
           str_has(STR("(<=\"'"), before.ptr[before.len - 3]);
}

/* After an e-mail address, it makes a link of that. */
static bool starts_path_or_query(struct str text)
{
    return str_starts(text, STR("/")) ||
           (str_starts(text, STR("?")) && name_length(str_skip(text, 1)) > 0);
}

bool link_next(struct str *rest, struct str *link)
{
    for (size_t at = 0, local_end = SIZE_MAX; at < rest->len;) {
        const struct str text = str_skip(*rest, at);
        struct str name =
            str_slice(text, 0, str_has(STR(".-"), text.ptr[0]) ? 0 : name_length(text));
        if (name.len == 0) {
            uint32_t ignored = 0;
            at += text_decode(text, &ignored) ?: 1;
            continue;
        }
        const struct str after = str_skip(text, name.len);
        const bool is_domain = at > 0 && local_end == at - 1; /* of an e-mail address */
        const bool goes_on = after.len > 0 && str_has(STR("/?#:"), after.ptr[0]);
        if (ends_in_slashes(str_slice(*rest, 0, at))) {
            *link = take_link(text);
            *rest = str_skip(text, link->len);
            return true;
        }
        at += name.len;
        if (str_starts(after, STR("@"))) {
            local_end = at;
            continue;
        }
        while (str_has(STR(".-"), name.ptr[name.len - 1]))
            name.len--;
        if (!str_starts(after, STR("://")) &&
            (!is_host(name) || (is_domain && !starts_path_or_query(after))))
            continue;
        *link = goes_on ? take_link(text) : name;
        *rest = str_skip(text, link->len);
        return true;
    }
    return false;
}

/* The characters that end a link which follows this text, in Markdown or HTML. */
static struct str closers_after(struct str before)
{
    static const struct {
        struct str opener, closers;
    } forms[] = {
        {STR_INIT("=\""), STR_INIT("\"")},        {STR_INIT("='"), STR_INIT("'")},
        {STR_INIT("(<"), STR_INIT(">")},          {STR_INIT("]("), STR_INIT(") \t\r\n")},
        {STR_INIT("]: "), STR_INIT(" \t\r\n")},   {STR_INIT("="), STR_INIT("> \t\r\n")},
        {STR_INIT("\""), STR_INIT("\"< \t\r\n")}, {STR_INIT("["), STR_INIT("]< \t\r\n")},
    };
    for (size_t i = 0; i < ARRAY_LEN(forms); i++)
        if (str_ends(before, forms[i].opener))
            return forms[i].closers;
    return STR("< \t\r\n");
}

struct str link_at_longest(struct str text, struct str link)
{
    const size_t from = (size_t)(link.ptr - text.ptr);
    struct str before = str_slice(text, 0, from);
    if (ends_in_slashes(before))
        before.len -= 2;
    else if (name_length(link) == link.len)
        return link;
    const struct str closers = closers_after(before);
    size_t to = from + link.len, end = to;
    for (size_t open = 0; to < text.len;) {
        if (text.ptr[to] == ')' && open > 0)
            open--;
        else if (str_has(closers, text.ptr[to]))
            break;
        open += text.ptr[to] == '(';
        uint32_t c = 0xFFFD;
        to += text_decode(str_skip(text, to), &c) ?: 1;
        if (c < 0x80 ? isalnum((int)c) : !link_is_gap(c) || link_is_unspaced_letter(c))
            end = to;
    }
    return str_slice(text, from, end);
}

bool link_has_scheme(struct str link)
{
    return str_starts(str_skip(link, name_length(link)), STR("://"));
}

bool link_may_be_file(struct str link)
{
    return name_length(link) == link.len && !str_is_caseless(str_slice(link, 0, 4), "www.") &&
           is_among_caseless(ending_of(link), DOUBTFUL_ENDINGS);
}

bool link_parse(struct arena *arena, struct str link, struct url *out, struct error *err)
{
    CLEANUP(buf_release) struct buf whole = buf_with_limit(link.len + sizeof "https://");
    buf_add_text(&whole, link_has_scheme(link) ? "" : "https://");
    buf_add(&whole, link);
    if (!arena_copy_buf(arena, &whole, &link, err))
        return false;
    if (url_parse(arena, link, out, err))
        return true;
    *out = (struct url){0};
    return err->kind == ERR_INVALID;
}

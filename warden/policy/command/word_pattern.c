#include "warden/policy/command/word_pattern.h"

#include <ctype.h>
#include <string.h>

#define STAR '\0'

enum { MAX_WORDS = 63, MAX_CHOICES = 1024, MAX_BYTES = 4096 };

/* The place of the first of `wanted` that is neither escaped nor in braces, or the length. */
static size_t find_outside(struct str text, const char *wanted)
{
    size_t depth = 0;
    for (size_t i = 0; i < text.len; i++) {
        const char c = text.ptr[i];
        if (depth == 0 && strchr(wanted, c))
            return i;
        if (c == '\\')
            i++;
        else if (c == '{')
            depth++;
        else if (c == '}' && depth > 0)
            depth--;
    }
    return text.len;
}

static bool add_choice(struct arena *arena, struct str text, struct names *out, struct error *err)
{
    if (out->count == MAX_CHOICES)
        return fail(err, ERR_INVALID, "a word has more than %d choices", MAX_CHOICES);
    char *bytes = arena_alloc(arena, text.len, 1, err);
    if (!bytes)
        return false;
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        const char c = text.ptr[i];
        if (str_starts(str_skip(text, i), STR("**")))
            return fail(err, ERR_INVALID,
                        "** can only be the last word; use * for one word or within one");
        if (c == '\'' || c == '"')
            return fail(err, ERR_INVALID,
                        "words are matched without their quotes; put a backslash before a space "
                        "or a quote that belongs to the word");
        if (c == '\\' && ++i == text.len)
            return fail(err, ERR_INVALID, "a backslash needs a character after it");
        bytes[len++] = (char)(c == '*' ? STAR : text.ptr[i]);
    }
    return names_add(arena, out, (struct str){bytes, len}, err);
}

/* Multiplies out the braces from `from` on. Those without a comma, as in "{}", are text. */
// NOLINTNEXTLINE(misc-no-recursion): each call has one brace fewer, and MAX_BYTES caps them
static bool expand(struct arena *arena, struct str text, size_t from, struct names *out,
                   struct error *err)
{
    const size_t open = from + find_outside(str_skip(text, from), "{");
    if (open == text.len)
        return add_choice(arena, text, out, err);
    const size_t close = open + 1 + find_outside(str_skip(text, open + 1), "}");
    if (close == text.len)
        return fail(err, ERR_INVALID, "a { is not closed; write {a,b} with no spaces");

    struct str inside = str_slice(text, open + 1, close);
    if (find_outside(inside, ",") == inside.len)
        return expand(arena, text, open + 1, out, err);
    for (bool more = true; more;) {
        const size_t comma = find_outside(inside, ",");
        struct str one = {0};
        if (!arena_printf(arena, &one, err, "%.*s%.*s%.*s", STR_ARG(str_slice(text, 0, open)),
                          STR_ARG(str_slice(inside, 0, comma)),
                          STR_ARG(str_skip(text, close + 1))) ||
            !expand(arena, one, open, out, err))
            return false;
        more = comma < inside.len;
        inside = str_skip(inside, comma + 1);
    }
    return true;
}

static bool is_operator(struct str word)
{
    static const struct str operators[] = {
        STR_INIT("|"), STR_INIT("||"), STR_INIT("&&"), STR_INIT(";"),    STR_INIT("&"),
        STR_INIT("<"), STR_INIT(">"),  STR_INIT(">>"), STR_INIT("2>&1"),
    };
    return str_list_has((struct str_list){operators, ARRAY_LEN(operators)}, word);
}

static bool read_words(struct arena *arena, struct str text, struct word_pattern *out,
                       struct error *err)
{
    if (text.len > MAX_BYTES)
        return fail(err, ERR_INVALID, "it is longer than %d bytes", MAX_BYTES);
    if (str_trim(text).len == 0)
        return fail(err, ERR_INVALID, "it is empty; ** matches any command");
    for (text = str_trim(text); text.len > 0;) {
        size_t end = 0;
        while (end < text.len && !strchr(" \t\n", text.ptr[end]))
            end += text.ptr[end] == '\\' ? 2 : 1;
        const struct str word = str_slice(text, 0, end);
        text = str_trim(str_skip(text, end));
        if (text.len == 0 && str_is(word, "**")) {
            out->open_ended = true;
            break;
        }
        if (is_operator(word))
            return fail(err, ERR_INVALID,
                        "each simple command is judged alone, so %.*s is never among its words; "
                        "put a backslash before it if it is an argument",
                        STR_ARG(word));
        if (out->count == MAX_WORDS)
            return fail(err, ERR_INVALID, "it has more than %d words", MAX_WORDS);
        struct names choices = {0};
        if (!expand(arena, word, 0, &choices, err) ||
            !ARENA_PUSH(arena, out->words, out->count, err))
            return false;
        out->words[out->count - 1] = names_list(choices);
    }
    return true;
}

bool word_pattern_load(struct arena *arena, const struct node *node, struct word_pattern *out,
                       struct error *err)
{
    *out = (struct word_pattern){0};
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    return read_words(arena, node->text, out, err) ||
           node_fail(node, err, "bad pattern of words: %s", err->text);
}

bool word_pattern_is_literal(struct str choice)
{
    return !str_has(choice, STAR);
}

static bool glob_matches(struct str glob, struct str text)
{
    struct str piece = {0};
    if (!str_cut(glob, STAR, &piece, &glob))
        return str_equal(piece, text);
    if (!str_starts(text, piece))
        return false;
    text = str_skip(text, piece.len);
    while (str_cut(glob, STAR, &piece, &glob)) {
        const char *found = text.len ? memmem(text.ptr, text.len, piece.ptr, piece.len) : NULL;
        if (!found && piece.len > 0)
            return false;
        if (found)
            text = str_skip(text, (size_t)(found - text.ptr) + piece.len);
    }
    return str_ends(text, piece);
}

bool word_pattern_admits(struct str_list choices, struct str text)
{
    for (size_t i = 0; i < choices.count; i++) {
        if (glob_matches(choices.items[i], text))
            return true;
    }
    return false;
}

static bool has_whole_word(struct str text, struct str word)
{
    for (size_t at = 0; (at += str_find(str_skip(text, at), word)) < text.len; at++) {
        const size_t end = at + word.len;
        if ((at == 0 || !isalnum((unsigned char)text.ptr[at - 1])) &&
            (end == text.len || !isalnum((unsigned char)text.ptr[end])))
            return true;
    }
    return false;
}

bool word_pattern_is_mentioned(const struct word_pattern *pattern, struct str text)
{
    for (size_t i = 0; i < pattern->count; i++) {
        bool found = false;
        for (size_t c = 0; !found && c < pattern->words[i].count; c++) {
            const struct str choice = pattern->words[i].items[c];
            found = !word_pattern_is_literal(choice) ||
                    has_whole_word(text, i == 0 ? word_base_name(choice) : choice);
        }
        if (!found)
            return false;
    }
    return true;
}

static bool climbs(struct str path)
{
    return memmem(path.ptr, path.len, "/../", 4) || str_starts(path, STR("../"));
}

static bool admits_program(struct str_list choices, struct str program, enum certainty certainty)
{
    for (size_t i = 0; i < choices.count; i++) {
        const struct str choice = choices.items[i], name = word_base_name(choice);
        bool admitted = glob_matches(choice, program);
        if (certainty == IF_CERTAIN && str_has(program, '/') && !word_pattern_is_literal(choice))
            admitted &= str_has(choice, '/') && !climbs(program);
        else if (certainty != IF_CERTAIN && (name.len == choice.len || !str_has(name, STAR)))
            admitted |= glob_matches(name, word_base_name(program));
        if (admitted)
            return true;
    }
    return false;
}

static bool admits_word(const struct word_pattern *pattern, size_t index, const struct word *word,
                        enum certainty certainty)
{
    const struct str_list choices = pattern->words[index];
    if (word->kind == WORD_UNKNOWN && certainty == IF_CERTAIN)
        return false;
    if (word->kind == WORD_SEPARATOR || (word->kind == WORD_IMPLIED && certainty == IF_CERTAIN))
        return str_list_has(choices, word->text);
    return index == 0 ? admits_program(choices, word->text, certainty)
                      : word_pattern_admits(choices, word->text);
}

/* Flags that cannot be seen may move any word but the first. */
static bool matches_doubtful(const struct word_pattern *pattern, const struct part *part,
                             enum certainty certainty)
{
    if (certainty == IF_CERTAIN && (pattern->count > 1 || !pattern->open_ended))
        return false;
    return pattern->count == 0 || admits_word(pattern, 0, &part->words.items[0], certainty);
}

bool word_pattern_matches(const struct word_pattern *pattern, const struct part *part,
                          enum certainty certainty)
{
    const struct words words = part->words;
    if (certainty == IF_CERTAIN && pattern->count == 0)
        return words.count == 0 || !str_has(words.items[0].text, '/');
    if (part->doubtful && certainty != ON_KNOWN)
        return matches_doubtful(pattern, part, certainty);

    /* Bit n: the words so far can have matched the first n of the pattern. */
    const uint64_t done = (uint64_t)1 << pattern->count;
    uint64_t reached = 1;
    for (size_t i = 0; i < words.count && reached; i++) {
        const struct word *word = &words.items[i];
        if (pattern->open_ended && (reached & done))
            return true;
        if (word->kind == WORD_UNKNOWN && certainty == IF_POSSIBLE) {
            reached = ~((reached & -reached) - 1) & (done | (done - 1)); /* any further words */
            continue;
        }
        const bool may_vanish = word->kind == WORD_UNKNOWN ? certainty != IF_CERTAIN && i > 0
                                                           : word->kind != WORD_LITERAL;
        uint64_t next = may_vanish ? reached : 0;
        for (size_t n = 0; n < pattern->count; n++) {
            if (((reached >> n) & 1) && admits_word(pattern, n, word, certainty))
                next |= (uint64_t)2 << n;
        }
        reached = next;
    }
    return reached & done;
}

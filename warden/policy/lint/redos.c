#include "warden/policy/lint/redos.h"

#include "common/text.h"
#include "warden/policy/lint/lint.h"
#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"
#include "warden/policy/yaml_member.h"

#include <ctype.h>

#define SAMPLE_BYTES (64 * KIB)

/* Enough for doubling work to reach the cap, and for work that grows by the third power. */
enum { REPEATS = 600, COUNT_MAX = 64, TRIES_MAX = 2000 };

struct search {
    struct arena *arena;
    const struct regex *pattern;
    struct str source, rest;
    size_t max_length, tries;
    struct buf sample; /* matches the pattern as far as it has been read */
    struct redos *found;
    struct error *err;
};

struct samples {
    struct str *items;
    size_t count;
};

static struct str sample_from(const struct search *s, size_t start)
{
    return str_skip((struct str){s->sample.ptr, s->sample.len}, start);
}

/* The pattern's own text ends one of them: the matcher gives up at once if a letter that it needs
 * is nowhere. */
static bool try_piece(struct search *s, size_t lead_len, struct str piece)
{
    const struct str endings[] = {STR("!"), STR(" \x7f\n!"), s->source};
    const struct str lead = str_slice(sample_from(s, 0), 0, lead_len);
    for (size_t i = 0; piece.len > 0 && !s->found->count && i < ARRAY_LEN(endings); i++) {
        const size_t fixed = lead.len + 1 + endings[i].len;
        if (fixed >= s->max_length || s->tries++ >= TRIES_MAX)
            continue;
        const size_t room = (s->max_length - fixed) / piece.len;
        const size_t count = room < REPEATS ? room : REPEATS;
        CLEANUP(buf_release) struct buf buf = buf_with_limit(SAMPLE_BYTES);
        buf_add(&buf, lead);
        for (size_t n = 0; n < count; n++)
            buf_add(&buf, piece);
        buf_printf(&buf, "\x01%.*s", STR_ARG(endings[i]));
        struct error why;
        struct str text;
        bool matched = false;
        if (!buf_finish(&buf, &text, &why) || !text_is_utf8(text) ||
            regex_match(s->pattern, text, &matched, &why))
            continue;
        s->found->count = count;
        return arena_copy(s->arena, lead, &s->found->lead, s->err) &&
               arena_copy(s->arena, piece, &s->found->piece, s->err);
    }
    return true;
}

/* Each branch, and each character of one. */
static bool try_all(struct search *s, size_t lead_len, struct samples branches)
{
    bool seen[256] = {0};
    for (size_t b = 0; b < branches.count; b++) {
        const struct str branch = branches.items[b];
        if (branch.len > 1 && !try_piece(s, lead_len, branch))
            return false;
        for (size_t i = 0; i < branch.len; i++) {
            bool *was_tried = &seen[(unsigned char)branch.ptr[i]];
            if (!*was_tried && !try_piece(s, lead_len, str_slice(branch, i, i + 1)))
                return false;
            *was_tried = true;
        }
    }
    return true;
}

static size_t length_through(struct str text, size_t from, const char *end)
{
    return from + str_find(str_skip(text, from), str_from(end)) + str_from(end).len;
}

/* Of a character, an escape or a class. */
static size_t atom_length(struct str text)
{
    uint32_t character;
    if (text.ptr[0] == '\\')
        return text.len > 2 && str_has(STR("pPx"), text.ptr[1]) && text.ptr[2] == '{'
                   ? length_through(text, 2, "}")
                   : 2;
    if (text.ptr[0] != '[')
        return text_decode(text, &character) ?: 1;
    size_t i = str_starts(text, STR("[^")) ? 2 : 1;
    for (const size_t first = i; i < text.len && (i == first || text.ptr[i] != ']');)
        i = str_starts(str_skip(text, i), STR("[:")) ? length_through(text, i, ":]")
                                                     : i + 1 + (text.ptr[i] == '\\');
    return i + 1;
}

/* Adds a character that the atom matches, if it is one that matches any. */
static void read_atom(struct search *s)
{
    static const struct str candidates = STR_INIT(
        "a0A _-./bcdefghijklmnopqrstuvwxyz123456789BCDEFGHIJKLMNOPQRSTUVWXYZ,:;@=+*?!#$%&'\"()<>"
        "[]{}\\^`|~\t\n\r");
    const struct str atom = str_slice(s->rest, 0, atom_length(s->rest));
    s->rest = str_skip(s->rest, atom.len);
    if (!str_has(STR("\\[.^$"), atom.ptr[0])) {
        buf_add(&s->sample, atom);
        return;
    }
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    const struct regex *pattern = NULL;
    struct error ignored;
    bool matched = false;
    if (!regex_new(&scratch, atom, REGEX_WHOLE, &pattern, &ignored))
        return;
    for (size_t i = 0; !matched && i < candidates.len; i++)
        if (regex_match(pattern, str_slice(candidates, i, i + 1), &matched, &ignored) && matched)
            buf_add_byte(&s->sample, candidates.ptr[i]);
}

/* Whether what was read last may come many times, and how often it has to. */
static bool read_quantifier(struct search *s, int64_t *least)
{
    bool repeats = str_take_byte(&s->rest, '*') || str_take_byte(&s->rest, '+');
    if (!repeats && s->rest.len > 1 && s->rest.ptr[0] == '{' &&
        isdigit((unsigned char)s->rest.ptr[1])) {
        struct str inside = str_skip(s->rest, 1);
        repeats = str_to_int(str_take_digits(&inside), least);
        s->rest = str_skip(s->rest, length_through(s->rest, 0, "}"));
    } else if (!repeats && !str_take_byte(&s->rest, '?')) {
        return false;
    }
    (void)(str_take_byte(&s->rest, '?') || str_take_byte(&s->rest, '+'));
    return repeats;
}

/* Moves past "?:", "?i" and the like. True for a look-around, which takes no text. */
static bool read_group_start(struct search *s)
{
    if (!str_take_byte(&s->rest, '?'))
        return false;
    const bool is_behind = str_starts(s->rest, STR("<=")) || str_starts(s->rest, STR("<!"));
    s->rest = str_skip(s->rest, is_behind);
    if (str_take_byte(&s->rest, '=') || str_take_byte(&s->rest, '!'))
        return true;
    while (s->rest.len > 0 && !str_has(STR(":>|)"), s->rest.ptr[0]))
        s->rest = str_skip(s->rest, 1);
    s->rest = str_skip(s->rest, !str_starts(s->rest, STR(")")));
    return false;
}

static bool keep_branch(struct search *s, size_t start, struct samples *branches)
{
    struct str *branch = ARENA_PUSH(s->arena, branches->items, branches->count, s->err);
    if (!branch || !arena_copy(s->arena, sample_from(s, start), branch, s->err))
        return false;
    s->sample.len = start;
    return true;
}

/* Up to the end of the group. It leaves the sample as it found it. */
// NOLINTNEXTLINE(misc-no-recursion): the pattern has compiled, and PCRE2 caps its nesting
static bool read_branches(struct search *s, struct samples *branches)
{
    const size_t start = s->sample.len;
    while (s->rest.len > 0 && !str_take_byte(&s->rest, ')')) {
        if (str_take_byte(&s->rest, '|')) {
            if (!keep_branch(s, start, branches))
                return false;
            continue;
        }
        const size_t lead_len = s->sample.len;
        struct samples inner = {0};
        const bool is_group = str_take_byte(&s->rest, '(');
        const bool takes_text = !is_group || !read_group_start(s);
        if (!is_group)
            read_atom(s);
        int64_t least = 1;
        if (!(is_group ? read_branches(s, &inner) : keep_branch(s, lead_len, &inner)) ||
            (read_quantifier(s, &least) && !try_all(s, lead_len, inner)))
            return false;
        for (int64_t n = 0; takes_text && n < least && n < COUNT_MAX; n++)
            buf_add(&s->sample, inner.items[0]);
    }
    return keep_branch(s, start, branches);
}

bool redos_find(struct arena *arena, struct str source, enum regex_mode mode, size_t max_length,
                struct redos *out, struct error *err)
{
    *out = (struct redos){0};
    struct search s = {arena, NULL, source, source, max_length, 0, buf_with_limit(SAMPLE_BYTES),
                       out,   err};
    struct samples branches = {0};
    const bool ok = regex_new(arena, source, mode, &s.pattern, err) && read_branches(&s, &branches);
    buf_release(&s.sample);
    return ok;
}

/* The check: each pattern that an agent can make run away. */
enum { SHOWN_BYTES = 40 };

/* `given` is a pattern or a list of them. */
static bool check_each(struct lint *lint, const struct node *given, enum regex_mode mode,
                       int64_t max_length, struct error *err)
{
    ONE_OR_EACH (node, given) {
        if (node->kind != NODE_SCALAR)
            break;
        CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
        struct str source = node->text;
        struct redos found;
        if ((scope_is_named(source) && !scope_fill(&arena, &scope_example, source, &source, err)) ||
            !redos_find(&arena, source, mode, max_length ? (size_t)max_length : SIZE_MAX, &found,
                        err))
            return node_blame(node, err);
        if (found.count > 0 &&
            !lint_warn(lint, node, "runaway", err,
                       "this pattern runs away, and cannot be evaluated, on a text with %zu times "
                       "\"%.*s\"%s%.*s%s; let no two repetitions take the same text",
                       found.count, STR_ARG(text_prefix(found.piece, SHOWN_BYTES)),
                       found.lead.len ? " after \"" : "",
                       STR_ARG(text_prefix(found.lead, SHOWN_BYTES)), found.lead.len ? "\"" : ""))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool check_condition(struct lint *lint, const struct parameter *declared,
                            const struct node *map, struct error *err)
{
    NODE_EACH (node, map) {
        const struct str key = node->key ? node->key->text : STR("not"); /* which takes a list */
        const struct parameter *inner = parameter_field(declared, key);
        if (!inner && str_is_among(key, "any every"))
            inner = declared->items ?: &parameter_any;
        else if (!inner && str_is_among(key, "not redirects"))
            inner = declared;
        else if (!inner && node->kind == NODE_MAP &&
                 (declared->type != &type_command &&
                  parameter_kinds(declared) & (1U << JSON_ARRAY | 1U << JSON_OBJECT)))
            inner = &parameter_any;
        if (inner
                ? !check_condition(lint, inner, node, err)
                : str_is_among(key, "matches contains") &&
                      !check_each(lint, node, str_is(key, "matches") ? REGEX_WHOLE : REGEX_ANYWHERE,
                                  declared->max_length, err))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool check_declaration(struct lint *lint, const struct node *map, struct error *err)
{
    int64_t max_length = 0;
    NODE_EACH (inner, map) {
        const struct str key = inner->key->text;
        if (str_is_among(key, "items others keys not") && !check_declaration(lint, inner, err))
            return false;
        if (!str_is_among(key, "parameters types fields matching first any_of exactly_one_of also"))
            continue;
        NODE_EACH (each, inner)
            if (!check_declaration(lint, each, err))
                return false;
    }
    return !map || (node_int(node_get(map, "max_length"), 0, INT64_MAX, &max_length, err) &&
                    check_each(lint, node_get(map, "pattern"), REGEX_WHOLE, max_length, err) &&
                    check_each(lint, node_get(map, "ecma_pattern"), REGEX_ECMA, max_length, err));
}

bool lint_patterns(struct lint *lint, const struct tool *tool, const struct node *declaration,
                   struct error *err)
{
    if (!check_declaration(lint, declaration, err) ||
        !check_declaration(lint, node_get(declaration, "all_parameters"), err))
        return false;
    tool = tool->watching ? tool->watching : tool;
    for (size_t i = 0; i < tool->rule_count; i++) {
        const struct rule *rule = &tool->rules[i];
        if (!check_condition(lint, &tool->parameters, rule->when.node, err))
            return false;
        for (size_t k = 0; k < rule->unless_count; k++)
            if (!check_condition(lint, &tool->parameters, rule->unless[k].node, err))
                return false;
    }
    return check_each(lint, node_get(declaration, "mask"), REGEX_MASK, 0, err);
}

/* Carries out the expansions whose outcome the text itself tells: ~, $HOME, $PWD, $(pwd), {a,b},
 * and the variable of a loop. */
#include "warden/policy/files/finder.h"

static bool add(struct finder *f, struct words *out, struct str text, unsigned expands)
{
    return !paths_spend(f, 0) ||
           words_add(f->arena, out, (struct word){.text = text, .expands = expands}, f->err);
}

/* A word that comes to nothing would move those after it. */
static bool add_joined(struct finder *f, struct words *out, struct str head, struct str middle,
                       struct str tail, unsigned expands)
{
    struct str text;
    return !paths_spend(f, head.len + middle.len + tail.len) ||
           (arena_printf(f->arena, &text, f->err, "%.*s%.*s%.*s", STR_ARG(head), STR_ARG(middle),
                         STR_ARG(tail)) &&
            add(f, out, text, text.len > 0 ? expands : EXPANDS_OTHER));
}

bool arguments_expand_braces(struct finder *f, struct word word, struct words *out)
{
    struct str head, list, tail, item;
    if (!str_cut(word.text, '{', &head, &list))
        return add(f, out, word.text, word.expands);
    if (!str_cut(list, '}', &list, &tail) || str_has(list, '{') || str_has(tail, '{') ||
        str_has(tail, '}') || !str_has(list, ','))
        return add(f, out, word.text, EXPANDS_OTHER);
    /* To dash it stays one word, so the items must not count as words that stand on their own. */
    const bool is_value = str_starts(head, STR("--")) && str_has(head, '=');
    const unsigned expands = word.expands | (is_value ? EXPANDS_GLOB : EXPANDS_VARIABLE);
    for (bool more = true; more;) {
        more = str_cut(list, ',', &item, &list);
        const bool is_home = head.len == 0 && str_starts(item, STR("~"));
        if (!add_joined(f, out, head, item, tail, is_home ? EXPANDS_OTHER : expands))
            return false;
    }
    return true;
}

/* The loop's value counts as it stands only if the shell would neither split nor expand it. */
static unsigned value_expands(const struct word *value)
{
    if (value->kind == WORD_LITERAL)
        return str_is_name(value->text, "_-+./:,@%=", value->text.len) && value->text.ptr[0] != '-'
                   ? EXPANDS_VARIABLE
                   : EXPANDS_OTHER;
    return value->expands == EXPANDS_GLOB ? EXPANDS_VARIABLE | EXPANDS_GLOB | EXPANDS_SPLIT
                                          : EXPANDS_OTHER;
}

static bool starts_path(struct str head, struct str tail)
{
    return head.len == 0 && (tail.len == 0 || tail.ptr[0] == '/');
}

static bool expand_variable(struct finder *f, struct word word, struct words *out)
{
    struct str head, tail;
    str_cut(word.text, '$', &head, &tail);
    const struct str name = shell_take_variable(&tail);
    const unsigned glob = word.expands & EXPANDS_GLOB;
    if (str_has(tail, '$'))
        return add(f, out, word.text, EXPANDS_OTHER);
    if (str_is_among(name, "HOME PWD") && starts_path(head, tail))
        return add_joined(f, out, head, str_is(name, "PWD") ? STR(".") : STR(FILE_USE_HOME), tail,
                          glob);
    const struct exec_context *loop = shell_find_loop(f->simple->exec_context->outer, name);
    if (!loop || loop->loop_values.count == 0)
        return add(f, out, word.text, EXPANDS_OTHER);
    for (size_t i = 0; i < loop->loop_values.count && paths_spend(f, 0); i++) {
        const struct word *value = &loop->loop_values.items[i];
        if (!add_joined(f, out, head, value->text, tail, glob | value_expands(value)))
            return false;
    }
    return true;
}

static bool expand(struct finder *f, struct word word, struct words *out)
{
    const bool is_quoted = word.expands & EXPANDS_QUOTES;
    word.expands &= ~(unsigned)EXPANDS_QUOTES;
    const unsigned glob = word.expands & EXPANDS_GLOB, rest = word.expands & ~glob;
    if (word.kind == WORD_LITERAL || word.expands == EXPANDS_GLOB)
        return add(f, out, word.text, glob);
    if (rest == EXPANDS_VARIABLE)
        return expand_variable(f, word, out);
    if (rest == EXPANDS_BRACES && !is_quoted)
        return arguments_expand_braces(f, (struct word){.text = word.text, .expands = glob}, out);
    if (rest == EXPANDS_HOME && starts_path(STR(""), str_skip(word.text, 1)))
        return add_joined(f, out, STR(""), STR(FILE_USE_HOME), str_skip(word.text, 1), glob);
    if (word.expands == EXPANDS_OTHER && word.head == 0 &&
        str_is_among(str_slice(word.text, 0, word.tail), "$(pwd) `pwd`") &&
        starts_path(STR(""), str_skip(word.text, word.tail)))
        return add_joined(f, out, STR(""), STR("."), str_skip(word.text, word.tail), 0);
    if (word.expands == EXPANDS_PIPE && word.head == 0 && word.tail == word.text.len)
        return add(f, out, STR("/dev/null"), 0); /* its commands are parts of their own */
    return add(f, out, word.text, EXPANDS_OTHER);
}

bool arguments_expand(struct finder *f, struct words words, struct words *out)
{
    for (size_t i = 0; i < words.count; i++)
        if (!expand(f, words.items[i], out))
            return false;
    return true;
}

bool arguments_fill(struct finder *f, struct words words, struct str placeholder,
                    struct words found, struct words *out)
{
    for (size_t i = 0; i < words.count; i++) {
        const struct word *word = &words.items[i];
        const bool is_place = str_equal(word->text, placeholder) && !word->expands;
        for (size_t k = 0; is_place && k < found.count && paths_spend(f, 0); k++)
            if (!add(f, out, found.items[k].text, found.items[k].expands))
                return false;
        const bool has_place = str_find(word->text, placeholder) < word->text.len;
        if (!is_place && !add(f, out, word->text, has_place ? EXPANDS_OTHER : word->expands))
            return false;
    }
    return true;
}

bool arguments_may_be_flag(const struct word *word)
{
    return (word->expands & (EXPANDS_OTHER | EXPANDS_SPLIT)) ||
           ((word->expands & EXPANDS_GLOB) && !str_is_name(str_slice(word->text, 0, 1), "_./", 1));
}

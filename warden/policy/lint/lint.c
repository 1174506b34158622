#include "warden/policy/lint/lint.h"

#include <stdlib.h>
#include <string.h>

#define ACCEPTING STR("# lint-ok: ")

static bool accepts(struct str line, const char *code)
{
    struct str rest = str_skip(line, str_find(line, ACCEPTING) + ACCEPTING.len), word;
    while (rest.len > 0) {
        str_cut(str_trim(rest), ',', &word, &rest);
        if (str_is(str_trim(word), code))
            return true;
    }
    return false;
}

/* By a comment on the place's line, or alone on the line above. */
static bool is_accepted(struct str text, size_t wanted, const char *code)
{
    struct str above = {0}, line = {0};
    for (size_t number = 1; number <= wanted; number++) {
        above = line;
        str_cut(text, '\n', &line, &text);
    }
    return accepts(line, code) || (str_starts(str_trim(above), STR("#")) && accepts(above, code));
}

bool lint_warn(struct lint *lint, const struct node *place, const char *code, struct error *err,
               const char *format, ...)
{
    const struct source *source = source_of(rules_sources(lint->rules), place);
    if ((source->built_in && !lint->in_packs) || is_accepted(source->text, place->line, code))
        return true;
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    struct lint_warning warning = {.place = place, .code = code};
    if (!arena_copy_buf(lint->arena, &text, &warning.text, err))
        return false;
    for (size_t i = 0; i < lint->count; i++)
        if (lint->warnings[i].place == place && str_equal(lint->warnings[i].text, warning.text))
            return true;
    if (!ARENA_PUSH(lint->arena, lint->warnings, lint->count, err))
        return false;
    lint->warnings[lint->count - 1] = warning;
    return true;
}

static int by_place(const void *left, const void *right)
{
    const struct lint_warning *a = left, *b = right;
    const int order = strcmp(a->place->file, b->place->file);
    if (order != 0)
        return order;
    if (a->place->line != b->place->line)
        return a->place->line < b->place->line ? -1 : 1;
    return str_compare(a->text, b->text);
}

bool lint_all(struct lint *lint, struct error *err)
{
    static lint_check *const checks[] = {lint_reach, lint_shells,  lint_patterns, lint_placeholders,
                                         lint_sql,   lint_staging, lint_trusted,  lint_names};
    NODE_EACH (declaration, node_get(rules_tree(lint->rules), "tools")) {
        const struct tool *tool = rules_tool(lint->rules, declaration->key->text);
        for (size_t i = 0; tool && i < ARRAY_LEN(checks); i++)
            if (!checks[i](lint, tool, declaration, err))
                return false;
    }
    if (lint->count > 0)
        qsort(lint->warnings, lint->count, sizeof *lint->warnings, by_place);
    return true;
}

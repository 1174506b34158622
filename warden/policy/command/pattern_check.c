/* Holds a pattern of words against the program tables, when a rule file is loaded. */
#include "warden/policy/command/word_pattern.h"

struct checker {
    struct arena *arena;
    const struct table *table;
    const struct node *node;
    const struct word_pattern *pattern;
    struct error *err;
};

/* The first word that stands after the flags of a `flags_first` subcommand, whichever of its
 * choices the pattern matches by; or beyond the pattern. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the table, which node_load() caps
static size_t end_of_flags(const struct checker *c, const struct level *level, size_t index)
{
    size_t end = 0;
    for (const struct level *child = level->children; child; child = child->next) {
        if (index < c->pattern->count && !child->same_as &&
            word_pattern_admits(c->pattern->words[index], child->name)) {
            const size_t own = end_of_flags(c, child, index + 1);
            end = own > end ? own : end;
        }
    }
    if (end > 0)
        return end;
    return level->flags_first ? index + 1 : c->pattern->count;
}

static bool check_no_flags(const struct checker *c)
{
    const size_t end = end_of_flags(c, &c->table->top, 1);
    for (size_t i = 1; i < c->pattern->count && i < end; i++) {
        const struct str_list choices = c->pattern->words[i];
        if (str_list_has(choices, STR("--")))
            break;
        for (size_t k = 0; k < choices.count; k++) {
            if (choices.items[k].len > 1 && choices.items[k].ptr[0] == '-')
                return node_fail(c->node, c->err,
                                 "the flags of %.*s are taken out of its words, so this could "
                                 "never match; name them under flags or has_flag",
                                 STR_ARG(c->table->top.name));
        }
    }
    return true;
}

static bool fail_spelling(const struct checker *c, struct str written, struct str name)
{
    return node_fail(c->node, c->err, "\"%.*s\" could never match here; write \"%.*s\"",
                     STR_ARG(written), STR_ARG(name));
}

/* The pattern has "ps", and parts have "container ls". */
static bool fail_other_name(const struct checker *c, struct str written, const struct level *level)
{
    CLEANUP(buf_release) struct buf whole = buf_with_limit(KIB);
    struct words path = {0};
    struct str text = {0};
    if (!table_add_path(c->arena, level, &path, c->err))
        return false;
    buf_add(&whole, c->table->top.name);
    for (size_t i = 0; i < path.count; i++)
        buf_printf(&whole, " %.*s", STR_ARG(path.items[i].text));
    return buf_finish(&whole, &text, c->err) && fail_spelling(c, written, text);
}

/* The word at `index` is the first operand of `level`. */
static bool check_resource(const struct checker *c, const struct level *level, size_t index)
{
    const bool typed = !table_names_pods(level->operands) && level->operands != OPERANDS_NODES;
    const struct str_list choices = c->pattern->words[index];
    for (size_t i = 0; i < choices.count; i++) {
        const struct str choice = choices.items[i];
        struct str name = {0};
        if (str_has(choice, '/') || str_has(choice, ','))
            return node_fail(c->node, c->err,
                             "each resource is judged alone, as a type and a name, so this could "
                             "never match; write \"pod x\" for pod/x and {pod,service} for a list");
        if (!typed || !word_pattern_is_literal(choice))
            continue;
        if (!resource_name(c->arena, c->table, choice, &name, c->err))
            return false;
        if (!str_equal(name, choice))
            return fail_spelling(c, choice, name);
    }
    if (level->operands == OPERANDS_RESOURCES && c->pattern->count > index + 2 &&
        str_list_has(c->pattern->words[index - 1], level->name))
        return node_fail(c->node, c->err,
                         "each resource is judged alone, so two names could never match; write "
                         "{a,b} for either");
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the table, which node_load() caps
static bool check_level(const struct checker *c, const struct level *level, size_t index)
{
    if (index == c->pattern->count)
        return true;
    if (level->operands != OPERANDS_WORDS)
        return check_resource(c, level, index);
    const struct str_list choices = c->pattern->words[index];
    for (size_t i = 0; i < choices.count; i++) {
        const struct level *child = table_subcommand(level, choices.items[i]);
        if (child && child->parent != level)
            return fail_other_name(c, choices.items[i], child);
        if (child && !str_equal(child->name, choices.items[i]))
            return fail_spelling(c, choices.items[i], child->name);
    }
    for (const struct level *child = level->children; child; child = child->next) {
        if (word_pattern_admits(choices, child->name) && !check_level(c, child, index + 1))
            return false;
    }
    return true;
}

bool pattern_check(struct arena *arena, const struct programs *programs, const struct node *node,
                   const struct word_pattern *pattern, struct error *err)
{
    for (size_t i = 0; pattern->count > 0 && i < pattern->words[0].count; i++) {
        const struct str program = pattern->words[0].items[i];
        if (str_has(program, '='))
            return node_fail(node, err, "NAME=value is never among the words; name it under env");
        const struct checker c = {arena, table_find(programs, word_base_name(program)), node,
                                  pattern, err};
        if (c.table && (!check_no_flags(&c) || !check_level(&c, &c.table->top, 1)))
            return false;
    }
    return true;
}

static bool add_names(const struct checker *c, const struct level *level, struct names *names)
{
    for (const struct flag *flag = level->flags; flag; flag = flag->next)
        if (!names_add_once(c->arena, names, flag->name, c->err))
            return false;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the table, which node_load() caps
static bool add_reachable(const struct checker *c, const struct level *level, size_t index,
                          struct names *names)
{
    for (const struct level *child = level->children; child; child = child->next) {
        const bool reached = index < c->pattern->count
                                 ? word_pattern_admits(c->pattern->words[index], child->name)
                                 : c->pattern->open_ended;
        if (reached && !add_reachable(c, child, index + 1, names))
            return false;
    }
    return add_names(c, level, names);
}

static bool names_program(const struct word_pattern *pattern, struct str program)
{
    for (size_t i = 0; pattern->count > 0 && i < pattern->words[0].count; i++) {
        const struct str name = word_base_name(pattern->words[0].items[i]);
        if (word_pattern_admits((struct str_list){&name, 1}, program))
            return true;
    }
    return pattern->count == 0;
}

bool pattern_check_list_flags(struct arena *arena, const struct programs *programs,
                              const struct word_pattern *pattern, struct names *names,
                              bool *has_table, struct error *err)
{
    *has_table = false;
    for (const struct table *t = programs ? programs->tables : NULL; t; t = t->next) {
        const struct checker c = {.arena = arena, .table = t, .pattern = pattern, .err = err};
        if (!names_program(pattern, t->top.name))
            continue;
        *has_table = true;
        if (!add_names(&c, &t->leading, names) || !add_reachable(&c, &t->top, 1, names))
            return false;
    }
    return true;
}

#include "warden/policy/command/table.h"

const struct table *table_find(const struct programs *programs, struct str program)
{
    const struct table *table = programs ? programs->tables : NULL;
    while (table && !str_equal(table->top.name, program))
        table = table->next;
    return table;
}

const struct level *table_subcommand(const struct level *level, struct str word)
{
    const struct level *child = level->children;
    while (child && !str_equal(child->name, word) && !str_list_has(child->aliases, word))
        child = child->next;
    return child && child->same_as ? child->same_as : child;
}

static bool is_spelled(const struct table *table, const struct flag *flag, size_t dashes,
                       struct str spelling)
{
    const size_t own_dashes = str_starts(flag->spelling, STR("--")) ? 2 : 1;
    if (dashes != own_dashes || flag->spelling.len != dashes + spelling.len)
        return false;
    for (size_t i = 0; i < spelling.len; i++) {
        const char own = flag->spelling.ptr[dashes + i];
        const bool same_dash =
            table->syntax == SYNTAX_PFLAG && own == '-' && spelling.ptr[i] == '_';
        if (own != spelling.ptr[i] && !same_dash)
            return false;
    }
    return true;
}

const struct flag *table_flag(const struct table *table, const struct level *level, size_t dashes,
                              struct str spelling)
{
    for (; level; level = level->parent) {
        for (const struct flag *flag = level->flags; flag; flag = flag->next) {
            if (is_spelled(table, flag, dashes, spelling))
                return flag;
        }
    }
    return NULL;
}

const struct flag *table_flag_named(const struct level *level, struct str name)
{
    for (; level; level = level->parent) {
        for (const struct flag *flag = level->flags; flag; flag = flag->next) {
            if (str_equal(flag->name, name))
                return flag;
        }
    }
    return NULL;
}

const struct flag_default *table_defaults(const struct level *level)
{
    while (level && !level->own_defaults)
        level = level->parent;
    return level ? level->defaults : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the table, which node_load() caps
bool table_add_path(struct arena *arena, const struct level *level, struct words *words,
                    struct error *err)
{
    return !level->parent || (table_add_path(arena, level->parent, words, err) &&
                              words_add(arena, words, (struct word){.text = level->name}, err));
}

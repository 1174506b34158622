#include "warden/policy/condition_union.h"

#include "warden/policy/types/sql.h"
#include "warden/policy/yaml_member.h"

struct misfits {
    struct misfit_note {
        size_t line, column; /* and not the node, of which there may be copies */
        enum misfit misfit;
        struct str why;
    } * notes;
    size_t count;
};

/* A condition for each declaration that has no alternatives, but for commands and SQL, which are
 * judged part by part. */
struct condition_table {
    struct table_row {
        const struct parameter *declared;
        const struct condition *condition;
    } * rows;
    size_t count;
};

struct declarations {
    const struct parameter **items;
    size_t count;
};

bool misfits_note(const struct condition_site *site, const struct node *node, enum misfit misfit,
                  struct error *err)
{
    struct misfits *misfits = site->misfits;
    if (misfit != MISFIT_NONE && err->kind != ERR_INVALID)
        return false;
    struct misfit_note *note = NULL;
    for (size_t i = 0; i < misfits->count; i++)
        if (misfits->notes[i].line == node->line && misfits->notes[i].column == node->column)
            note = &misfits->notes[i];
    if (note && note->misfit >= misfit)
        return true;
    struct str why = {0};
    if ((misfit != MISFIT_NONE && !arena_copy(site->arena, str_from(err->text), &why, err)) ||
        (!note && !(note = ARENA_PUSH(site->arena, misfits->notes, misfits->count, err))))
        return false;
    *note = (struct misfit_note){node->line, node->column, misfit, why};
    return true;
}

static bool check_misfits(const struct misfits *misfits, struct error *err)
{
    for (size_t i = 0; i < misfits->count; i++)
        if (misfits->notes[i].misfit != MISFIT_NONE)
            return fail(err, ERR_INVALID, "%s", misfits->notes[i].why.ptr);
    return true;
}

/* `declared` may be NULL. */
static bool add_once(struct arena *arena, struct declarations *list,
                     const struct parameter *declared, struct error *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == declared)
            return true;
    if (!declared)
        return true;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    const struct parameter **added = ARENA_PUSH(arena, list->items, list->count, err);
    if (added)
        *added = declared;
    return added != NULL;
}

static bool add_each(struct arena *arena, struct declarations *list, struct parameter_list more,
                     struct error *err)
{
    for (size_t i = 0; i < more.count; i++)
        if (!add_once(arena, list, more.items[i], err))
            return false;
    return true;
}

static bool add_members(struct arena *arena, struct declarations *list,
                        const struct parameter *declared, struct error *err)
{
    const struct parameter_extra *extra = parameter_extra(declared);
    for (size_t i = 0; i < declared->field_names.count; i++)
        if (!add_once(arena, list, &declared->fields[i], err))
            return false;
    for (size_t i = 0; i < extra->matching_count; i++)
        if (!add_once(arena, list, extra->matching[i].declared, err))
            return false;
    return add_each(arena, list, declared->first, err) &&
           add_once(arena, list, declared->items, err) && add_once(arena, list, extra->others, err);
}

/* With CONDITION_IN_ANYWHERE, also for all that is inside them, and first for a plain string. */
static bool load_table(const struct condition_site *site, unsigned manner,
                       const struct parameter *declared, const struct node *map,
                       const struct condition_table **out, struct error *err)
{
    struct arena *arena = site->arena;
    const bool is_deep = manner & CONDITION_IN_ANYWHERE;
    struct misfits own = {0};
    struct condition_site inside = *site;
    inside.misfits = site->misfits ?: &own;
    inside.is_shared = true;
    struct declarations found = {0};
    struct condition_table *table = ARENA_NEW(arena, struct condition_table, 1, err);
    *out = table;
    if (!table || (is_deep && !add_once(arena, &found, &parameter_string, err)) ||
        !add_once(arena, &found, declared, err))
        return false;
    for (size_t i = 0; i < found.count; i++) {
        declared = found.items[i];
        if (!add_each(arena, &found, declared->alternatives, err) ||
            (is_deep && !add_members(arena, &found, declared, err)))
            return false;
        if (declared->alternatives.count > 0 || declared->type == &type_command ||
            declared->type == &type_sql)
            continue;
        struct table_row *row = ARENA_PUSH(arena, table->rows, table->count, err);
        if (!row || !condition_load_as(&inside, manner, declared, map, &row->condition, err))
            return false;
        row->declared = declared;
    }
    return check_misfits(&own, err);
}

static const struct condition *find_row(const struct condition_table *table,
                                        const struct parameter *declared)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].declared == declared)
            return table->rows[i].condition;
    return NULL;
}

static bool alternative_holds(const struct judging *judging, const struct test *test,
                              const struct value *value, bool *holds, struct error *err)
{
    value = value_inner(value);
    const struct condition *condition = find_row(test->operand.table, value->declared);
    *holds = test->wide;
    return !condition || condition_holds(judging, condition, value, holds, err);
}

bool condition_union_finish(const struct condition_site *site, const struct node *map,
                            struct condition *condition, struct error *err)
{
    static const struct test_kind kind = {"alternative", .holds = alternative_holds};
    struct member_copy *rest = ARENA_NEW(site->arena, struct member_copy, 1, err);
    if (!rest)
        return false;
    rest->node = *map;
    member_clear(rest);
    NODE_EACH (node, map)
        if (!condition_key_is_common(node->key->text) &&
            !member_append(site->arena, rest, node, err))
            return false;
    if (rest->node.count == 0)
        return true;
    struct test *test = condition_add_test(condition);
    *test = (struct test){&kind, .wide = condition->wide};
    return load_table(site, 0, condition->declared, &rest->node, &test->operand.table, err);
}

bool condition_union_load_members(const struct condition_site *site,
                                  const struct parameter *declared, const struct node *map,
                                  const struct condition **out, struct error *err)
{
    if (declared->items && declared->first.count == 0)
        return condition_load(site, declared->items, map, out, err);
    struct declarations members = {0};
    struct parameter *either = ARENA_NEW(site->arena, struct parameter, 1, err);
    if (!either || !add_members(site->arena, &members, declared, err))
        return false;
    if (members.count == 0)
        return node_fail(map, err, "this never holds, since the object is always empty");
    for (size_t i = 0; i < members.count; i++)
        if (members.items[i]->type == &type_command || members.items[i]->type == &type_sql)
            return node_fail(map, err, "a command or SQL is among these; name each parameter");
    *either = (struct parameter){.name = declared->name,
                                 .type = &type_union,
                                 .holds_union = true,
                                 .alternatives = {members.items, members.count}};
    return condition_load(site, members.count == 1 ? members.items[0] : either, map, out, err);
}

bool condition_union_load_anywhere(const struct condition_site *site,
                                   const struct parameter *declared, const struct node *map,
                                   union operand *out, struct error *err)
{
    return load_table(site, CONDITION_IN_ANYWHERE, declared, map, &out->table, err);
}

/* Whether the conditions are for one of its alternatives that is written as a string. */
// NOLINTNEXTLINE(misc-no-recursion): no union is among its own alternatives
static bool is_for_some_text(const struct condition_table *table, const struct parameter *declared)
{
    for (size_t i = 0; i < declared->alternatives.count; i++)
        if (is_for_some_text(table, declared->alternatives.items[i]))
            return true;
    const struct condition *condition = find_row(table, declared);
    return condition && !condition->has_misfit && (type_kinds(declared->type) & 1U << JSON_STRING);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the value
bool condition_union_anywhere_holds(const struct judging *judging, const struct test *test,
                                    const struct value *value, bool *holds, struct error *err)
{
    const struct condition_table *table = test->operand.table;
    struct value own = *value_inner(value);
    own.has_twin = false; /* which is looked at too */
    const struct condition *condition = find_row(table, own.declared);
    const bool is_text = own.declared->type == &type_scalar
                             ? own.scalar->type == JSON_STRING
                             : type_kinds(own.declared->type) & 1U << JSON_STRING;
    if (is_text && (!condition || condition->has_misfit)) { /* a path is a string too */
        own.declared = &parameter_string;
        condition = table->rows[0].condition;
    }
    /* It may be a path that is spelt too oddly for one. */
    if (is_text && (!condition || condition->has_misfit))
        *holds = test->wide && is_for_some_text(table, value->declared);
    if (condition && !condition->has_misfit &&
        !condition_holds(judging, condition, &own, holds, err))
        return false;
    for (size_t i = 0; !*holds && value_has_items(&own) && i < own.count; i++)
        if (own.items[i].present &&
            !condition_union_anywhere_holds(judging, test, &own.items[i], holds, err))
            return false;
    return true;
}

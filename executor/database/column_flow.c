#include "executor/database/column_flow.h"

enum { STEPS_MAX = 20000000, DEPTH_MAX = 2 * SQL_TREE_DEPTH, ROUNDS_MAX = 16 };
#define SYSTEM_COLUMNS "ctid tableoid xmin xmax cmin cmax"

/* A table, a subquery or a WITH query, under its name. */
struct source {
    struct sql_name name;
    struct columns columns;
    const struct source *next;
};

struct scope {
    const struct source *sources; /* of this query and those around it. None hides another */
    const struct source *with;
};

struct walk {
    struct column_flow *flow;
    const struct source *tables; /* that have been looked up */
    size_t steps, depth;
    size_t masked_stars; /* so far, outside views */
    bool is_in_view;
    struct error *err;
};

static bool any_masked(struct columns columns)
{
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i].is_masked)
            return true;
    return false;
}

/* Whether each of the first so many stands for one column. */
static bool is_counted(struct columns columns, size_t first)
{
    for (size_t i = 0; i < columns.count && i < first; i++)
        if (columns.items[i].is_many)
            return false;
    return true;
}

/* Places are known from the start up to the first of unknown number, and likewise from the end. */
bool columns_mask(struct columns columns, size_t count, size_t index)
{
    size_t first = 0, last = 0;
    while (first < columns.count && !columns.items[first].is_many)
        first++;
    while (first + last < columns.count && !columns.items[columns.count - 1 - last].is_many)
        last++;
    if (first == columns.count ? count != first : count < first + last)
        return any_masked(columns);
    if (index < first)
        return columns.items[index].is_masked;
    if (count - index <= last)
        return columns.items[columns.count - (count - index)].is_masked;
    return any_masked((struct columns){columns.items + first, columns.count - first - last});
}

/* For columns of which nothing else is known. */
static struct columns unknown_columns(bool is_masked)
{
    static struct column both[] = {{.is_many = true}, {.is_masked = true, .is_many = true}};
    return (struct columns){&both[is_masked], 1};
}

static bool spend(struct walk *walk, size_t steps)
{
    return ((walk->steps += steps) < STEPS_MAX && walk->depth < DEPTH_MAX) ||
           fail(walk->err, ERR_INVALID, "It is too complex to follow masked columns through it.");
}

static bool append(struct walk *walk, struct columns *to, struct columns more)
{
    for (size_t i = 0; i < more.count; i++) {
        struct column *added = ARENA_PUSH(walk->flow->arena, to->items, to->count, walk->err);
        if (!added)
            return false;
        *added = more.items[i];
    }
    return spend(walk, more.count);
}

/* Fails if `is_masked`. `use` goes after "used". */
static bool forbid(struct walk *walk, bool is_masked, const char *use)
{
    return !is_masked || walk->is_in_view ||
           fail(walk->err, ERR_INVALID,
                "A masked column is used %s, which would give its values away. It can only be "
                "selected or returned. If another table's column is meant, name that table.",
                use);
}

static bool add_source(struct walk *walk, const struct source **list, struct sql_name name,
                       struct columns columns)
{
    struct source *source = ARENA_NEW(walk->flow->arena, struct source, 1, walk->err);
    if (source)
        *source = (struct source){name, columns, TAKE_LEAVING(*list, source)};
    return source != NULL;
}

static const struct source *find_source(const struct source *list, struct sql_name name)
{
    while (list &&
           !(str_equal(list->name.name, name.name) && str_equal(list->name.schema, name.schema)))
        list = list->next;
    return list;
}

static bool rename_columns(struct walk *walk, const struct json *names, struct columns *columns)
{
    struct columns renamed = {0};
    if (!json_first(names))
        return true;
    if (names->count > columns->count || !is_counted(*columns, names->count)) {
        *columns = unknown_columns(any_masked(*columns));
        return true;
    }
    if (!append(walk, &renamed, *columns))
        return false;
    struct column *column = renamed.items;
    JSON_EACH (name, names)
        column++->name = sql_string(name);
    *columns = renamed;
    return true;
}

/* As a UNION does: by place, with the names of the first. */
static bool unite(struct walk *walk, struct columns *first, struct columns second)
{
    struct columns united = {0};
    walk->flow->may_be_quoted |= any_masked(*first) || any_masked(second);
    if (first->count != second.count || !is_counted(*first, SIZE_MAX) ||
        !is_counted(second, SIZE_MAX)) {
        if (any_masked(*first) || any_masked(second))
            *first = unknown_columns(true);
        return true;
    }
    if (!any_masked(second))
        return true;
    if (!append(walk, &united, *first))
        return false;
    for (size_t i = 0; i < united.count; i++)
        united.items[i].is_masked |= second.items[i].is_masked;
    *first = united;
    return true;
}

/* Whether a column of that name is masked, or may be. *is_known: there is one for sure. */
static bool is_masked_by_name(struct columns columns, struct str name, bool *is_known)
{
    bool named = false, unnamed = false;
    *is_known = false;
    for (size_t i = 0; i < columns.count; i++) {
        const struct column *c = &columns.items[i];
        const bool is_it = c->name.ptr && str_equal(c->name, name);
        *is_known |= is_it;
        named |= is_it && c->is_masked;
        unnamed |= !c->name.ptr && c->is_masked;
    }
    return *is_known ? named : unnamed;
}

static bool note_reference(struct walk *walk, const struct json *node)
{
    struct column_flow *flow = walk->flow;
    int64_t at = 0;
    flow->may_be_quoted |= walk->is_in_view;
    if (walk->is_in_view)
        return true;
    if (!json_get_int(node, "location", &at) || at < 0)
        return fail(walk->err, ERR_INVALID, "A masked column cannot be found in its text.");
    struct reference *added =
        ARENA_PUSH(flow->arena, flow->references, flow->reference_count, walk->err);
    if (added)
        *added = (struct reference){(size_t)at, json_get(node, "fields")->count};
    return added != NULL;
}

/* A name that is no column may be a whole row, or a function of one. */
static bool follow_reference(struct walk *walk, struct scope scope, const struct json *fields,
                             bool *is_masked)
{
    const struct str name = sql_string(sql_from_end(fields, 0));
    const struct str table = sql_string(sql_from_end(fields, 1));
    bool is_found = !table.len, anywhere = false, is_known = false, masked = false;
    for (const struct source *source = scope.sources; source; source = source->next) {
        const bool as_row = any_masked(source->columns);
        const bool as_column = is_masked_by_name(source->columns, name, &is_known);
        if (!table.len) {
            masked |= as_column || (as_row && !is_known && str_equal(source->name.name, name));
        } else if (str_equal(source->name.name, table)) {
            masked |= is_known || str_is_among(name, SYSTEM_COLUMNS) ? as_column : as_row;
            is_found = true;
        }
        anywhere |= as_row;
        if (!spend(walk, 1 + source->columns.count))
            return false;
    }
    *is_masked = is_found ? masked : anywhere;
    return true;
}

// NOLINTBEGIN(misc-no-recursion): spend() caps the depth

/* The name that the server gives a column with no AS, where that is plain. */
static struct str name_of(const struct json *expression)
{
    const struct json *node = json_first(expression);
    if (!node)
        return (struct str){0};
    if (str_is(node->key, "TypeCast"))
        return name_of(json_get(node, "arg"));
    if (str_is(node->key, "CoalesceExpr"))
        return STR("coalesce");
    return sql_string(sql_from_end(json_get(node, "fields") ?: json_get(node, "funcname"), 0));
}

static bool follow_query(struct walk *walk, struct scope scope, const struct json *query,
                         struct columns *out);
static bool follow_clause(struct walk *walk, struct scope scope, const struct json *clause,
                          const char *use);

/* Sets *is_masked if a masked value goes into it, and else leaves that alone. */
static bool follow_value(struct walk *walk, struct scope scope, const struct json *node,
                         bool *is_masked)
{
    const size_t stars = walk->masked_stars;
    bool masked = false;
    if (!json_first(node))
        return true;
    if (str_is(node->key, "ColumnRef")) {
        const bool ok = follow_reference(walk, scope, json_get(node, "fields"), &masked);
        *is_masked |= masked;
        return ok && (!masked || note_reference(walk, node));
    }
    if (str_is(node->key, "SelectStmt")) {
        struct columns columns = {0};
        const bool ok = follow_query(walk, scope, node, &columns);
        *is_masked |= any_masked(columns);
        return ok;
    }
    walk->depth++;
    JSON_EACH (inner, node)
        if (!spend(walk, 1) || !follow_value(walk, scope, inner, &masked))
            return false;
    walk->depth--;
    masked &= !str_is(json_get_string(node, "subLinkType"), "EXISTS_SUBLINK");
    *is_masked |= masked;
    /* No NULL can be put in place of a star. */
    if (masked && str_is(node->key, "SubLink") && walk->masked_stars > stars)
        return fail(walk->err, ERR_INVALID,
                    "A subquery takes a masked column through * or TABLE; name its columns.");
    const struct str called = sql_string(sql_from_end(json_get(node, "funcname"), 0));
    bool makes_rows = masked && str_list_has(walk->flow->set_functions, called);
    JSON_EACH (field, masked ? json_get(node, "indirection") ?: json_get(node, "fields") : NULL)
        makes_rows |= str_list_has(walk->flow->set_functions, sql_string(field));
    return forbid(walk, masked && str_is_among(node->key, "over agg_order"), "to order rows") &&
           forbid(walk, makes_rows, "to make rows");
}

static bool follow_clause(struct walk *walk, struct scope scope, const struct json *clause,
                          const char *use)
{
    bool is_masked = false;
    return follow_value(walk, scope, clause, &is_masked) && forbid(walk, is_masked, use);
}

/* For `t.*`. */
static struct columns columns_of(struct scope scope, struct str table, bool is_masked)
{
    const struct source *source = find_source(scope.sources, (struct sql_name){.name = table});
    return source && !find_source(source->next, source->name) ? source->columns
                                                              : unknown_columns(is_masked);
}

/* A list of targets, or a row of VALUES. `all` is what a bare star stands for. */
static bool follow_targets(struct walk *walk, struct scope scope, const struct json *list,
                           struct columns all, struct columns *out)
{
    JSON_EACH (item, list) {
        const struct json *target = json_get(item, "ResTarget");
        const struct json *value = target ? json_get(target, "val") : item;
        const struct json *fields = json_get(json_get(value, "ColumnRef"), "fields");
        const struct json *path = json_get(json_get(value, "A_Indirection"), "indirection");
        struct column one = {.name = json_get_string(target, "name")};
        struct columns these = {&one, 1};
        const bool is_star = json_get(sql_from_end(fields, 0), "A_Star");
        if (!(is_star ? follow_reference(walk, scope, fields, &one.is_masked)
                      : follow_value(walk, scope, value, &one.is_masked)))
            return false;
        if (target && !one.name.ptr)
            one.name = str_is(json_get_string(json_get(value, "A_Expr"), "kind"), "AEXPR_OP")
                           ? STR("?column?")
                           : name_of(value);
        if (json_get(sql_from_end(path, 0), "A_Star"))
            these = unknown_columns(one.is_masked);
        if (is_star)
            these = fields->count == 1
                        ? all
                        : columns_of(scope, sql_string(sql_from_end(fields, 1)), one.is_masked);
        walk->masked_stars += is_star && !walk->is_in_view && any_masked(these);
        if (!append(walk, out, these))
            return false;
    }
    return true;
}

static bool follow_view(struct walk *walk, struct str query, struct columns *columns)
{
    const struct json *tree = NULL;
    struct columns selected = {0};
    const bool was_in_view = TAKE_LEAVING(walk->is_in_view, true);
    if (!sql_parse(walk->flow->arena, query, &tree, walk->err))
        return fail(walk->err, ERR_INVALID, "A view cannot be checked for masked columns: it %s.",
                    walk->err->text);
    if (!follow_query(walk, (struct scope){0}, json_first(json_get(json_first(tree), "stmt")),
                      &selected))
        return false;
    walk->is_in_view = was_in_view;
    for (size_t i = 0; i < columns->count; i++)
        columns->items[i].is_masked |= columns_mask(selected, columns->count, i);
    walk->flow->may_be_quoted |= any_masked(*columns);
    return true;
}

static struct sql_name table_name(const struct json *table)
{
    return (struct sql_name){json_get_string(table, "schemaname"),
                             json_get_string(table, "relname")};
}

/* `with` is NULL where only a real table can be meant. */
static bool follow_table(struct walk *walk, const struct source *with, const struct json *table,
                         struct columns *out)
{
    const struct sql_name name = table_name(table);
    const struct source *known = find_source(with, name) ?: find_source(walk->tables, name);
    struct str view = {0};
    if (known) {
        *out = known->columns;
        return true;
    }
    return spend(walk, STEPS_MAX / 2000) &&
           walk->flow->look_up(walk->flow->context, name, out, &view, walk->err) &&
           (!view.len || follow_view(walk, view, out)) &&
           add_source(walk, &walk->tables, name, *out);
}

/* Gives the columns the names of the item's alias, and brings them into scope. */
static bool add_item(struct walk *walk, struct scope *scope, const struct json *item,
                     struct columns *columns)
{
    const struct json *alias = json_get(item, "alias");
    const struct str name = json_get_string(alias ?: item, alias ? "aliasname" : "relname");
    return rename_columns(walk, json_get(alias, "colnames"), columns) &&
           add_source(walk, &scope->sources, (struct sql_name){.name = name}, *columns);
}

static bool is_joined_by(const struct json *join, struct columns other, struct column column)
{
    bool is_known = false;
    if (json_get_bool(join, "isNatural") && column.name.ptr)
        (void)is_masked_by_name(other, column.name, &is_known);
    JSON_EACH (name, json_get(join, "usingClause"))
        is_known |= str_equal(sql_string(name), column.name);
    return is_known;
}

static bool all_are_named(struct columns columns)
{
    for (size_t i = 0; i < columns.count; i++)
        if (!columns.items[i].name.ptr)
            return false;
    return true;
}

/* USING and NATURAL put the columns that they compare first, and only once. */
static bool join_columns(struct walk *walk, const struct json *join, const struct columns sides[2],
                         struct columns *out)
{
    const bool is_natural = json_get_bool(join, "isNatural");
    const bool is_plain = all_are_named(sides[0]) && all_are_named(sides[1]);
    struct columns rest = {0};
    bool compares_masked = false;
    if (!is_natural && !json_get(join, "usingClause"))
        return append(walk, out, sides[0]) && append(walk, out, sides[1]);
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].count; i++) {
            struct column *column = &sides[side].items[i];
            const bool is_compared = is_joined_by(join, sides[!side], *column);
            compares_masked |= column->is_masked &&
                               (is_compared || !column->name.ptr || (is_natural && !is_plain));
            if (!spend(walk, sides[!side].count) ||
                ((!is_compared || side == 0) &&
                 !append(walk, is_compared ? out : &rest, (struct columns){column, 1})))
                return false;
        }
    }
    size_t place = 0;
    JSON_EACH (name, json_get(join, "usingClause")) /* whose order counts */
        if (place < out->count)
            out->items[place++].name = sql_string(name);
    if (!append(walk, out, rest))
        return false;
    if (compares_masked || !is_plain)
        *out = unknown_columns(any_masked(sides[0]) || any_masked(sides[1]));
    return forbid(walk, compares_masked, "in a join");
}

/* `outer` is the scope around the query, and *scope gets the item. */
static bool follow_item(struct walk *walk, struct scope outer, struct scope *scope,
                        const struct json *wrapped, struct columns *out)
{
    const struct json *item = json_first(wrapped);
    struct columns sides[2] = {0};
    bool ok = false, is_masked = false;
    *out = (struct columns){0};
    walk->depth++;
    if (!spend(walk, 1)) {
        ok = false;
    } else if (str_is(item->key, "RangeVar")) {
        ok = follow_table(walk, scope->with, item, out);
    } else if (str_is(item->key, "RangeSubselect")) {
        ok = follow_query(walk, json_get_bool(item, "lateral") ? *scope : outer,
                          json_first(json_get(item, "subquery")), out);
    } else if (str_is(item->key, "RangeTableSample")) {
        ok = follow_clause(walk, *scope, item, "to pick rows") &&
             follow_item(walk, outer, scope, json_get(item, "relation"), out);
    } else if (str_is(item->key, "JoinExpr")) {
        ok = follow_item(walk, outer, scope, json_get(item, "larg"), &sides[0]) &&
             follow_item(walk, outer, scope, json_get(item, "rarg"), &sides[1]) &&
             follow_clause(walk, *scope, json_get(item, "quals"), "in a join") &&
             join_columns(walk, item, sides, out);
    } else {
        ok =
            follow_value(walk, *scope, item, &is_masked) && forbid(walk, is_masked, "to make rows");
        *out = unknown_columns(is_masked);
    }
    walk->depth--;
    const bool adds_names =
        json_get(item, "alias") || !str_is_among(item->key, "JoinExpr RangeTableSample");
    return ok && (!adds_names || add_item(walk, scope, item, out));
}

/* Adds their columns to *all. */
static bool follow_items(struct walk *walk, struct scope outer, struct scope *scope,
                         const struct json *list, struct columns *all)
{
    struct columns columns;
    JSON_EACH (item, list)
        if (!follow_item(walk, outer, scope, item, &columns) || !append(walk, all, columns))
            return false;
    return true;
}

static bool follow_with_query(struct walk *walk, struct scope scope, const struct json *item,
                              struct columns *out)
{
    const struct json *query = json_first(item);
    *out = (struct columns){0};
    if (!follow_query(walk, scope, json_first(json_get(query, "ctequery")), out) ||
        !rename_columns(walk, json_get(query, "aliascolnames"), out))
        return false;
    if (!json_get(query, "search_clause") && !json_get(query, "cycle_clause"))
        return true;
    *out = unknown_columns(any_masked(*out));
    return forbid(walk, any_masked(*out), "in a query with SEARCH or CYCLE");
}

static bool same_columns(struct columns a, struct columns b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (a.items[i].is_masked != b.items[i].is_masked ||
            a.items[i].is_many != b.items[i].is_many ||
            !str_equal(a.items[i].name, b.items[i].name))
            return false;
    return a.count == b.count;
}

static struct sql_name with_name(const struct json *item)
{
    return (struct sql_name){.name = json_get_string(json_first(item), "ctename")};
}

/* Recursive ones start out unmasked, and are gone through until nothing changes. */
static bool follow_with(struct walk *walk, struct scope *scope, const struct json *with)
{
    const bool is_recursive = json_get_bool(with, "recursive");
    JSON_EACH (item, json_get(with, "ctes")) {
        struct columns columns = unknown_columns(false);
        if (!(is_recursive || follow_with_query(walk, *scope, item, &columns)) ||
            !add_source(walk, &scope->with, with_name(item), columns))
            return false;
    }
    const size_t references = walk->flow->reference_count;
    bool has_changed = is_recursive;
    for (int round = 0; TAKE_LEAVING(has_changed, false); round++) {
        walk->flow->reference_count = references; /* only the last round's count */
        JSON_EACH (item, json_get(with, "ctes")) {
            struct source *source = (struct source *)find_source(scope->with, with_name(item));
            struct columns columns;
            if (!spend(walk, round < ROUNDS_MAX ? 1 : STEPS_MAX) ||
                !follow_with_query(walk, *scope, item, &columns))
                return false;
            has_changed |= !same_columns(TAKE_LEAVING(source->columns, columns), columns);
        }
    }
    return true;
}

/* In ORDER BY, GROUP BY and DISTINCT ON, a number stands for a column of the result. */
static bool has_masked_place(const struct json *node, struct columns result)
{
    int64_t place = 0;
    if (str_is(node->key, "A_Const"))
        return json_get_int(json_get(node, "ival"), "ival", &place) && place > 0 &&
               (is_counted(result, (size_t)place)
                    ? (size_t)place <= result.count && result.items[place - 1].is_masked
                    : any_masked(result));
    if (str_is_among(node->key, "A_Expr FuncCall CaseExpr SubLink"))
        return false;
    JSON_EACH (inner, node)
        if (has_masked_place(inner, result))
            return true;
    return false;
}

static bool follow_other_clauses(struct walk *walk, struct scope scope, const struct json *select,
                                 struct columns result)
{
    static const char *const arranging = "to sort, group or compare rows";
    struct scope with_result = scope;
    if (!add_source(walk, &with_result.sources, (struct sql_name){0}, result))
        return false;
    JSON_EACH (clause, select) {
        if (str_is_among(clause->key, "sortClause groupClause distinctClause")) {
            const bool is_of_all = !json_first(json_first(clause)); /* a bare DISTINCT */
            if (!forbid(walk, is_of_all ? any_masked(result) : has_masked_place(clause, result),
                        arranging) ||
                !follow_clause(walk, with_result, clause, arranging))
                return false;
        } else if (!str_is_among(clause->key,
                                 "withClause larg rarg valuesLists fromClause targetList") &&
                   !follow_clause(walk, scope, clause, "to pick or order rows")) {
            return false;
        }
    }
    return forbid(
        walk,
        json_get(select, "larg") && any_masked(result) &&
            !(str_is(json_get_string(select, "op"), "SETOP_UNION") && json_get_bool(select, "all")),
        "in a UNION without ALL, an INTERSECT or an EXCEPT");
}

static bool follow_select(struct walk *walk, struct scope outer, const struct json *select,
                          struct columns *out)
{
    struct scope scope = outer;
    struct columns all = {0}, other = {0};
    if (json_get(select, "larg") &&
        !(follow_query(walk, outer, json_get(select, "larg"), out) &&
          follow_query(walk, outer, json_get(select, "rarg"), &other) && unite(walk, out, other)))
        return false;
    JSON_EACH (row, json_get(select, "valuesLists")) {
        other = (struct columns){0};
        if (!follow_targets(walk, scope, json_get(json_first(row), "items"), all, &other))
            return false;
        for (size_t i = 0; i < other.count; i++) /* they are column1 and so on */
            other.items[i].name = (struct str){0};
        if (!(out->count ? unite : append)(walk, out, other))
            return false;
    }
    return follow_items(walk, outer, &scope, json_get(select, "fromClause"), &all) &&
           follow_targets(walk, scope, json_get(select, "targetList"), all, out) &&
           follow_other_clauses(walk, scope, select, *out);
}

static bool note_write(struct walk *walk, struct column_write write)
{
    struct column_writes *writes = &walk->flow->writes;
    struct column_write *added =
        ARENA_PUSH(walk->flow->arena, writes->items, writes->count, walk->err);
    if (added)
        *added = write;
    return added != NULL;
}

/* `action` is a statement, its ON CONFLICT, or a WHEN of a MERGE. */
static bool note_action(struct walk *walk, const struct json *table, struct columns target,
                        const struct json *action)
{
    const struct str kind = json_get_string(action, "commandType").len
                                ? json_get_string(action, "commandType")
                                : action->key;
    const struct json *list = json_get(action, "cols") ?: json_get(action, "targetList");
    struct column_write write = {table_name(table), .verb = STR("update")};
    if (str_is_among(kind, "InsertStmt CMD_INSERT"))
        write.verb = STR("insert");
    if (str_is_among(kind, "DeleteStmt CMD_DELETE"))
        write.verb = STR("delete");
    if (!json_first(list) && (str_is(write.verb, "delete") || json_get(action, "selectStmt") ||
                              json_get(action, "values")))
        return note_write(walk, write);
    JSON_EACH (item, list) {
        bool is_known = false;
        write.column = json_get_string(json_first(item), "name");
        if (!forbid(walk,
                    json_get(json_first(item), "indirection") &&
                        is_masked_by_name(target, write.column, &is_known),
                    "to be written in part") ||
            !note_write(walk, write))
            return false;
    }
    return true;
}

static bool note_actions(struct walk *walk, const struct json *write, struct columns target)
{
    const struct json *table = json_get(write, "relation");
    const struct json *on_conflict = json_get(write, "onConflictClause");
    JSON_EACH (when, json_get(write, "mergeWhenClauses"))
        if (!note_action(walk, table, target, json_first(when)))
            return false;
    return note_action(walk, table, target, write) &&
           (!on_conflict || note_action(walk, table, target, on_conflict));
}

static bool follow_write(struct walk *walk, struct scope outer, const struct json *write,
                         struct columns *out)
{
    static const char *const writing = "to pick or to write rows";
    const struct json *table = json_get(write, "relation");
    const struct json *source = json_get(write, "sourceRelation");
    struct scope scope = outer;
    struct columns target = {0}, all = {0}, merged = {0};
    if (!follow_clause(walk, outer, json_get(write, "selectStmt"), writing) ||
        !follow_table(walk, NULL, table, &target) || !note_actions(walk, write, target) ||
        !add_item(walk, &scope, table, &target) || !append(walk, &all, target) ||
        !follow_items(walk, outer, &scope,
                      json_get(write, "fromClause") ?: json_get(write, "usingClause"), &all) ||
        (source && !follow_item(walk, outer, &scope, source, &merged)) ||
        !follow_targets(walk, scope, json_get(write, "returningList"), all, out) ||
        (json_get(write, "onConflictClause") &&
         !add_source(walk, &scope.sources, (struct sql_name){.name = STR("excluded")},
                     unknown_columns(false))))
        return false;
    JSON_EACH (clause, write)
        if (!str_is_among(clause->key, "withClause selectStmt fromClause usingClause "
                                       "sourceRelation returningList") &&
            !follow_clause(walk, scope, clause, writing))
            return false;
    return true;
}

/* *out is empty at first. */
static bool follow_query(struct walk *walk, struct scope scope, const struct json *query,
                         struct columns *out)
{
    walk->depth++;
    const bool ok =
        spend(walk, 1) && follow_with(walk, &scope, json_get(query, "withClause")) &&
        (json_get(query, "relation") ? follow_write : follow_select)(walk, scope, query, out);
    walk->depth--;
    return ok;
}

// NOLINTEND(misc-no-recursion)

bool column_flow_follow(struct column_flow *flow, const struct json *tree, struct error *err)
{
    struct walk walk = {flow, .err = err};
    const struct json *statement = json_first(json_get(json_first(tree), "stmt"));
    const struct json *explained = json_first(json_get(statement, "query"));
    struct columns plan = {0};
    flow->result = (struct columns){0};
    return follow_query(&walk, (struct scope){0}, explained ?: statement,
                        explained ? &plan : &flow->result);
}

#include "common/sql/statement.h"

#include <sys/param.h>

enum { PARTS_MAX = 256, WITH_QUERIES_MAX = 256 };

/* The first row that has a node's name counts. A name with a star stands for all that start so. */
static const struct {
    const char *kind, *nodes;
} kinds[] = {
    {"select", "SelectStmt"},
    {"explain", "ExplainStmt"},
    {"show", "VariableShowStmt"},
    {"insert", "InsertStmt"},
    {"update", "UpdateStmt"},
    {"delete", "DeleteStmt"},
    {"merge", "MergeStmt"},
    {"role", "CreateRoleStmt AlterRole* DropRoleStmt Grant* ReassignOwnedStmt AlterOwnerStmt "
             "AlterDefaultPrivilegesStmt CreatePolicyStmt AlterPolicyStmt"},
    {"set", "VariableSetStmt ConstraintsSetStmt DiscardStmt AlterSystemStmt AlterDatabaseSetStmt"},
    {"create", "Create* DefineStmt IndexStmt ViewStmt RuleStmt CompositeTypeStmt "
               "ImportForeignSchemaStmt"},
    {"alter", "Alter* RenameStmt CommentStmt SecLabelStmt"},
    {"drop", "Drop*"},
    {"truncate", "TruncateStmt"},
    {"copy", "CopyStmt"},
    {"transaction", "TransactionStmt"},
    {"lock", "LockStmt"},
    {"maintenance", "VacuumStmt ReindexStmt ClusterStmt RefreshMatViewStmt CheckPointStmt"},
    {"do", "DoStmt"},
    {"call", "CallStmt"},
    {"execute", "ExecuteStmt"},
};

static struct str kind_of(struct str node)
{
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        for (struct str rest = str_from(kinds[i].nodes), name, start; rest.len;) {
            str_cut(rest, ' ', &name, &rest);
            if (str_cut(name, '*', &start, &name) ? str_starts(node, start)
                                                  : str_equal(node, start))
                return str_from(kinds[i].kind);
        }
    }
    return STR("other");
}

/* The names that a WITH gives, which hide tables. */
struct with_scope {
    const struct json *queries;
    size_t visible; /* the first so many */
    const struct with_scope *outer;
};

/* Where in the tree a node stands. */
struct place {
    const struct with_scope *with;
    size_t part;
    bool is_target;  /* a table that is named here is written */
    bool is_planned; /* under an EXPLAIN that does not run it */
};

struct walk {
    struct arena *arena;
    struct sql_statement *out;
    size_t with_queries;
    bool locks_rows;
    struct error *err;
};

static bool add_name(struct walk *walk, struct sql_names *names, struct str schema, struct str name)
{
    struct sql_name *added = ARENA_PUSH(walk->arena, names->items, names->count, walk->err);
    return added && (!schema.len || arena_copy(walk->arena, schema, &added->schema, walk->err)) &&
           arena_copy(walk->arena, name, &added->name, walk->err);
}

/* For a list of strings such as `public`, `lower`; nothing if it is NULL. */
static bool add_dotted(struct walk *walk, struct sql_names *names, const struct json *list)
{
    return !json_first(list) || add_name(walk, names, sql_string(sql_from_end(list, 1)),
                                         sql_string(sql_from_end(list, 0)));
}

static bool add_fields(struct walk *walk, const struct json *first)
{
    for (const struct json *field = first; field; field = field->next)
        if (sql_string(field).len &&
            !add_name(walk, &walk->out->fields, STR(""), sql_string(field)))
            return false;
    return true;
}

static bool add_part(struct walk *walk, struct str kind, struct place *place)
{
    struct sql_statement *out = walk->out;
    if (out->part_count == PARTS_MAX)
        return fail(walk->err, ERR_INVALID, "has more than %d statements; send one at a time",
                    PARTS_MAX);
    place->part = out->part_count;
    if (!ARENA_PUSH(walk->arena, out->parts, out->part_count, walk->err))
        return false;
    out->parts[place->part].kind = kind;
    return true;
}

static bool is_with_query(const struct with_scope *scope, struct str name)
{
    for (; scope; scope = scope->outer) {
        const struct json *query = json_first(scope->queries);
        for (size_t i = 0; i < scope->visible; i++, query = query->next)
            if (str_equal(json_get_string(json_get(query, "CommonTableExpr"), "ctename"), name))
                return true;
    }
    return false;
}

static bool add_table(struct walk *walk, const struct json *table, struct place place)
{
    const struct str schema = json_get_string(table, "schemaname"),
                     name = json_get_string(table, "relname");
    if (place.is_target)
        return add_name(walk, &walk->out->parts[place.part].writes, schema, name);
    return (!schema.len && is_with_query(place.with, name)) ||
           add_name(walk, &walk->out->reads, schema, name);
}

static bool add_dropped(struct walk *walk, const struct json *drop, struct place place)
{
    if (!str_is_among(json_get_string(drop, "removeType"),
                      "OBJECT_TABLE OBJECT_VIEW OBJECT_MATVIEW OBJECT_FOREIGN_TABLE"))
        return true;
    JSON_EACH (object, json_get(drop, "objects"))
        if (!add_dotted(walk, &walk->out->parts[place.part].writes,
                        json_get(json_get(object, "List"), "items")))
            return false;
    return true;
}

/* Any spelling that is not plainly a no counts as a yes. */
static bool is_analyzed(const struct json *explain)
{
    JSON_EACH (item, json_get(explain, "options")) {
        const struct json *option = json_get(item, "DefElem");
        const struct str value = sql_string(json_get(option, "arg"));
        if (str_is(json_get_string(option, "defname"), "analyze") &&
            !str_is_caseless(value, "false") && !str_is_caseless(value, "off"))
            return true;
    }
    return false;
}

// NOLINTBEGIN(misc-no-recursion): sql_parse() caps the depth

static bool names_column(const struct json *node)
{
    if (node && str_is_among(node->key, "ColumnRef CurrentOfExpr"))
        return true;
    JSON_EACH (inner, node)
        if (names_column(inner))
            return true;
    return false;
}

static bool visit(struct walk *walk, const struct json *node, struct place place);

/* `but` is the key of one to leave out, or NULL. */
static bool visit_members(struct walk *walk, const struct json *node, struct place place,
                          const char *but)
{
    const struct json *with = json_get(node, "withClause"), *queries = json_get(with, "ctes");
    struct with_scope scope = {queries, 0, place.with};
    if (queries) {
        if ((walk->with_queries += queries->count) > WITH_QUERIES_MAX)
            return fail(walk->err, ERR_INVALID, "has more than %d WITH queries", WITH_QUERIES_MAX);
        place.with = &scope;
        scope.visible = json_get_bool(with, "recursive") ? queries->count : 0;
    }
    JSON_EACH (query, queries) {
        if (!visit(walk, query, place))
            return false;
        scope.visible += !json_get_bool(with, "recursive");
    }
    JSON_EACH (member, node)
        if (member != with && !(but && str_is(member->key, but)) && !visit(walk, member, place))
            return false;
    return true;
}

static bool visit_write(struct walk *walk, const struct json *node, struct place place)
{
    const struct json *table = json_get(node, "relation");
    const struct str kind = kind_of(node->key);
    if (!place.is_planned) {
        place.is_target = true;
        if (!add_part(walk, kind, &place) || !add_table(walk, table, place))
            return false;
        walk->out->parts[place.part].lacks_where =
            str_is_among(kind, "update delete") && !names_column(json_get(node, "whereClause"));
    }
    place.is_target = false;
    const bool reads_it = place.is_planned || !str_is(kind, "insert") ||
                          json_get(node, "returningList") || json_get(node, "onConflictClause");
    return (!reads_it || add_table(walk, table, (struct place){0})) &&
           visit_members(walk, node, place, "relation");
}

/* A statement at any depth, but for the branches of a UNION, which are bare members. */
static bool visit_statement(struct walk *walk, const struct json *node, struct place place)
{
    const struct str kind = kind_of(node->key);
    if (str_is_among(kind, SQL_WRITE_KINDS))
        return visit_write(walk, node, place);
    if (str_is_among(kind, SQL_READ_KINDS)) {
        place.is_target = false;
        place.is_planned |= str_is(kind, "explain") && !is_analyzed(node);
    } else {
        place.is_target = !str_is(kind, "copy") || json_get_bool(node, "is_from");
        if (!add_part(walk, kind, &place) || !add_dropped(walk, node, place))
            return false;
    }
    return visit_members(walk, node, place, NULL);
}

/* ALTER TABLE can drop a column, and give the table away. */
static bool visit_alteration(struct walk *walk, const struct json *node, struct place place)
{
    const struct str type = json_get_string(node, "subtype");
    const struct sql_names tables = walk->out->parts[place.part].writes;
    if (!str_is_among(type, "AT_DropColumn AT_ChangeOwner"))
        return visit_members(walk, node, place, NULL);
    return add_part(walk, str_is(type, "AT_DropColumn") ? STR("drop") : STR("role"), &place) &&
           (!tables.count || add_name(walk, &walk->out->parts[place.part].writes,
                                      tables.items[0].schema, tables.items[0].name));
}

static bool note_names(struct walk *walk, const struct json *node)
{
    struct sql_statement *out = walk->out;
    int64_t number = 0;
    if (str_is(node->key, "ParamRef") && json_get_int(node, "number", &number))
        out->value_count = MAX(out->value_count, number);
    if (str_is(node->key, "ColumnRef"))
        return add_fields(walk, json_first(json_get(node, "fields"))->next);
    if (str_is(node->key, "indirection"))
        return add_fields(walk, json_first(node));
    if (str_is_among(node->key, "funcname method"))
        return add_dotted(walk, &out->calls, node);
    if (str_is_among(node->key, "operName useOp"))
        return add_dotted(walk, &out->operators, node);
    if (str_is(node->key, "A_Expr"))
        return add_dotted(walk, &out->operators, json_get(node, "name"));
    return !str_is(node->key, "typeName") || add_dotted(walk, &out->types, json_get(node, "names"));
}

static bool visit(struct walk *walk, const struct json *node, struct place place)
{
    if (node->type != JSON_OBJECT && node->type != JSON_ARRAY)
        return true;
    /* A member such as `selectStmt` only holds one. */
    if (str_ends(node->key, STR("Stmt")) && node->key.ptr[0] <= 'Z')
        return visit_statement(walk, node, place);
    if (json_get(node, "relname"))
        return add_table(walk, node, place);
    if (str_is(node->key, "AlterTableCmd"))
        return visit_alteration(walk, node, place);
    if (str_is(node->key, "lockingClause")) { /* its names are aliases */
        walk->locks_rows |= !place.is_planned;
        return true;
    }
    if (str_is(node->key, "intoClause")) {
        place.is_target = true;
        if (!add_part(walk, STR("create"), &place))
            return false;
    }
    return note_names(walk, node) && visit_members(walk, node, place, NULL);
}

// NOLINTEND(misc-no-recursion)

/* A statement that has no other part is a read, unless it locks rows. */
static bool visit_whole(struct walk *walk, const struct json *statement)
{
    const size_t before = walk->out->part_count;
    struct place place = {0};
    walk->locks_rows = false;
    if (!visit_statement(walk, statement, place))
        return false;
    return walk->out->part_count > before ||
           add_part(walk, walk->locks_rows ? STR("lock") : kind_of(statement->key), &place);
}

bool sql_statement_of(struct arena *arena, const struct json *tree, struct sql_statement *out,
                      struct error *err)
{
    if (!tree)
        return fail(err, ERR_INVALID, "has no statement");
    *out = (struct sql_statement){.count = tree->count};
    struct walk walk = {arena, out, .err = err};
    JSON_EACH (item, tree)
        if (!visit_whole(&walk, json_first(json_get(item, "stmt"))))
            return false;
    out->access = out->count > 1 ? SQL_OTHER : SQL_READ;
    for (size_t i = 0; i < out->part_count && out->access != SQL_OTHER; i++)
        if (!str_is_among(out->parts[i].kind, SQL_READ_KINDS))
            out->access = str_is_among(out->parts[i].kind, SQL_WRITE_KINDS) ? SQL_WRITE : SQL_OTHER;
    return true;
}

bool sql_statement_read(struct arena *arena, struct str text, struct sql_statement *out,
                        struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(SQL_TREE_BYTES);
    const struct json *tree = NULL;
    return sql_parse(&scratch, text, &tree, err) && sql_statement_of(arena, tree, out, err);
}

const char *sql_access_name(enum sql_access access)
{
    static const char *const names[] = {
        [SQL_READ] = "read", [SQL_WRITE] = "write", [SQL_OTHER] = "other"};
    return names[access];
}

#include "warden/policy/changes/changes_condition.h"

#include "warden/policy/syntax/path.h"
#include "warden/policy/syntax/sql_name.h"
#include "warden/policy/types/type.h"

#include <inttypes.h>

#define CHANGE_KINDS "added modified deleted"
#define ROW_KINDS "inserted updated deleted"
#define SCRATCH_BYTES (16 * MIB)

struct changes_condition {
    enum then then;
    bool is_of_rows;
    const struct node *in, *tables; /* of rows: names, or NULL */
    size_t count;
    const struct condition *tests[]; /* the node of each has its key */
};

const struct json changes_none = {.type = JSON_OBJECT}, changes_unknown = {.type = JSON_OBJECT};

static const struct decimal zero;
static const struct parameter a_path = {.name = STR_INIT("path"), .type = &type_path};
static const struct parameter a_number = {
    .name = STR_INIT("number"),
    .type = &type_integer,
    .min = &zero,
};

static bool load(struct arena *arena, const struct node *map, enum then then, bool is_of_rows,
                 const struct changes_condition **out, struct error *err)
{
    if (map->kind != NODE_MAP || map->count == 0)
        return node_fail(map, err, "expected conditions, as in {deleted: {min: 1}}");
    if (!node_expect_keys(
            map, is_of_rows ? "rows " ROW_KINDS " in tables" : "any every " CHANGE_KINDS " bytes",
            err))
        return false;
    struct changes_condition *condition =
        arena_alloc(arena, 1, sizeof *condition + (map->count * sizeof(void *)), err);
    if (!condition)
        return false;
    *condition = (struct changes_condition){then, is_of_rows, node_get(map, "in"),
                                            node_get(map, "tables"), .count = 0};
    const struct condition_site site = {.arena = arena, .then = then};
    NODE_EACH (node, map)
        if (!(node == condition->in || node == condition->tables
                  ? sql_name_check(node, err)
                  : condition_load(&site,
                                   str_is_among(node->key->text, "any every") ? &a_path : &a_number,
                                   node, &condition->tests[condition->count++], err)))
            return false;
    *out = condition;
    return !condition->in || condition->count > 0 ||
           node_fail(condition->in->key, err,
                     "\"in\" says whose rows to count, so add a bound, as in deleted: {min: 1}");
}

bool changes_condition_load(struct arena *arena, const struct node *map, enum then then,
                            const struct changes_condition **out, struct error *err)
{
    return load(arena, map, then, false, out, err);
}

bool changes_condition_load_rows(struct arena *arena, const struct node *map, enum then then,
                                 const struct changes_condition **out, struct error *err)
{
    return load(arena, map, then, true, out, err);
}

static struct sql_name name_of(const struct json *table)
{
    return (struct sql_name){json_get_string(table, "schema"), json_get_string(table, "name")};
}

/* For a rule that allows, whether it changes only these tables; else whether it changes any. */
static bool tables_hold(const struct changes_condition *condition, const struct json *changes)
{
    const bool wide = condition->then != THEN_ALLOW;
    JSON_EACH (table, json_get(changes, "tables"))
        if (sql_name_matches(condition->tables, name_of(table), wide) == wide)
            return wide;
    return !wide;
}

/* Whatever the rule, a doubt about a table's name counts its rows. */
static int64_t count_rows(const struct changes_condition *condition, const struct json *changes,
                          struct str key)
{
    int64_t sum = 0, count = 0;
    JSON_EACH (table, json_get(changes, "tables")) {
        if (condition->in && !sql_name_matches(condition->in, name_of(table), true))
            continue;
        JSON_EACH (member, table)
            if (str_is_among(member->key, str_is(key, "rows") ? ROW_KINDS : key.ptr) &&
                str_to_int(member->text, &count) && __builtin_add_overflow(sum, count, &sum))
                return INT64_MAX;
    }
    return sum;
}

static bool number_holds(const struct changes_condition *condition, const struct condition *test,
                         const struct json *changes, bool *holds, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(SCRATCH_BYTES);
    const struct json *given = json_find(changes, test->node->key->text);
    struct value number = {.declared = &a_number, .present = true};
    number.text = given ? given->text : STR("0");
    if (condition->is_of_rows &&
        !arena_printf(&scratch, &number.text, err, "%" PRId64,
                      count_rows(condition, changes, test->node->key->text)))
        return false;
    if (!decimal_parse(&scratch, number.text, &number.number, err))
        return fail(err, ERR_INTERNAL, "the change set is malformed");
    return condition_holds(&(struct judging){.arena = &scratch}, test, &number, holds, err);
}

/* How many of the paths in a change set meet a test, and how many do not. */
struct tally {
    const struct condition *test;
    const struct scope *scope;
    size_t met, missed;
    bool is_partial;  /* more changes than these paths tell */
    bool is_abridged; /* commits hold some of the changed files without naming them */
};

static bool count_path(struct tally *tally, struct str base, struct str path, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(SCRATCH_BYTES);
    struct value value = {.declared = &a_path, .present = true};
    bool holds = false;
    if (!path_fold(&scratch, base, path, &value.text, err))
        return fail(err, err->kind, "a changed path %s", err->text);
    if (!condition_holds(&(struct judging){.arena = &scratch, .scope = tally->scope}, tally->test,
                         &value, &holds, err))
        return false;
    ++*(holds ? &tally->met : &tally->missed);
    return true;
}

/* A commit may hold a file that the working tree does not. */
static bool count_commits(struct tally *tally, const struct json *git, struct error *err)
{
    if (json_get(git, "more_commits"))
        tally->is_partial = tally->is_abridged = true;
    JSON_EACH (ref, json_get(git, "refs"))
        tally->is_partial |= json_get_bool(ref, "rewrites");
    JSON_EACH (commit, json_get(git, "commits")) {
        tally->is_abridged |= json_get(commit, "more_files") != NULL;
        JSON_EACH (file, json_get(commit, "files"))
            if (!count_path(tally, json_get_string(git, "path"), file->text, err))
                return false;
    }
    return true;
}

static bool paths_hold(const struct condition *test, enum then then, const struct json *changes,
                       const struct scope *scope, bool *holds, struct error *err)
{
    struct tally tally = {.test = test, .scope = scope};
    JSON_EACH (file, json_get(changes, "files"))
        if (!count_path(&tally, (struct str){0}, json_get_string(file, "path"), err))
            return false;
    JSON_EACH (git, json_get(changes, "git"))
        if (!count_commits(&tally, git, err))
            return false;
    /* Leaving a file out does not take it out of a commit. */
    JSON_EACH (path, tally.is_abridged ? json_get(changes, "omitted") : NULL)
        if (!count_path(&tally, (struct str){0}, path->text, err))
            return false;
    *holds = tally.met > 0 && (str_is(test->node->key->text, "any") ||
                               (tally.missed == 0 && !(tally.is_partial && then == THEN_ALLOW)));
    return true;
}

bool changes_condition_failing(const struct changes_condition *condition,
                               const struct json *changes, const struct scope *scope,
                               const struct node **miss, struct error *err)
{
    *miss = NULL;
    if (!json_is(changes, JSON_OBJECT))
        return fail(err, ERR_INTERNAL, "the change set is malformed");
    if (changes == &changes_unknown) {
        if (condition->then == THEN_ALLOW)
            *miss = condition->tables ?: condition->tests[0]->node;
        return true;
    }
    if (condition->tables && !tables_hold(condition, changes))
        *miss = condition->tables;
    for (size_t i = 0; !*miss && i < condition->count; i++) {
        const struct condition *test = condition->tests[i];
        bool holds = false;
        if (!(test->declared == &a_path
                  ? paths_hold(test, condition->then, changes, scope, &holds, err)
                  : number_holds(condition, test, changes, &holds, err)))
            return false;
        *miss = holds ? NULL : test->node;
    }
    return true;
}

static bool put_files(struct arena *arena, struct buf *out, const struct node *list,
                      struct error *err)
{
    if (!node_expect(list, NODE_LIST, err))
        return false;
    NODE_EACH (node, list) {
        struct str path;
        if (!node_expect(node, NODE_SCALAR, err))
            return false;
        if (!path_fold(arena, (struct str){0}, node->text, &path, err))
            return condition_blame(node, err);
        json_open(out, NULL, '{');
        json_put_string(out, "path", path);
        json_put_string(out, "change", list->key->text);
        json_close(out, '}');
    }
    return true;
}

/* A table that is named under several kinds is listed as often. */
static bool put_tables(struct buf *out, const struct node *map, struct error *err)
{
    if (!node_expect_keys(map, ROW_KINDS, err))
        return false;
    json_open(out, "tables", '[');
    NODE_EACH (kind, map) {
        if (!node_expect(kind, NODE_MAP, err))
            return false;
        NODE_EACH (node, kind) {
            struct sql_name table = {STR("public"), node->key->text};
            int64_t count = 0;
            if (!node_int(node, 1, INT32_MAX, &count, err))
                return false;
            if (str_has(table.name, '.'))
                str_cut(table.name, '.', &table.schema, &table.name);
            json_open(out, NULL, '{');
            json_put_string(out, "schema", table.schema);
            json_put_string(out, "name", table.name);
            json_put_int(out, kind->key->text.ptr, count);
            json_close(out, '}');
        }
    }
    json_close(out, ']');
    return true;
}

static bool put_file_changes(struct arena *arena, struct buf *out, const struct node *map,
                             struct error *err)
{
    int64_t bytes = 0;
    if (!node_expect_keys(map, CHANGE_KINDS " bytes", err) ||
        !node_int(node_get(map, "bytes"), 0, INT64_MAX, &bytes, err))
        return false;
    NODE_EACH (node, map)
        json_put_int(out, node->key->text.ptr,
                     str_is(node->key->text, "bytes") ? bytes : (int64_t)node->count);
    json_open(out, "files", '[');
    NODE_EACH (node, map)
        if (!str_is(node->key->text, "bytes") && !put_files(arena, out, node, err))
            return false;
    json_close(out, ']');
    return true;
}

bool changes_from_yaml(struct arena *arena, const struct node *map, const struct json **out,
                       struct error *err)
{
    *out = NULL;
    if (!map)
        return true;
    CLEANUP(buf_release) struct buf json = buf_with_limit(SCRATCH_BYTES);
    json_open(&json, NULL, '{');
    if (!(node_first(map) && map->first->kind == NODE_MAP
              ? put_tables(&json, map, err)
              : put_file_changes(arena, &json, map, err)))
        return false;
    json_close(&json, '}');
    struct str text;
    return buf_finish(&json, &text, err) && json_parse(arena, text, JSON_REQUEST_DEPTH, out, err);
}

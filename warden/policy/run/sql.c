#include "warden/policy/run/sql.h"

#include "common/clock.h"
#include "warden/policy/policy.h"
#include "warden/policy/run/kind.h"
#include "warden/policy/types/sql.h"
#include "warden/policy/yaml_member.h"

#include <inttypes.h>

enum { ROWS_DEFAULT = 1000, ROWS_MAX = 100000, VALUES_MAX = 65535 };
#define LOCK_WAIT_DEFAULT_MS (2 * SECOND_MS)

static bool load_statement(struct arena *arena, const struct parameter *parameters,
                           const struct node *map, struct sql_run *run, struct error *err)
{
    struct template template;
    if (!kind_require_template(arena, parameters, map, "statement", &template, err))
        return false;
    const struct node *node = node_get(map, "statement");
    run->parameter = template_sole_parameter(&template);
    if (run->parameter && run->parameter->type == &type_sql)
        return true;
    if (!template_is_fixed(&template))
        return node_fail(node, err,
                         "expected one parameter of the type sql, or a fixed statement; in that, "
                         "write $1 and list the parameter under \"values\"");
    if (!template_fill(arena, &template, NULL, NULL, &run->text, err))
        return false;
    if (!sql_statement_read(arena, run->text, &run->statement, err))
        return node_fail(node, err, "the statement %s", err->text);
    return run->statement.count == 1 || node_fail(node, err, "a tool runs one statement");
}

static bool load_values(struct arena *arena, const struct parameter *parameters,
                        const struct node *given, struct sql_run *run, struct error *err)
{
    ONE_OR_EACH (node, given) {
        struct template *value = ARENA_PUSH(arena, run->values, run->value_count, err);
        if (!value || !template_load_optional(arena, parameters, node, value, err))
            return false;
    }
    if (!given || given->kind == NODE_LIST)
        return true;
    run->value_list = template_sole_parameter(run->values);
    return (run->value_list && run->value_list->items) ||
           node_fail(given, err,
                     "expected a list, as in ['${id}'], or one parameter that is a list");
}

static bool load_sql(struct arena *arena, const struct parameter *parameters,
                     const struct node *map, void *self, struct error *err)
{
    struct sql_run *run = self;
    return load_statement(arena, parameters, map, run, err) &&
           load_values(arena, parameters, node_get(map, "values"), run, err) &&
           (run->parameter || run->value_list ||
            run->statement.value_count == (int64_t)run->value_count ||
            node_fail(node_get(map, "statement"), err,
                      "the statement takes %" PRId64 " values, but \"values\" lists %zu",
                      run->statement.value_count, run->value_count));
}

/* Of at most so many words, joined by dots. */
static bool load_names(struct arena *arena, const struct node *list, size_t words,
                       const char *examples, struct str_list *out, struct error *err)
{
    ONE_OR_EACH (node, list) {
        const struct str name = node->text;
        if (name.len == 0 || str_count(name, STR(".")) >= words || str_starts(name, STR(".")) ||
            str_ends(name, STR(".")) || str_count(name, STR("..")) || str_has(name, '"') ||
            str_has(name, '*'))
            return node_fail(node, err, "expected a name like %s, without double quotes", examples);
    }
    return node_texts(arena, list, out, err);
}

bool sql_run_load_database(struct arena *arena, const struct node *tool, struct sql_run *run,
                           struct error *err)
{
    const struct node *map = node_get(tool, "database"), *secret = node_get(map, "secret");
    run->secret = secret ? secret->text : STR("database");
    run->rows = ROWS_DEFAULT;
    run->lock_ms = LOCK_WAIT_DEFAULT_MS;
    if (!secret_is_name(run->secret))
        return node_fail(secret, err, "expected the name of a secret, and not its value");
    return member_refuse(node_get(tool, "sandbox"), "network",
                         "does nothing here, since the secret names the server; remove it", err) &&
           (!map || node_expect_keys(map, "secret rows lock_wait mask trust", err)) &&
           node_int(node_get(map, "rows"), 1, ROWS_MAX, &run->rows, err) &&
           node_duration(node_get(map, "lock_wait"), &run->lock_ms, err) &&
           load_names(arena, node_get(map, "mask"), 3,
                      "email, customers.email or sales.customers.email", &run->mask, err) &&
           load_names(arena, node_get(map, "trust"), 2, "monthly_report or sales.monthly_report",
                      &run->trust, err);
}

const struct sql_statement *sql_run_statement(const struct sql_run *run,
                                              const struct value *parameters)
{
    return run->parameter ? value_field(parameters, run->parameter)->sql : &run->statement;
}

static bool is_null(const struct value *value)
{
    value = value_inner(value);
    return !value->present || value->declared->type == &type_null ||
           (value->declared->type == &type_scalar && value->scalar->type == JSON_NULL);
}

/* As the server reads it: a list is an array, and an object is JSON. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static void add_value(struct buf *out, const struct value *value)
{
    value = value_inner(value);
    if (value->declared->type == &type_object) {
        value_put(out, NULL, value);
        return;
    }
    if (!value->declared->items) {
        buf_add(out, value->text);
        return;
    }
    buf_add_byte(out, '{');
    for (const struct value *item = value->items; item < value->items + value->count; item++) {
        CLEANUP(buf_release) struct buf text = buf_with_limit(ACTION_MAX_BYTES);
        add_value(&text, item);
        buf_add_text(out, item > value->items ? "," : "");
        (value_inner(item)->declared->items || is_null(item) ? buf_add : sql_add_array_item)(
            out, (struct str){text.ptr, text.len});
        out->state = text.state == BUF_OK ? out->state : text.state;
    }
    buf_add_byte(out, '}');
}

static bool put_text(struct buf *out, struct str text, struct error *err)
{
    json_put_string(out, NULL, text);
    return !str_has(text, '\0') || fail(err, ERR_INVALID, "a value for SQL cannot hold NUL");
}

static bool put_value(struct buf *out, const struct value *value, struct error *err)
{
    if (is_null(value)) {
        json_put_null(out, NULL);
        return true;
    }
    CLEANUP(buf_release) struct buf built = buf_with_limit(ACTION_MAX_BYTES);
    struct str text;
    add_value(&built, value);
    return buf_finish(&built, &text, err) && put_text(out, text, err);
}

static bool put_values(struct arena *arena, struct buf *out, const struct sql_run *run,
                       const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct sql_statement *statement = sql_run_statement(run, parameters);
    const struct value *list = run->value_list ? value_field(parameters, run->value_list) : NULL;
    const size_t count = !list ? run->value_count : list->present ? list->count : 0;
    /* In any other statement a $1 may be a function's own. */
    if (statement->access != SQL_OTHER && statement->value_count != (int64_t)count)
        return fail(err, ERR_INVALID,
                    "the statement takes %" PRId64 " value%s, for $1 and so on, but has %zu",
                    statement->value_count, statement->value_count == 1 ? "" : "s", count);
    if (count > VALUES_MAX)
        return fail(err, ERR_INVALID, "a statement takes at most %d values", VALUES_MAX);
    if (count == 0)
        return true;
    json_open(out, "values", '[');
    for (size_t i = 0; i < count; i++) {
        const struct value *value =
            list ? &list->items[i] : template_sole_value(&run->values[i], parameters);
        struct str text;
        if (value ? !put_value(out, value, err)
                  : !(template_fill(arena, &run->values[i], parameters, scope, &text, err) &&
                      put_text(out, text, err)))
            return false;
    }
    json_close(out, ']');
    return true;
}

static bool put_sql(struct arena *arena, struct buf *out, const void *self,
                    const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct sql_run *run = self;
    json_put_string(out, "statement",
                    run->parameter ? value_field(parameters, run->parameter)->text : run->text);
    if (!put_values(arena, out, run, parameters, scope, err))
        return false;
    json_put_text(out, "access", sql_access_name(sql_run_statement(run, parameters)->access));
    json_put_string(out, "database", run->secret);
    json_put_int(out, "rows", run->rows);
    json_put_int(out, "lock_ms", run->lock_ms);
    if (run->mask.count)
        json_put_strings(out, "mask_columns", run->mask);
    if (run->trust.count)
        json_put_strings(out, "trust", run->trust);
    return true;
}

const struct run_kind kind_sql = {
    .name = "sql",
    .keys = "kind statement values",
    .size = sizeof(struct sql_run),
    .load = load_sql,
    .put = put_sql,
};

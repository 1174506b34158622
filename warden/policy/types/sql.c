#include "warden/policy/types/sql.h"
#include "warden/policy/syntax/sql_name.h"
#include "warden/policy/yaml_member.h"

static bool read_sql(struct value_reading *reading, const struct json *json, struct value *value,
                     struct error *err)
{
    struct sql_statement *statement = ARENA_NEW(reading->arena, struct sql_statement, 1, err);
    value->text = json->text;
    value->sql = statement;
    return statement && value_expect(json, JSON_STRING, err) &&
           sql_statement_read(reading->arena, json->text, statement, err);
}

static const struct sql_part *part_of(const struct judging *judging, const struct value *value)
{
    return &value->sql->parts[judging->part];
}

static bool is_opaque(const struct sql_part *part)
{
    return str_is_among(part->kind, SQL_OPAQUE_KINDS);
}

static bool load_kind(const struct condition_site *site, const struct parameter *declared,
                      const struct node *node, union operand *out, struct error *err)
{
    (void)site;
    (void)declared;
    out->text = node->text;
    return node_choice(node, "kind of statement", SQL_KINDS, &(int){0}, err);
}

static bool kind_holds(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    (void)err;
    *holds = str_equal(part_of(judging, value)->kind, test->operand.text);
    return true;
}

static bool load_flag(const struct condition_site *site, const struct parameter *declared,
                      const struct node *node, union operand *out, struct error *err)
{
    (void)site;
    (void)declared;
    bool flag = false;
    const bool ok = node_bool(node, &flag, err);
    out->integer = flag;
    return ok;
}

static bool flag_holds(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    (void)err;
    const struct sql_part *part = part_of(judging, value);
    const struct str key = str_from(test->kind->key);
    const bool flag = str_is(key, "opaque")    ? is_opaque(part)
                      : str_is(key, "several") ? value->sql->count > 1
                                               : part->lacks_where;
    *holds = flag == test->operand.integer;
    return true;
}

static bool load_names(const struct condition_site *site, const struct parameter *declared,
                       const struct node *node, union operand *out, struct error *err)
{
    (void)site;
    (void)declared;
    (void)out;
    return sql_name_check(node, err);
}

/* What is opaque may read, write and call anything. */
static bool names_hold(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    (void)err;
    const struct sql_statement *sql = value->sql;
    const struct sql_part *part = part_of(judging, value);
    const struct str key = str_from(test->kind->key);
    if (is_opaque(part))
        *holds = test->wide;
    else if (str_is(key, "reads"))
        *holds = sql_names_match(test->node, sql->reads, test->wide);
    else if (str_is(key, "writes"))
        *holds = part->writes.count > 0 && sql_names_match(test->node, part->writes, test->wide);
    else
        *holds = sql_names_match(test->node, sql->calls, test->wide) ||
                 (test->wide && sql_names_match(test->node, sql->fields, true));
    return true;
}

void type_sql_find_gap(const struct judging *judging, const struct condition *condition,
                       const struct value *value, struct command_gap *gap)
{
    const struct sql_part *part = part_of(judging, value);
    const bool is_named =
        condition && (condition_test(condition, "kind") || condition_test(condition, "is") ||
                      (is_opaque(part) && condition_test(condition, "opaque")));
    if (!is_named && !str_is_among(part->kind, SQL_READ_KINDS " " SQL_WRITE_KINDS))
        *gap = (struct command_gap){"the kind ", part->kind};
}

bool type_sql_admits_only_reads(const struct condition *condition)
{
    const struct test *kinds = condition_test(condition, "kind");
    for (const struct test *kind = kinds; kind; kind = kind->otherwise)
        if (!str_is_among(kind->operand.text, SQL_READ_KINDS))
            return false;
    return kinds != NULL;
}

static void add_names(struct buf *out, const char *before, struct sql_names names)
{
    enum { NAMED = 8 };
    for (size_t i = 0; i < names.count && i < NAMED; i++)
        buf_printf(out, "%s%.*s%s%.*s", i ? ", " : before, STR_ARG(names.items[i].schema),
                   names.items[i].schema.len ? "." : "", STR_ARG(names.items[i].name));
    buf_add_text(out, names.count > NAMED ? " and more" : "");
}

void type_sql_describe_part(struct buf *out, const struct value *value, size_t number)
{
    const struct sql_part *part = &value->sql->parts[number];
    buf_printf(out, "SQL of the kind %.*s%s", STR_ARG(part->kind),
               part->lacks_where ? " with no WHERE" : "");
    add_names(out, ", writing ", part->writes);
    add_names(out, ", reading ", value->sql->reads);
    add_names(out, ", calling ", value->sql->calls);
}

const struct type type_sql = {
    .name = "sql",
    .options = "max_length",
    .read = read_sql,
    .tests =
        (const struct test_kind[]){
            {"kind", TEST_TAKES_SCALARS, load_kind, kind_holds},
            {"reads", TEST_TAKES_MAP, load_names, names_hold},
            {"writes", TEST_TAKES_MAP, load_names, names_hold},
            {"calls", TEST_TAKES_MAP, load_names, names_hold},
            {"missing_where", TEST_TAKES_ONE_SCALAR, load_flag, flag_holds},
            {"opaque", TEST_TAKES_ONE_SCALAR, load_flag, flag_holds},
            {"several", TEST_TAKES_ONE_SCALAR, load_flag, flag_holds},
            {0},
        },
};

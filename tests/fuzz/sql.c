/* Any text is parsed or refused, and a statement's masked columns can be followed. */
#include "tests/fuzz/fuzz.h"

#include "executor/database/definition.h"
#include "executor/database/null_masked.h"

#include <string.h>

/* Every table has `a`, and `b`, which is masked if the context says so. `v` is a view. */
static bool look_up(void *context, struct sql_name table, struct columns *out, struct str *view,
                    struct error *err)
{
    const struct column_flow *flow = context;
    *out = (struct columns){ARENA_NEW(flow->arena, struct column, 2, err), 2};
    *view = str_is(table.name, "v") ? STR("select b, a from t where b > 0") : STR("");
    if (out->items) {
        out->items[0].name = STR("a");
        out->items[1] = (struct column){STR("b"), .is_masked = flow->set_functions.count > 0};
    }
    return out->items != NULL;
}

static bool has_name(struct name_list list, struct str name)
{
    return str_list_has((struct str_list){list.items, list.count}, name);
}

FUZZ_TARGET(sql)
{
    struct error err = {0};
    const struct json *tree = NULL;
    struct sql_statement statement;
    struct mentions mentions = {0};
    struct str opaque;
    if (!FUZZ_ACCEPTS(definition_scan(arena, input, true, &mentions, &opaque, &err)) ||
        !FUZZ_ACCEPTS(sql_parse(arena, input, &tree, &err)) ||
        !FUZZ_ACCEPTS(sql_statement_of(arena, tree, &statement, &err)))
        return;
    REQUIRE(statement.part_count >= statement.count && statement.count > 0);
    for (size_t i = 0; i < statement.part_count; i++) {
        REQUIRE(str_is_among(statement.parts[i].kind, SQL_KINDS));
        REQUIRE(statement.access != SQL_READ || statement.parts[i].writes.count == 0);
    }
    if (statement.access == SQL_OTHER)
        return;
    /* The scan by words misses no table that the parser finds. */
    for (size_t i = 0; !opaque.len && i < statement.reads.count; i++)
        REQUIRE(has_name(mentions.words, statement.reads.items[i].name));

    struct column_flow plain = {arena, look_up, .context = &plain};
    struct column_flow masked = {arena, look_up, &masked, .set_functions = {&STR("unnest"), 1}};
    if (FUZZ_ACCEPTS(column_flow_follow(&plain, tree, &err)))
        REQUIRE(!plain.reference_count && !columns_mask(plain.result, SIZE_MAX, 0));
    struct str text;
    if (statement.count > 1 || !FUZZ_ACCEPTS(column_flow_follow(&masked, tree, &err)) ||
        !FUZZ_ACCEPTS(null_masked(&masked, input, &text, &err)))
        return;
    /* With the NULLs in it, it is still SQL. */
    REQUIRE(sql_parse(arena, text, &tree, &err) || !strstr(err.text, "no valid SQL"));
}

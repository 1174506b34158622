#include "common/text.h"
#include "warden/store/connection.h"

#include <inttypes.h>

bool sql_script(struct txn *txn, struct rows *rows, struct error *err, const char *statements)
{
    PG_PIPELINE_WAITS(txn);
    return pg_pipeline_sync(txn, NULL, err) &&
           pg_pipeline_accept(txn, PQexec(pg_pipeline_pg(txn), statements), rows, err);
}

static bool to_texts(struct arena *arena, const struct str *values, size_t count,
                     const char *texts[static SQL_MAX_VALUES], struct error *err)
{
    REQUIRE(count <= SQL_MAX_VALUES);
    for (size_t i = 0; i < count; i++) {
        struct str copy = {0};
        if (str_has(values[i], '\0') || !text_is_utf8(values[i]))
            return fail(err, ERR_INVALID, "a value holds NUL or is not UTF-8");
        if (!arena_copy(arena, values[i], &copy, err))
            return false;
        texts[i] = copy.ptr;
    }
    return true;
}

bool sql_run(struct txn *txn, struct rows *rows, struct error *err, const char *statement,
             const struct str *values, size_t count)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(BULK_BYTES);
    const char *texts[SQL_MAX_VALUES];
    PG_PIPELINE_WAITS(txn);
    return to_texts(&arena, values, count, texts, err) && pg_pipeline_sync(txn, NULL, err) &&
           pg_pipeline_accept(
               txn,
               PQexecParams(pg_pipeline_pg(txn), statement, (int)count, NULL, texts, NULL, NULL, 0),
               rows, err);
}

bool sql_run_often(struct txn *txn, struct rows *rows, struct error *err, const char *statement,
                   const struct str *values, size_t count)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(BULK_BYTES);
    const char *texts[SQL_MAX_VALUES];
    struct pg_pipeline_name name = pg_pipeline_find(txn, statement);
    return to_texts(&arena, values, count, texts, err) &&
           (name.text[0] || pg_pipeline_prepare(txn, statement, statement, &name, err)) &&
           pg_pipeline_queue(txn, &name, (int)count, texts, NULL, err) &&
           (!rows || pg_pipeline_sync(txn, rows, err));
}

bool sql_run_any(struct txn *txn, bool *any, struct error *err, const char *statement,
                 const struct str *values, size_t count)
{
    struct rows rows = {0};
    const bool ok = sql_run(txn, &rows, err, statement, values, count);
    *any = rows.count > 0;
    return ok;
}

bool sql_run_text(struct txn *txn, struct str *text, struct error *err, const char *statement,
                  const struct str *values, size_t count)
{
    struct rows rows = {0};
    const bool ok = sql_run(txn, &rows, err, statement, values, count);
    *text = rows.count ? sql_text(&rows, 0, 0) : (struct str){0};
    return ok;
}

bool sql_run_int(struct txn *txn, int64_t *number, struct error *err, const char *statement,
                 const struct str *values, size_t count)
{
    struct rows rows = {0};
    const bool ok = sql_run(txn, &rows, err, statement, values, count);
    *number = rows.count ? sql_int(&rows, 0, 0) : 0;
    return ok;
}

bool sql_keep_to_indexes(struct txn *txn, struct error *err)
{
    return SQL_OFTEN(txn, NULL, err, "SELECT set_config('enable_seqscan', 'off', true)");
}

struct str sql_format_int(char room[static 24], int64_t number)
{
    snprintf(room, 24, "%" PRId64, number);
    return str_from(room);
}

struct str sql_text(const struct rows *rows, size_t row, int column)
{
    REQUIRE(row < rows->count && column < PQnfields(rows->result));
    if (PQgetisnull(rows->result, (int)row, column))
        return (struct str){0};
    return (struct str){PQgetvalue(rows->result, (int)row, column),
                        (size_t)PQgetlength(rows->result, (int)row, column)};
}

int64_t sql_int(const struct rows *rows, size_t row, int column)
{
    int64_t number = 0;
    return str_to_int(sql_text(rows, row, column), &number) ? number : 0;
}

bool sql_bool(const struct rows *rows, size_t row, int column)
{
    return str_is(sql_text(rows, row, column), "t");
}

bool sql_join(struct txn *txn, struct str_list names, struct str *out, struct error *err)
{
    *out = STR("");
    if (names.count == 0)
        return true;
    CLEANUP(buf_release) struct buf joined = buf_with_limit(BULK_BYTES);
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i].len == 0 || str_has(names.items[i], ','))
            return fail(err, ERR_INVALID, "a name in a list is empty or holds a comma");
        if (i)
            buf_add_byte(&joined, ',');
        buf_add(&joined, names.items[i]);
    }
    return arena_copy_buf(&txn->arena, &joined, out, err);
}

bool sql_join_numbers(struct txn *txn, const int64_t *numbers, size_t count, struct str *out,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf joined = buf_with_limit(BULK_BYTES);
    for (size_t i = 0; i < count; i++)
        buf_printf(&joined, "%s%" PRId64, i ? "," : "", numbers[i]);
    return arena_copy_buf(&txn->arena, &joined, out, err);
}

bool sql_split(struct txn *txn, struct str joined, struct str_list *out, struct error *err)
{
    struct str *names = NULL;
    size_t count = 0;
    while (joined.len) {
        struct str *name = ARENA_PUSH(&txn->arena, names, count, err);
        if (!name)
            return false;
        str_cut(joined, ',', name, &joined);
    }
    *out = (struct str_list){names, count};
    return true;
}

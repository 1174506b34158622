#include "warden/store/bulk_copy.h"
#include "warden/store/pg_pipeline.h"

#include <endian.h>
#include <string.h>

#define POSTGRES_EPOCH_MS INT64_C(946684800000) /* 2000-01-01 */

/* COPY costs less for each row, and two round trips of its own. */
enum { FEW_ROWS = 8 };

void bulk_row(struct buf *rows, int columns)
{
    const uint16_t count = htobe16((uint16_t)columns);
    buf_add(rows, (struct str){(const char *)&count, sizeof count});
}

void bulk_text(struct buf *rows, struct str text)
{
    const uint32_t len = htobe32((uint32_t)text.len);
    char *room = buf_extend(rows, sizeof len + text.len);
    if (room)
        memcpy(room, &len, sizeof len);
    if (room && text.len)
        memcpy(room + sizeof len, text.ptr, text.len);
}

void bulk_null(struct buf *rows)
{
    char *room = buf_extend(rows, sizeof(uint32_t));
    if (room)
        memset(room, 0xff, sizeof(uint32_t));
}

void bulk_int(struct buf *rows, int64_t number)
{
    const uint64_t bytes = htobe64((uint64_t)number);
    bulk_text(rows, (struct str){(const char *)&bytes, sizeof bytes});
}

void bulk_bool(struct buf *rows, bool truth)
{
    bulk_text(rows, truth ? STR("\1") : STR("\0"));
}

void bulk_time(struct buf *rows, int64_t ms)
{
    bulk_int(rows, (ms - POSTGRES_EPOCH_MS) * 1000);
}

static bool take(struct str *bytes, size_t len, struct str *out)
{
    if (bytes->len < len)
        return false;
    *out = (struct str){bytes->ptr, len};
    *bytes = str_skip(*bytes, len);
    return true;
}

static bool take_number(struct str *bytes, size_t len, size_t *number)
{
    struct str digits = {0};
    *number = 0;
    if (!take(bytes, len, &digits))
        return false;
    for (size_t i = 0; i < len; i++)
        *number = *number << 8 | (unsigned char)digits.ptr[i];
    return true;
}

size_t bulk_take_row(struct str *rows, struct str *columns, size_t room)
{
    size_t count = 0, len = 0;
    if (!take_number(rows, sizeof(uint16_t), &count) || count > room)
        return 0;
    for (size_t i = 0; i < count; i++) {
        columns[i] = (struct str){0};
        if (!take_number(rows, sizeof(uint32_t), &len) ||
            (len != UINT32_MAX && !take(rows, len, &columns[i])))
            return 0;
    }
    return count;
}

static bool are_few(struct str rows)
{
    struct str columns[SQL_MAX_VALUES];
    for (int i = 0; i < FEW_ROWS && rows.len; i++)
        REQUIRE(bulk_take_row(&rows, columns, ARRAY_LEN(columns)));
    return rows.len == 0;
}

static bool prepare_insert(struct txn *txn, const char *target, size_t count,
                           struct pg_pipeline_name *name, struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(4 * KIB);
    buf_printf(&text, "INSERT INTO %s VALUES (", target);
    for (size_t i = 1; i <= count; i++)
        buf_printf(&text, "$%zu%c", i, i < count ? ',' : ')');
    struct str statement = {0};
    return buf_finish(&text, &statement, err) &&
           pg_pipeline_prepare(txn, target, statement.ptr, name, err);
}

static bool insert_each(struct txn *txn, const char *target, struct str rows, struct error *err)
{
    struct pg_pipeline_name name = pg_pipeline_find(txn, target);
    while (rows.len) {
        struct str columns[SQL_MAX_VALUES];
        const char *values[SQL_MAX_VALUES];
        int lengths[SQL_MAX_VALUES];
        const size_t count = bulk_take_row(&rows, columns, ARRAY_LEN(columns));
        for (size_t i = 0; i < count; i++) {
            values[i] = columns[i].ptr;
            lengths[i] = (int)columns[i].len;
        }
        if ((!name.text[0] && !prepare_insert(txn, target, count, &name, err)) ||
            !pg_pipeline_queue(txn, &name, (int)count, values, lengths, err))
            return false;
    }
    return true;
}

static bool copy(struct txn *txn, const char *target, struct str rows, struct error *err)
{
    struct str statement = {0};
    if (!arena_printf(&txn->arena, &statement, err, "COPY %s FROM STDIN (FORMAT binary)", target) ||
        !sql_script(txn, NULL, err, statement.ptr))
        return false;

    const struct str parts[] = {STR_INIT("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"), rows,
                                STR_INIT("\377\377")};
    PGconn *pg = pg_pipeline_pg(txn);
    PG_PIPELINE_WAITS(txn);
    bool sent = true;
    for (size_t i = 0; i < ARRAY_LEN(parts) && sent; i++)
        sent = PQputCopyData(pg, parts[i].ptr, (int)parts[i].len) == 1;
    if (!sent || PQputCopyEnd(pg, NULL) != 1)
        return pg_pipeline_lost(err);
    const bool copied = pg_pipeline_accept(txn, PQgetResult(pg), NULL, err);
    for (PGresult *rest = PQgetResult(pg); rest; rest = PQgetResult(pg))
        PQclear(rest);
    return copied;
}

bool bulk_insert(struct txn *txn, const char *target, const struct buf *rows, struct error *err)
{
    struct str bytes = {0};
    return buf_finish(rows, &bytes, err) &&
           (are_few(bytes) ? insert_each : copy)(txn, target, bytes, err);
}

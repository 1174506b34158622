#include "executor/database/effect.h"

#include "executor/database/rows.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { OLD_ROWS_MAX = 1000, NEW_ROWS_MAX = 10, VALUE_BYTES = 8 * KIB };
#define OLD_ROWS_BYTES (384 * KIB) /* these two are shared among the tables */
#define NEW_ROWS_BYTES (128 * KIB)
#define VARYING_BYTES (8 * KIB)
#define SQL_BYTES MIB

/* This minute with whole seconds, or about now in seconds since 1970. */
#define SHOWS_CLOCK                                                 \
    "ROW(t.*)::text ~ (to_char(now(), ':MI') || ':\\d\\d[^.]|\\m' " \
    "|| left(extract(epoch FROM now())::text, 8) || '\\d\\d\\M')"

bool effect_sum(const struct touched *touched, struct effect_sums *out, struct error *err)
{
    *out = (struct effect_sums){
        .of_tables = ARENA_NEW(touched->arena, const PGresult *, touched->count, err)};
    for (size_t t = 0; out->of_tables && t < touched->count; t++) {
        const struct touched_table *table = &touched->tables[t];
        if (!table->new.count)
            continue;
        CLEANUP(buf_release) struct buf query = buf_with_limit(SQL_BYTES);
        CLEANUP(PQclearp) PGresult *sums = NULL;
        buf_add_text(&query, "SELECT ");
        for (size_t i = 0; i < table->column_count; i++) {
            buf_printf(&query, "sum(hashtext(ROW(t.%s)::text)), ", table->columns[i].quoted.ptr);
            out->may_tick |= table->columns[i].is_coarse_time;
        }
        buf_add_text(&query, "bool_or(" SHOWS_CLOCK ")");
        if (!touched_query(touched->writer, table, &table->new, &query, "", &sums, err))
            return false;
        out->has_new_rows = true;
        out->may_tick |= db_bool(sums, 0, (int)table->column_count);
        out->of_tables[t] = sums;
        if (!db_keep(touched->arena, TAKE(sums), err))
            return false;
    }
    return out->of_tables != NULL;
}

struct column_key {
    char text[32];
};

static struct column_key key_of(const struct touched_table *table, size_t column)
{
    struct column_key key;
    snprintf(key.text, sizeof key.text, "%s.%s", table->oid.ptr, table->columns[column].number.ptr);
    return key;
}

static bool is_varying(struct str varying, const struct touched_table *table, size_t column)
{
    return varying.len && str_is_among(str_from(key_of(table, column).text), varying.ptr);
}

bool effect_compare(const struct touched *first, struct effect_sums first_sums,
                    const struct touched *second, struct effect_sums second_sums,
                    struct str *varying, struct error *err)
{
    CLEANUP(buf_release) struct buf keys = buf_with_limit(VARYING_BYTES);
    for (size_t t = 0; t < second->count && t < first->count; t++) {
        const PGresult *one = first_sums.of_tables[t], *other = second_sums.of_tables[t];
        for (size_t i = 0; one && other && i < second->tables[t].column_count; i++)
            if (!str_equal(db_text(one, 0, (int)i), db_text(other, 0, (int)i)))
                buf_printf(&keys, " %s", key_of(&second->tables[t], i).text);
    }
    return arena_copy_buf(second->arena, &keys, varying, err) ||
           fail(err, ERR_INVALID, "Too many columns get other values each time that it runs.");
}

/* Whatever their order. The columns in `varying` are left out. */
static bool hash_rows(struct db_connection *db, const struct touched_table *table,
                      const struct version_set *set, struct str varying, struct sha256_ctx *hash,
                      struct error *err)
{
    CLEANUP(buf_release) struct buf query = buf_with_limit(SQL_BYTES);
    CLEANUP(PQclearp) PGresult *result = NULL;
    if (!set->count)
        return true;
    buf_add_text(&query, "SELECT sha256(string_agg(h, '' ORDER BY h)), count(*)"
                         " FROM (SELECT sha256(textsend(ROW(0");
    for (size_t i = 0; i < table->column_count; i++)
        if (!is_varying(varying, table, i))
            buf_printf(&query, ", t.%s", table->columns[i].quoted.ptr);
    buf_add_text(&query, ")::text)) h");
    if (!touched_query(db, table, set, &query, ") hashes", &result, err))
        return false;
    const struct str digest = db_text(result, 0, 0);
    if (db_int(result, 0, 1) != set->count)
        return fail(err, ERR_INVALID, "The rows that it changes cannot all be read.");
    sha256_update(hash, digest.len, (const uint8_t *)digest.ptr);
    return true;
}

bool effect_digest_old(const struct touched *touched, struct digest *out, struct error *err)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (const struct touched_table *t = touched->tables; t < touched->tables + touched->count;
         t++) {
        char counts[96];
        snprintf(counts, sizeof counts, "\n%s %" PRId64 " %" PRId64 " %" PRId64 "\n", t->oid.ptr,
                 t->inserted, t->updated, t->deleted);
        sha256_update(&hash, strlen(counts), (const uint8_t *)counts);
        if (!hash_rows(touched->witness, t, &t->old, STR(""), &hash, err))
            return false;
    }
    *out = digest_finish(hash);
    return true;
}

bool effect_findings(const struct touched *touched, struct digest old, struct str varying,
                     struct str *out, struct error *err)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (const struct touched_table *t = touched->tables; t < touched->tables + touched->count; t++)
        if (!hash_rows(touched->writer, t, &t->new, varying, &hash, err))
            return false;
    const struct digest new = digest_finish(hash);
    return arena_printf(touched->arena, out, err, "%s%.*s",
                        DIGEST_OF_LINES(str_from(old.hex), str_from(new.hex), varying).hex,
                        STR_ARG(varying));
}

struct str effect_varying(struct str findings)
{
    return str_skip(findings, 2 * (size_t)DIGEST_BYTES);
}

static void put_counts(struct buf *out, const struct touched_table *table)
{
    json_put_int(out, "inserted", table->inserted);
    json_put_int(out, "updated", table->updated);
    json_put_int(out, "deleted", table->deleted);
}

static void open_table(struct buf *out, const struct touched_table *table, struct filter *filter)
{
    json_open(out, NULL, '{');
    filter_put_string(filter, out, "schema", table->schema);
    filter_put_string(filter, out, "name", table->name);
    put_counts(out, table);
}

void effect_put_counts(const struct touched *touched, struct filter *filter, const char *key,
                       struct buf *out)
{
    json_open(out, key, '[');
    for (size_t t = 0; t < touched->count; t++) {
        open_table(out, &touched->tables[t], filter);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static bool fetch_sample(struct db_connection *db, const struct touched_table *table,
                         const struct version_set *set, struct db_rows *rows, struct error *err)
{
    CLEANUP(buf_release) struct buf query = buf_with_limit(SQL_BYTES);
    struct str sql;
    buf_add_text(&query, "SELECT ");
    touched_add_columns(&query, table, table->column_count);
    /* Without the OFFSET, the planner might walk the whole key for the sake of its order. */
    buf_printf(&query, " FROM (SELECT ctid, * FROM %s t WHERE " TOUCHED_CONDITION " OFFSET 0) t",
               table->source.ptr);
    buf_add_text(&query, " ORDER BY ");
    touched_add_columns(&query, table, table->key_count);
    buf_printf(&query, "%s LIMIT %zu", table->key_count ? "" : "t.ctid", rows->max_rows);
    return buf_finish(&query, &sql, err) &&
           db_rows_fetch(db, sql.ptr, (const char *const[]){set->ids ?: "{}", set->places ?: "{}"},
                         2, rows, err);
}

static bool put_table(const struct touched *touched, const struct touched_table *table,
                      struct str varying, const struct masks *masks, struct filter *filter,
                      struct buf *out, struct error *err)
{
    const struct columns masked = {
        ARENA_NEW(touched->arena, struct column, table->column_count, err), table->column_count};
    if (!masked.items)
        return false;
    bool key_is_masked = false;
    for (size_t i = 0; i < masked.count; i++) {
        masked.items[i].is_masked = masks_cover(masks, table->oid, table->columns[i].name);
        key_is_masked |= masked.items[i].is_masked && i < table->key_count;
    }
    CLEANUP(db_rows_release)
    struct db_rows before = {filter, masked, OLD_ROWS_MAX, OLD_ROWS_BYTES / touched->count,
                             .max_value = VALUE_BYTES};
    CLEANUP(db_rows_release)
    struct db_rows after = {filter, masked, NEW_ROWS_MAX, NEW_ROWS_BYTES / touched->count,
                            .max_value = VALUE_BYTES};
    if (!fetch_sample(touched->witness, table, &table->old, &before, err) ||
        !fetch_sample(touched->writer, table, &table->new, &after, err))
        return false;
    open_table(out, table, filter);
    json_put_raw(out, "columns", db_rows_text(&before.columns));
    json_put_int(out, "key_columns", key_is_masked ? 0 : (int64_t)table->key_count);
    json_open(out, "varying", '[');
    for (size_t i = 0; i < table->column_count; i++)
        if (is_varying(varying, table, i))
            filter_put_string(filter, out, NULL, table->columns[i].name);
    json_close(out, ']');
    json_put_raw(out, "before", db_rows_text(&before.rows));
    json_put_raw(out, "after", db_rows_text(&after.rows));
    json_close(out, '}');
    return true;
}

/* An approval names a digest. Without a salt, approvers could test guesses at masked values. */
static struct digest salt;

static void make_salt(void)
{
    salt = digest_random();
}

bool effect_put(const struct touched *touched, struct str findings, const struct masks *masks,
                struct filter *filter, struct buf *out, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct touched_table total = {0};
    pthread_once(&once, make_salt);
    json_open(out, NULL, '{');
    json_put_text(out, "digest", DIGEST_OF_LINES(str_from(salt.hex), findings).hex);
    json_open(out, "tables", '[');
    for (const struct touched_table *t = touched->tables; t < touched->tables + touched->count;
         t++) {
        if (!put_table(touched, t, effect_varying(findings), masks, filter, out, err))
            return false;
        total.inserted += t->inserted;
        total.updated += t->updated;
        total.deleted += t->deleted;
    }
    json_close(out, ']');
    json_put_int(out, "rows", total.inserted + total.updated + total.deleted);
    put_counts(out, &total);
    json_close(out, '}');
    return out->state == BUF_OK ||
           fail(err, ERR_INVALID, "It changes too many tables for them to be shown.");
}

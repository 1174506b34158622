#include "warden/store/rule_sets.h"

#include "common/text.h"
#include "warden/store/sql.h"

#define MS(column) "(extract(epoch FROM " column ") * 1000)::bigint"
#define LOADED_MS MS("first_loaded_at") ", " MS("last_loaded_at")

/* Neither a file nor its name has to be UTF-8. */
static bool put_file(struct txn *txn, struct str digest, size_t place, const struct source *source,
                     struct error *err)
{
    CLEANUP(buf_release) struct buf name = buf_with_limit(MIB);
    CLEANUP(buf_release) struct buf content = buf_with_limit(32 * MIB);
    text_add_visible(&name, source->name, TEXT_ONE_LINE);
    digest_add_base64(&content, source->text);
    struct str shown, encoded;
    return buf_finish(&name, &shown, err) && buf_finish(&content, &encoded, err) &&
           SQL(txn, NULL, err,
               "INSERT INTO rule_files (rule_set, place, name, content) "
               "VALUES ($1, $2, $3, decode($4, 'base64')) ON CONFLICT DO NOTHING",
               digest, SQL_INT((int64_t)place), shown, encoded);
}

bool rule_sets_put(struct txn *txn, struct str digest, const struct sources *sources,
                   struct error *err)
{
    if (!SQL(txn, NULL, err,
             "INSERT INTO rule_sets (digest) VALUES ($1) "
             "ON CONFLICT (digest) DO UPDATE SET last_loaded_at = now()",
             digest))
        return false;
    for (size_t i = 0; i < sources->count; i++)
        if (!put_file(txn, digest, i, &sources->items[i], err))
            return false;
    return true;
}

bool rule_sets_list(struct txn *txn, struct str prefix, struct rule_set **out, size_t *count,
                    struct error *err)
{
    struct rows rows;
    if (!SQL(txn, &rows, err,
             "SELECT digest, min(name) FILTER (WHERE place = 0), count(*), " LOADED_MS
             " FROM rule_sets JOIN rule_files ON rule_set = digest"
             " WHERE starts_with(digest, $1) GROUP BY digest ORDER BY last_loaded_at DESC",
             prefix))
        return false;
    *out = ARENA_NEW(&txn->arena, struct rule_set, rows.count, err);
    *count = rows.count;
    for (size_t i = 0; *out && i < rows.count; i++)
        (*out)[i] =
            (struct rule_set){sql_text(&rows, i, 0), sql_text(&rows, i, 1), sql_int(&rows, i, 2),
                              sql_int(&rows, i, 3), sql_int(&rows, i, 4)};
    return *out != NULL;
}

bool rule_sets_read(struct txn *txn, struct str digest, struct sources *out, struct error *err)
{
    struct rows rows;
    if (!SQL(txn, &rows, err,
             "SELECT name, length(content), translate(encode(content, 'base64'), E'\\n', '') "
             "FROM rule_files WHERE rule_set = $1 ORDER BY place",
             digest))
        return false;
    *out = (struct sources){.arena = &txn->arena,
                            .items = ARENA_NEW(&txn->arena, struct source, rows.count, err),
                            .count = rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++) {
        const size_t len = (size_t)sql_int(&rows, i, 1);
        unsigned char *bytes = arena_alloc(&txn->arena, len, 1, err);
        if (!bytes)
            return false;
        if (!digest_from_base64(sql_text(&rows, i, 2), bytes, len))
            return fail(err, ERR_INTERNAL, "a stored rule file cannot be decoded");
        out->items[i] = (struct source){sql_text(&rows, i, 0), .text = {(char *)bytes, len}};
    }
    return out->items != NULL;
}

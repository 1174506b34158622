#include "warden/store/grants.h"
#include "warden/model/mask.h"
#include "warden/store/request_content.h"
#include "warden/store/sql.h"

#define COLUMNS                                                                           \
    "g.id, g.request, g.digest, g.agent, g.account, g.uses, g.used, to_ms(g.created_at)," \
    " to_ms(g.expires_at), g.findings"
#define WITHOUT_ACTION ", '', '', ''"
#define IN_FORCE "g.expires_at > now()"

static bool read_grants(struct txn *txn, const struct rows *rows, struct grants *out,
                        struct error *err)
{
    *out = (struct grants){ARENA_NEW(&txn->arena, struct grant, rows->count, err), rows->count};
    for (size_t i = 0; out->items && i < rows->count; i++)
        out->items[i] = (struct grant){
            sql_text(rows, i, 0),  sql_text(rows, i, 1),  sql_text(rows, i, 2),
            sql_text(rows, i, 3),  sql_text(rows, i, 4),  sql_int(rows, i, 5),
            sql_int(rows, i, 6),   sql_int(rows, i, 7),   sql_int(rows, i, 8),
            sql_text(rows, i, 9),  sql_text(rows, i, 10), sql_text(rows, i, 11),
            sql_text(rows, i, 12),
        };
    return out->items;
}

bool grants_add(struct txn *txn, const struct grant *grant, struct error *err)
{
    return SQL(
        txn, NULL, err,
        "INSERT INTO grants (id, request, digest, agent, account, uses, expires_at, findings)"
        " VALUES ($1, $2, $3, $4, $5, $6, from_ms($7), $8)",
        grant->id, grant->request, grant->digest, grant->agent, grant->account,
        SQL_INT(grant->uses), SQL_INT(grant->expires_at), grant->findings);
}

bool grants_list(struct txn *txn, const struct account *viewer, int64_t offset, int64_t limit,
                 struct grants *out, struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    if (!visibility_parameter(txn, viewer, &groups, err) ||
        !SQL(txn, &rows, err,
             "SELECT " COLUMNS ", r.tool_name, r.session_id, r.action, r.sensitive, r.digest"
             " FROM grants g JOIN (SELECT * FROM requests WHERE " SQL_IS_VISIBLE(
                 "$3") ") AS r"
                       " ON r.id = g.request WHERE " IN_FORCE
                       " ORDER BY g.expires_at, g.id OFFSET $1 LIMIT $2",
             SQL_INT(offset), SQL_INT(limit), groups) ||
        !read_grants(txn, &rows, out, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct str sensitive = sql_text(&rows, i, 13);
        struct request_row request = request_content_none(out->items[i].request);
        request.action = out->items[i].action;
        request.digest = sql_text(&rows, i, 14);
        if (!request_content_load(txn, (struct request_rows){&request, 1}, NULL, err))
            return false;
        out->items[i].action = request.action;
        if (sensitive.len)
            out->items[i].digest = STR(MASKED_DIGEST);
        if (!mask_json(&txn->arena, sensitive, &out->items[i].action, err))
            return false;
    }
    return true;
}

bool grants_lock_for(struct txn *txn, struct str digest, struct grants *out, struct error *err)
{
    struct rows rows = {0};
    return SQL(txn, &rows, err,
               "SELECT " COLUMNS WITHOUT_ACTION " FROM grants g WHERE digest = $1 AND " IN_FORCE
               " ORDER BY created_at, id FOR UPDATE",
               digest) &&
           read_grants(txn, &rows, out, err);
}

bool grants_count_use(struct txn *txn, const struct grant *grant, struct error *err)
{
    return SQL(txn, NULL, err,
               grant->used + 1 == grant->uses ? "DELETE FROM grants WHERE id = $1"
                                              : "UPDATE grants SET used = used + 1 WHERE id = $1",
               grant->id);
}

bool grants_remove(struct txn *txn, struct grant_choice choice, struct grants *out,
                   struct error *err)
{
    REQUIRE(choice.id.len || choice.digest.len || choice.agent.len || choice.account.len);
    struct str groups = {0};
    struct rows rows = {0};
    return visibility_parameter(txn, choice.viewer, &groups, err) &&
           SQL(txn, &rows, err,
               "DELETE FROM grants g WHERE $1 IN ('', id) AND $2 IN ('', digest)"
               " AND $3 IN ('', agent) AND $4 IN ('', account) AND " IN_FORCE
               " AND EXISTS (SELECT FROM requests WHERE id = g.request AND " SQL_IS_VISIBLE(
                   "$5") ")"
                         " RETURNING " COLUMNS WITHOUT_ACTION,
               choice.id, choice.digest, choice.agent, choice.account, groups) &&
           read_grants(txn, &rows, out, err);
}

bool grants_drop_expired(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM grants g WHERE NOT " IN_FORCE);
}

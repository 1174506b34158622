#include "warden/store/tokens.h"
#include "common/digest.h"
#include "warden/policy/names.h"
#include "warden/store/sql.h"

static struct str kind_name(enum token_kind kind)
{
    static const char *const names[] = {
        [TOKEN_AGENT] = "agent",     [TOKEN_CELL] = "cell", [TOKEN_API] = "api",
        [TOKEN_BROWSER] = "browser", [TOKEN_LINK] = "link", [TOKEN_START] = "start",
    };
    return str_from(names[kind]);
}

/* The prefix tells people and secret scanners what they have found. */
bool tokens_issue(struct txn *txn, enum token_kind kind, struct str subject, int64_t life_ms,
                  struct str *token, struct error *err)
{
    return arena_printf(&txn->arena, token, err, "warden_%s_%s", kind_name(kind).ptr,
                        digest_random().hex) &&
           SQL(txn, NULL, err,
               "INSERT INTO tokens (digest, kind, subject, expires_at)"
               " VALUES ($1, $2, $3, CASE WHEN $4 THEN 'infinity' ELSE from_ms($5) END)",
               str_from(digest_of(*token).hex), kind_name(kind), subject,
               SQL_BOOL(life_ms == TOKEN_FOREVER), SQL_INT(txn->now + life_ms));
}

#define IS_LIVE "digest = $1 AND kind = $2 AND expires_at > now()"

bool tokens_check(struct txn *txn, enum token_kind kind, struct str token, struct str *subject,
                  struct error *err)
{
    return SQL_FIRST_TEXT(txn, subject, err, "SELECT subject FROM tokens WHERE " IS_LIVE,
                          str_from(digest_of(token).hex), kind_name(kind));
}

bool tokens_tie(struct txn *txn, struct str token, struct str session, struct str_list tools,
                struct error *err)
{
    struct str joined = {0};
    return sql_join(txn, tools, &joined, err) &&
           SQL(txn, NULL, err, "UPDATE tokens SET session_id = $2, tools = $3 WHERE digest = $1",
               str_from(digest_of(token).hex), session, joined);
}

enum token_kind tokens_agent_kind(struct str token)
{
    return str_starts(token, STR("warden_cell_")) ? TOKEN_CELL : TOKEN_AGENT;
}

bool tokens_check_agents(struct txn *txn, struct str_list digests, struct agent_tokens *out,
                         struct error *err)
{
    struct str list = {0};
    struct rows rows = {0};
    if (!sql_join(txn, digests, &list, err) ||
        !SQL_OFTEN(txn, &rows, err,
                   "SELECT found.* FROM unnest(" SQL_LIST(
                       "$1") ") AS wanted, LATERAL ("
                             " SELECT digest, subject, session_id, tools, kind FROM tokens"
                             " WHERE digest = wanted AND expires_at > now() OFFSET 0) AS found"
                             " WHERE kind IN ($2, $3) ORDER BY digest COLLATE \"C\"",
                   list, kind_name(TOKEN_AGENT), kind_name(TOKEN_CELL)))
        return false;
    *out = (struct agent_tokens){ARENA_NEW(&txn->arena, struct agent_token_row, rows.count, err),
                                 rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++) {
        out->items[i] = (struct agent_token_row){sql_text(&rows, i, 0), sql_text(&rows, i, 1),
                                                 .session = sql_text(&rows, i, 2)};
        if (!sql_split(txn, sql_text(&rows, i, 3), &out->items[i].tools, err))
            return false;
    }
    return out->items;
}

const struct agent_token_row *tokens_find_agent(const struct agent_tokens *tokens,
                                                struct str digest)
{
    return names_find(digest, tokens->items, tokens->count, sizeof *tokens->items);
}

bool tokens_use_up(struct txn *txn, enum token_kind kind, struct str token, struct str *subject,
                   struct error *err)
{
    return SQL_FIRST_TEXT(txn, subject, err,
                          "DELETE FROM tokens WHERE " IS_LIVE " RETURNING subject",
                          str_from(digest_of(token).hex), kind_name(kind));
}

bool tokens_revoke_all(struct txn *txn, enum token_kind kind, struct str subject, size_t *count,
                       struct error *err)
{
    struct rows rows = {0};
    const bool ok = SQL(txn, &rows, err, "DELETE FROM tokens WHERE kind = $1 AND subject = $2",
                        kind_name(kind), subject);
    *count = rows.count;
    return ok;
}

bool tokens_revoke_session(struct txn *txn, struct str agent, struct str session, size_t *count,
                           struct error *err)
{
    struct rows rows = {0};
    const bool ok = SQL(txn, &rows, err,
                        "DELETE FROM tokens WHERE kind IN ($1, $2) AND subject = $3"
                        " AND session_id = $4 AND session_id <> ''",
                        kind_name(TOKEN_AGENT), kind_name(TOKEN_CELL), agent, session);
    *count = rows.count;
    return ok;
}

bool tokens_drop_expired(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM tokens WHERE expires_at <= now()");
}

bool tokens_end_sessions(struct txn *txn, struct str name, struct error *err)
{
    size_t count = 0;
    return tokens_revoke_all(txn, TOKEN_LINK, name, &count, err) &&
           tokens_revoke_all(txn, TOKEN_BROWSER, name, &count, err);
}

bool tokens_end_access(struct txn *txn, struct str name, struct error *err)
{
    size_t count = 0;
    return tokens_end_sessions(txn, name, err) &&
           tokens_revoke_all(txn, TOKEN_API, name, &count, err);
}

bool tokens_set_proved(struct txn *txn, struct str token, int64_t at, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE tokens SET proved_at = $2 WHERE digest = $1",
               str_from(digest_of(token).hex), SQL_INT(at));
}

bool tokens_get_proved(struct txn *txn, struct str token, int64_t *at, struct error *err)
{
    return SQL_FIRST_INT(txn, at, err, "SELECT coalesce(proved_at, 0) FROM tokens WHERE " IS_LIVE,
                         str_from(digest_of(token).hex), kind_name(TOKEN_BROWSER));
}

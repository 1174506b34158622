#include "warden/store/tokens.h"
#include "common/digest.h"
#include "warden/store/sql.h"

static struct str kind_name(enum token_kind kind)
{
    static const char *const names[] = {
        [TOKEN_AGENT] = "agent",     [TOKEN_CELL] = "cell", [TOKEN_API] = "api",
        [TOKEN_BROWSER] = "browser", [TOKEN_LINK] = "link",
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

bool tokens_tie(struct txn *txn, struct str token, struct str session, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE tokens SET session_id = $2 WHERE digest = $1",
               str_from(digest_of(token).hex), session);
}

enum token_kind tokens_agent_kind(struct str token)
{
    return str_starts(token, STR("warden_cell_")) ? TOKEN_CELL : TOKEN_AGENT;
}

bool tokens_check_agent(struct txn *txn, struct str token, struct str *agent, struct str *session,
                        struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err, "SELECT subject, session_id FROM tokens WHERE " IS_LIVE,
             str_from(digest_of(token).hex), kind_name(tokens_agent_kind(token))))
        return false;
    *agent = rows.count ? sql_text(&rows, 0, 0) : (struct str){0};
    *session = rows.count ? sql_text(&rows, 0, 1) : (struct str){0};
    return true;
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

bool tokens_drop_expired(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM tokens WHERE expires_at <= now()");
}

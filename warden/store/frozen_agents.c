#include "warden/store/frozen_agents.h"
#include "warden/store/connection.h"

bool frozen_hold(struct txn *txn, struct error *err)
{
    return SQL_OFTEN(txn, NULL, err, "SELECT pg_advisory_xact_lock_shared(" LOCK_FREEZE ")");
}

bool frozen_list(struct txn *txn, struct str_list *names, struct error *err)
{
    struct rows rows = {0};
    return frozen_hold(txn, err) &&
           SQL_OFTEN(txn, &rows, err,
                     "SELECT string_agg(name, ',' ORDER BY name) FROM frozen_agents") &&
           sql_split(txn, sql_text(&rows, 0, 0), names, err);
}

bool frozen_expect_none(struct txn *txn, struct str_list agents, struct error *err)
{
    struct str names = {0};
    return frozen_hold(txn, err) && sql_join(txn, agents, &names, err) &&
           SQL_OFTEN(txn, NULL, err,
                     "SELECT must(false, 'the agent ' || name || ' is frozen') FROM frozen_agents"
                     " WHERE name = ANY (" SQL_LIST("$1") ")",
                     names);
}

bool frozen_details(struct txn *txn, struct str agent, struct freeze_details *out,
                    struct error *err)
{
    struct rows rows = {0};
    if (!SQL(
            txn, &rows, err,
            "SELECT to_ms(frozen_at), frozen_by, frozen_by = '' FROM frozen_agents WHERE name = $1",
            agent))
        return false;
    *out = (struct freeze_details){0};
    if (rows.count)
        *out = (struct freeze_details){sql_int(&rows, 0, 0), sql_text(&rows, 0, 1),
                                       sql_bool(&rows, 0, 2)};
    return true;
}

bool frozen_add(struct txn *txn, struct str agent, struct str actor, bool *changed,
                struct error *err)
{
    return SQL_ANY(
        txn, changed, err,
        "INSERT INTO frozen_agents (name, frozen_by) VALUES ($1, $2) ON CONFLICT DO NOTHING", agent,
        actor);
}

bool frozen_set(struct txn *txn, struct str agent, struct str actor, bool frozen, bool *changed,
                struct error *err)
{
    return SQL(txn, NULL, err, "SELECT pg_advisory_xact_lock(" LOCK_FREEZE ")") &&
           (frozen
                ? frozen_add(txn, agent, actor, changed, err)
                : SQL_ANY(txn, changed, err, "DELETE FROM frozen_agents WHERE name = $1", agent));
}

#include "warden/store/teams.h"
#include "warden/policy/names.h"
#include "warden/store/sql.h"

bool teams_save(struct txn *txn, const struct rules *rules, struct error *err)
{
    CLEANUP(buf_release) struct buf pairs = buf_with_limit(16 * MIB);
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        buf_printf(&pairs, "%s%.*s %.*s", i ? "," : "", STR_ARG(agent->name), STR_ARG(agent->team));
    }
    struct str text = {0};
    /* The lock keeps two wardens that start together from waiting for each other's rows. */
    return buf_finish(&pairs, &text, err) &&
           SQL(txn, NULL, err, "LOCK agent_teams IN SHARE ROW EXCLUSIVE MODE") &&
           SQL(txn, NULL, err,
               "WITH given AS (SELECT split_part(pair, ' ', 1) AS agent,"
               "  split_part(pair, ' ', 2) AS team FROM string_to_table($1, ',') AS pair),"
               " gone AS (DELETE FROM agent_teams"
               "  WHERE agent IN (SELECT agent FROM given WHERE team = ''))"
               " INSERT INTO agent_teams SELECT * FROM given WHERE team <> ''"
               " ON CONFLICT (agent) DO UPDATE SET team = excluded.team",
               text);
}

bool teams_load(struct txn *txn, struct teams *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(txn, &rows, err, "SELECT agent, team FROM agent_teams ORDER BY agent"))
        return false;
    *out = (struct teams){ARENA_NEW(&txn->arena, struct agent_team, rows.count, err), rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct agent_team){sql_text(&rows, i, 0), sql_text(&rows, i, 1)};
    return out->items;
}

struct str teams_find(struct teams teams, struct str agent)
{
    const struct agent_team *found =
        names_find(agent, teams.items, teams.count, sizeof *teams.items);
    return found ? found->team : STR("");
}

bool teams_get(struct txn *txn, struct str agent, struct str *team, struct error *err)
{
    struct teams teams = {0};
    if (!teams_load(txn, &teams, err))
        return false;
    *team = teams_find(teams, agent);
    return true;
}

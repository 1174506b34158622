#include "warden/store/visibility.h"
#include "warden/store/requests.h"
#include "warden/store/sql.h"
#include "warden/store/teams.h"

bool visibility_is_total(const struct account *viewer)
{
    return !viewer || viewer->role == ROLE_AUDITOR || viewer->role == ROLE_ADMIN;
}

bool visibility_sees_team(const struct account *viewer, struct str team)
{
    return visibility_is_total(viewer) || team.len == 0 || accounts_is_member(viewer, team);
}

static void add_agents(struct buf *out, const struct account *viewer, struct teams teams, bool seen)
{
    buf_add_byte(out, ';');
    for (size_t i = 0, count = 0; i < teams.count; i++)
        if (visibility_sees_team(viewer, teams.items[i].team) == seen)
            buf_printf(out, "%s%.*s", count++ ? "," : "", STR_ARG(teams.items[i].agent));
}

bool visibility_parameter(struct txn *txn, const struct account *viewer, struct str *out,
                          struct error *err)
{
    *out = STR("");
    if (visibility_is_total(viewer))
        return true;
    struct str groups = {0};
    struct teams teams = {0};
    if (!sql_join(txn, viewer->groups, &groups, err) || !teams_load(txn, &teams, err))
        return false;
    CLEANUP(buf_release) struct buf lists = buf_with_limit(16 * MIB);
    buf_printf(&lists, ",%.*s", STR_ARG(groups)); /* every approver is in the group '' */
    add_agents(&lists, viewer, teams, true);
    add_agents(&lists, viewer, teams, false);
    return arena_copy_buf(&txn->arena, &lists, out, err);
}

bool visibility_check(struct txn *txn, const struct account *viewer, struct str id, bool *sees,
                      struct error *err)
{
    struct str groups = {0};
    *sees = false;
    return !str_is_name(id, "", sizeof(struct row_id)) ||
           (visibility_parameter(txn, viewer, &groups, err) &&
            SQL_ANY(txn, sees, err, "SELECT FROM requests WHERE id = $1 AND " SQL_IS_VISIBLE("$2"),
                    id, groups));
}

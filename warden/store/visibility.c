#include "warden/store/visibility.h"
#include "warden/store/requests.h"
#include "warden/store/sql.h"

bool visibility_is_total(const struct account *viewer)
{
    return !viewer || viewer->role == ROLE_AUDITOR || viewer->role == ROLE_ADMIN;
}

/* The comma at the start gives the group '', which every approver is in. */
bool visibility_parameter(struct txn *txn, const struct account *viewer, struct str *out,
                          struct error *err)
{
    struct str groups = {0};
    *out = STR("");
    return visibility_is_total(viewer) ||
           (sql_join(txn, viewer->groups, &groups, err) &&
            arena_printf(&txn->arena, out, err, ",%.*s", STR_ARG(groups)));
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

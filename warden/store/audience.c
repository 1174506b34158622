#include "warden/store/audience.h"
#include "warden/store/requests.h"
#include "warden/store/sql.h"

bool audience_sees_all(const struct account *viewer)
{
    return !viewer || viewer->role == ROLE_AUDITOR || viewer->role == ROLE_ADMIN;
}

/* The comma at the start gives the group '', which every approver is in. */
bool audience_parameter(struct txn *txn, const struct account *viewer, struct str *out,
                        struct error *err)
{
    struct str groups = {0};
    *out = STR("");
    return audience_sees_all(viewer) ||
           (sql_join(txn, viewer->groups, &groups, err) &&
            arena_printf(&txn->arena, out, err, ",%.*s", STR_ARG(groups)));
}

bool audience_sees(struct txn *txn, const struct account *viewer, struct str id, bool *sees,
                   struct error *err)
{
    struct str groups = {0};
    *sees = false;
    return !str_is_name(id, "", sizeof(struct row_id)) ||
           (audience_parameter(txn, viewer, &groups, err) &&
            SQL_ANY(txn, sees, err, "SELECT FROM requests WHERE id = $1 AND " SQL_IS_SEEN("$2"), id,
                    groups));
}

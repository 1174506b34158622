#include "warden/store/story.h"
#include "warden/store/books.h"
#include "warden/store/requests.h"
#include "warden/store/sql.h"

static bool read_events(struct txn *txn, struct str id, struct str agent, struct story *out,
                        struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT id, request, agent FROM audit_events"
             " WHERE request = $1 AND request <> '' AND $2 IN ('', agent) ORDER BY id + 0",
             id, agent))
        return false;
    if (rows.count == 0)
        return true;
    *out = (struct story){sql_text(&rows, 0, 1),
                          sql_text(&rows, 0, 2),
                          {ARENA_NEW(&txn->arena, int64_t, rows.count, err), rows.count}};
    for (size_t i = 0; out->events.items && i < rows.count; i++)
        out->events.items[i] = sql_int(&rows, i, 0);
    return out->events.items;
}

/* No index has the agents' own ids, but a row's id follows from its agent. */
static bool find_rows(struct txn *txn, struct str name, struct str agent, struct request_rows *out,
                      struct error *err)
{
    struct rows agents = {.count = 1};
    if (!agent.len &&
        !(SQL(txn, NULL, err, "SET LOCAL jit = off") &&
          SQL(txn, &agents, err,
              "SELECT unnest(agents) FROM audit_books UNION SELECT agent"
              " FROM (SELECT " SQL_ALL_BOOKS " EXCEPT SELECT book FROM audit_books) AS b (n),"
              " LATERAL (SELECT DISTINCT agent FROM audit_events WHERE " SQL_IN_BOOK(
                  "n") ") AS e")))
        return false;
    struct str *ids = ARENA_NEW(&txn->arena, struct str, agents.count, err);
    for (size_t i = 0; ids && i < agents.count; i++) {
        const struct row_id id = requests_id(agent.len ? agent : sql_text(&agents, i, 0), name);
        if (!arena_copy(&txn->arena, str_from(id.text), &ids[i], err))
            return false;
    }
    return ids && requests_get_answers(txn, (struct str_list){ids, agents.count}, out, err);
}

bool story_find(struct txn *txn, struct str name, struct str agent, struct story *out,
                struct error *err)
{
    /* A row's id comes first, or an agent could hide another's request by using it as its own. */
    *out = (struct story){0};
    struct request_rows rows = {0};
    if (!read_events(txn, name, agent, out, err) ||
        (out->events.count == 0 && !find_rows(txn, name, agent, &rows, err)))
        return false;
    if (rows.count > 1)
        return fail(err, ERR_INVALID, "%zu agents have a request \"%.*s\" (%.*s, %.*s%s)",
                    rows.count, STR_ARG(name), STR_ARG(rows.items[0].agent),
                    STR_ARG(rows.items[1].agent), rows.count > 2 ? ", ..." : "");
    return rows.count == 0 || read_events(txn, rows.items[0].id, agent, out, err);
}

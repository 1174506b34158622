#include "warden/store/session_history.h"
#include "warden/policy/stateful/config.h"
#include "warden/store/request_content.h"
#include "warden/store/sql.h"

/* So that a long session costs no more than a short one, and little is read in vain. */
#define REQUESTS_SEARCHED "1000"
enum { ROWS_AT_ONCE = 16 };
#define READING_BYTES (256 * MIB)

#define WAS_APPROVED "(prompt <> '' AND replaced_by = '' AND decided_by <> '')" /* by no grant */
#define WENT_AHEAD                                                                 \
    "status IN ('queued', 'running', 'allowed', 'succeeded', 'failed', 'unknown')" \
    " AND erased IS NULL AND coalesce(pruned, 0) = 0 AND " SQL_REQUEST_IS_OWN

struct session_history {
    struct arena arena;
    const struct rules *rules; /* NULL until it has been read */
    struct state_owner owner;
    bool has_untrusted;
    struct history history;
};

static bool copy_member(struct txn *txn, struct str object, const char *key, struct str *out,
                        struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(READING_BYTES);
    CLEANUP(buf_release) struct buf text = buf_with_limit(READING_BYTES);
    const struct json *json = NULL;
    if (object.len && !json_parse(&scratch, object, JSON_MESSAGE_DEPTH, &json, err))
        return false;
    if (!json_get(json, key))
        return true;
    json_put_value(&text, NULL, json_get(json, key));
    return arena_copy_buf(&txn->arena, &text, out, err);
}

bool session_history_output(struct txn *txn, const struct request_row *row, struct str *out,
                            struct error *err)
{
    return copy_member(txn, row->reported.len ? row->reported : row->result, "output", out, err);
}

#define IN_SESSION "agent = $1 AND " SQL_IS_IN_SESSION("$2")
#define LATEST(count) " ORDER BY created_at DESC LIMIT " count
#define IS_UNTRUSTED "'untrusted' = ANY (string_to_array(marks, ','))"
#define TRUSTED_TOOLS SQL_LIST("$4")
/* A session that is started under the name of one that has ended inherits nothing. */
#define SESSION_START                                                          \
    "(SELECT date_trunc('milliseconds', min(created_at)) FROM tokens WHERE $3" \
    " AND kind IN ('agent', 'cell') AND subject = $1 AND session_id = $2"      \
    " AND session_id <> '' AND expires_at > now())"

// clang-format off
static const char statement[] =
    "WITH vouching AS (SELECT id FROM (SELECT * FROM requests WHERE " IN_SESSION
    "   AND created_at >= greatest(from_ms($6), " SESSION_START ")"
        LATEST(REQUESTS_SEARCHED) ") AS latest"
    "  WHERE coalesce(tied, false) = $3 AND " WENT_AHEAD
    "  AND (tool_name = ANY (" TRUSTED_TOOLS ") OR $5 AND " WAS_APPROVED ")" LATEST("$7") "),"
    " untrusted AS (SELECT id FROM (SELECT * FROM requests WHERE agent = $1"
    "   AND marks <> '' AND " IS_UNTRUSTED " AND NOT $3" LATEST("$8") ") AS latest"
    "  WHERE " WENT_AHEAD
    "  UNION ALL (SELECT id FROM (SELECT * FROM requests WHERE " IN_SESSION " AND $3"
        LATEST(REQUESTS_SEARCHED) ") AS latest"
    "  WHERE " IS_UNTRUSTED " AND " WENT_AHEAD LATEST("$8") "))"
    " SELECT id, request_id, tool_name, to_ms(changed_at), status, digest, action, result, "
        WAS_APPROVED ", id IN (TABLE vouching), id IN (TABLE untrusted)"
    " FROM requests WHERE id = ANY (ARRAY(TABLE vouching UNION TABLE untrusted))"
    " ORDER BY created_at DESC, id DESC";
// clang-format on

/* Newest first. */
static bool find_rows(struct txn *txn, const struct session_history *h, struct rows *out,
                      struct error *err)
{
    const struct stateful_config *config = rules_stateful_config(h->rules);
    const bool wants_approved = config->sources & SOURCE_APPROVED;
    const bool may_vouch = h->owner.session.len && (wants_approved || config->trusted_tools.count);
    const bool wants_untrusted =
        h->has_untrusted && str_list_has(config->marks, STR(MARK_UNTRUSTED));
    struct str tools = {0};
    return (!may_vouch && !wants_untrusted) ||
           (sql_join(txn, names_list(config->trusted_tools), &tools, err) &&
            sql_keep_to_indexes(txn, err) &&
            SQL_OFTEN(txn, out, err, statement, h->owner.agent, h->owner.session,
                      SQL_BOOL(h->owner.is_tied), tools, SQL_BOOL(wants_approved),
                      SQL_INT(txn->now - HISTORY_VOUCHES_MS),
                      SQL_INT(may_vouch ? HISTORY_VOUCHING : 0),
                      SQL_INT(wants_untrusted ? HISTORY_UNTRUSTED : 0)));
}

/* Of the rows from `first` on, into `out`. */
static bool read_some(struct txn *txn, const struct rows *found, size_t first, size_t count,
                      struct earlier *out, struct error *err)
{
    const struct request_rows rows = {ARENA_NEW(&txn->arena, struct request_row, count, err),
                                      count};
    for (size_t i = 0; rows.items && i < count; i++) {
        struct request_row *row = &rows.items[i];
        *row = (struct request_row){.id = sql_text(found, first + i, 0),
                                    .digest = sql_text(found, first + i, 5),
                                    .action = sql_text(found, first + i, 6),
                                    .result = sql_text(found, first + i, 7),
                                    .body = STR("")};
        if (!status_from_name(sql_text(found, first + i, 4), &row->status))
            return fail(err, ERR_INTERNAL, "a request has an unknown status");
    }
    if (!rows.items || !request_content_load(txn, rows, NULL, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct request_row *row = &rows.items[i];
        out[i] = (struct earlier){
            .id = row->id,
            .request_id = sql_text(found, first + i, 1),
            .tool_name = sql_text(found, first + i, 2),
            .at = sql_int(found, first + i, 3),
            .succeeded = row->status == STATUS_SUCCEEDED || row->status == STATUS_ALLOWED,
            .was_approved = sql_bool(found, first + i, 8),
            .may_vouch = sql_bool(found, first + i, 9),
            .is_untrusted = sql_bool(found, first + i, 10),
        };
        if (!session_history_output(txn, row, &out[i].output, err) ||
            !copy_member(txn, row->action, "parameters", &out[i].parameters, err))
            return false;
    }
    return true;
}

static bool read_history(struct txn *txn, struct session_history *h, struct error *err)
{
    struct history_room vouching = {HISTORY_VOUCHING, 0},
                        untrusted = {h->has_untrusted ? HISTORY_UNTRUSTED : 0, 0};
    struct rows found = {0};
    struct earlier *items = NULL, some[ROWS_AT_ONCE];
    if (!arena_copy(&txn->arena, h->owner.agent, &h->owner.agent, err) ||
        !arena_copy(&txn->arena, h->owner.session, &h->owner.session, err) ||
        !find_rows(txn, h, &found, err) ||
        !(items = ARENA_NEW(&txn->arena, struct earlier, found.count, err)))
        return false;
    size_t count = 0;
    for (size_t i = 0;
         i < found.count && (history_has_room(&vouching) || history_has_room(&untrusted)); i++) {
        const size_t left = found.count - i;
        if (i % ROWS_AT_ONCE == 0 &&
            !read_some(txn, &found, i, left < ROWS_AT_ONCE ? left : ROWS_AT_ONCE, some, err))
            return false;
        struct earlier *earlier = &some[i % ROWS_AT_ONCE];
        earlier->may_vouch = earlier->may_vouch && history_take_room(&vouching, earlier);
        earlier->is_untrusted = earlier->is_untrusted && history_take_room(&untrusted, earlier);
        if (earlier->may_vouch || earlier->is_untrusted)
            items[found.count - ++count] = *earlier;
    }
    h->history = (struct history){&items[found.count - count], count};
    return true;
}

static void release(void *history)
{
    arena_release(&((struct session_history *)history)->arena);
}

bool session_history_get(struct txn *txn, const struct rules *rules,
                         const struct state_owner *owner, bool with_untrusted, struct history *out,
                         struct error *err)
{
    struct session_history *h = txn->session_history;
    if (!h && !((h = ARENA_NEW(&txn->arena, struct session_history, 1, err)) &&
                arena_own(&txn->arena, release, h, err)))
        return false;
    txn->session_history = h;
    if (h->rules != rules || !str_equal(h->owner.agent, owner->agent) ||
        !str_equal(h->owner.session, owner->session) || h->owner.is_tied != owner->is_tied ||
        (with_untrusted && !h->has_untrusted)) {
        /* A batch may read many, so each has an arena that ends with it. */
        const struct arena outer = txn->arena;
        release(h);
        *h = (struct session_history){.rules = rules, *owner, with_untrusted};
        txn->arena = arena_with_limit(READING_BYTES);
        h->rules = read_history(txn, h, err) ? rules : NULL;
        h->arena = txn->arena;
        txn->arena = outer;
    }
    *out = h->history;
    return h->rules != NULL;
}

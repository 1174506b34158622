#include "warden/store/request_content.h"
#include "common/json.h"
#include "warden/store/audit_block.h"
#include "warden/store/audit_place.h"

#include <stdlib.h>

#define PAYLOAD_ARENA_BYTES (512 * MIB)

/* So that few blocks are in memory at a time. */
enum { ROWS_AT_ONCE = 128 };

struct wanted {
    struct request_row *row;
    struct str *verdict; /* or NULL */
    bool result;         /* a later event's replaces an earlier one's */
};

struct loader {
    struct txn *txn;
    struct wanted items[ROWS_AT_ONCE]; /* by id, which may occur twice */
    size_t count;
};

struct request_row request_content_none(struct str id)
{
    return (struct request_row){
        .id = id, .body = STR(""), .action = STR(""), .digest = STR(""), .result = STR("")};
}

static bool is_whole(const struct request_row *row)
{
    return row->body.ptr && row->action.ptr && row->digest.ptr && row->result.ptr;
}

static int compare_ids(const void *a, const void *b)
{
    return str_compare(((const struct wanted *)a)->row->id, ((const struct wanted *)b)->row->id);
}

/* The first that wants this request's content, or NULL. */
static struct wanted *find(struct loader *loader, struct str id)
{
    struct request_row row;
    row.id = id;
    struct wanted *found = bsearch(&(struct wanted){.row = &row}, loader->items, loader->count,
                                   sizeof *found, compare_ids);
    while (found && found > loader->items && str_equal(found[-1].row->id, id))
        found--;
    return found;
}

/* Our JSON is written again as it was read. */
static bool copy_member(struct txn *txn, const struct json *member, struct str *out,
                        struct error *err)
{
    if (!member)
        return true;
    if (member->type == JSON_STRING)
        return arena_copy(&txn->arena, member->text, out, err);
    CLEANUP(buf_release) struct buf text = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_put_value(&text, NULL, member);
    return arena_copy_buf(&txn->arena, &text, out, err);
}

static bool take_members(struct txn *txn, const struct wanted *wanted, struct str text,
                         struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(PAYLOAD_ARENA_BYTES);
    struct request_row *row = wanted->row;
    const struct json *payload = NULL;
    if (!json_parse(&arena, text, JSON_MESSAGE_DEPTH, &payload, err))
        return fail_context(err, "an event of the request %.*s", STR_ARG(row->id));
    const bool takes_verdict =
        wanted->verdict && !wanted->verdict->len && json_get(payload, "rule_set");
    if ((!row->body.ptr && !copy_member(txn, json_get(payload, "body"), &row->body, err)) ||
        (!row->digest.ptr && !copy_member(txn, json_get(payload, "digest"), &row->digest, err)) ||
        (wanted->result && !copy_member(txn, json_get(payload, "result"), &row->result, err)) ||
        (takes_verdict && !arena_copy(&txn->arena, text, wanted->verdict, err)))
        return false;
    /* A later verdict may have been on another action, if the rules had changed. */
    return row->action.ptr || !str_equal(json_get_string(payload, "digest"), row->digest) ||
           copy_member(txn, json_get(payload, "action"), &row->action, err);
}

static bool take_event(struct loader *loader, const struct event *event, struct error *err)
{
    if (event->erased.len)
        return true;
    const bool is_result =
        str_is(event->kind, "request.finished") || str_is(event->kind, "request.pending");
    for (const struct wanted *wanted = find(loader, event->request);
         wanted && wanted < loader->items + loader->count &&
         str_equal(wanted->row->id, event->request);
         wanted++) {
        if (str_is(event->kind, "request.reported")) {
            if (!arena_copy(&loader->txn->arena, event->payload, &wanted->row->reported, err))
                return false;
        } else if (is_result ? wanted->result && !arena_copy(&loader->txn->arena, event->payload,
                                                             &wanted->row->result, err)
                             : !take_members(loader->txn, wanted, event->payload, err))
            return false;
    }
    return true;
}

static bool is_wanted(struct loader *loader, const struct event *event)
{
    return find(loader, event->request) && audit_kind_has_content(event->kind);
}

/* They belong to `arena` and not to the transaction, which may go on to read many more. */
static bool fetch_blocks(struct txn *txn, struct arena *arena, struct str ids, struct rows *out,
                         struct error *err)
{
    const struct arena outer = txn->arena;
    txn->arena = *arena;
    const bool ok = SQL_OFTEN(
        txn, out, err,
        SELECT_BLOCKS
        " WHERE first = ANY (ARRAY(SELECT " SQL_BLOCK_OF("number") " FROM unnest(" SQL_LIST(
            "$1") ") AS wanted, LATERAL (SELECT number"
                  "  FROM audit_places WHERE request = wanted AND has_content OFFSET 0) AS its))"
                  " ORDER BY first",
        ids);
    *arena = txn->arena;
    txn->arena = outer;
    return ok;
}

static bool take_stored(struct loader *loader, struct error *err)
{
    struct str ids[ROWS_AT_ONCE], joined = {0};
    for (size_t i = 0; i < loader->count; i++)
        ids[i] = loader->items[i].row->id;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(KIB);
    struct rows blocks = {0};
    if (!sql_join(loader->txn, (struct str_list){ids, loader->count}, &joined, err) ||
        !fetch_blocks(loader->txn, &arena, joined, &blocks, err))
        return false;

    CLEANUP(buf_release) struct buf room = buf_with_limit(BULK_BYTES);
    struct block_reader block;
    for (size_t row = 0; row < blocks.count; row++) {
        block_reader_split(&block, &blocks, row);
        for (size_t i = 0; i < block.count; i++) {
            struct stored_event stored;
            if (is_wanted(loader, &block.events[i].event) &&
                !(block_reader_get(&block, i, &room, &stored, err) &&
                  take_event(loader, &stored.event, err)))
                return false;
        }
    }
    return true;
}

static bool take_draft(struct loader *loader, const struct audit_place *place, struct error *err)
{
    CLEANUP(buf_release) struct buf whole = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    struct event event = place->event;
    if (!buf_finish(place->draft, &event.payload, err))
        return false;
    buf_add(&whole, event.payload);
    json_close(&whole, '}');
    return buf_finish(&whole, &event.payload, err) && take_event(loader, &event, err);
}

static bool take_unwritten(struct loader *loader, struct error *err)
{
    for (const struct audit_place *place = loader->txn->events.first; place; place = place->next) {
        if (place->draft
                ? find(loader, place->event.request) && !take_draft(loader, place, err)
                : is_wanted(loader, &place->event) && !take_event(loader, &place->event, err))
            return false;
    }
    return true;
}

/* Pruning or erasure leaves the row whole, so reading it again will do. */
static bool explain_loss(struct txn *txn, const struct request_row *row, struct error *err)
{
    bool has_changed = false;
    return SQL_ANY(txn, &has_changed, err,
                   "SELECT FROM requests WHERE id = $1 AND (body, action, digest, result)"
                   " IS NOT NULL",
                   row->id) &&
           fail(err, has_changed ? ERR_RETRY : ERR_INVALID,
                "the audit trail lacks the content of the request %.*s", STR_ARG(row->id));
}

static bool load_gathered(struct loader *loader, struct error *err)
{
    qsort(loader->items, loader->count, sizeof *loader->items, compare_ids);
    if (!take_stored(loader, err) || !take_unwritten(loader, err))
        return false;
    for (; loader->count; loader->count--)
        if (!is_whole(loader->items[loader->count - 1].row))
            return explain_loss(loader->txn, loader->items[loader->count - 1].row, err);
    return true;
}

bool request_content_load(struct txn *txn, struct request_rows rows, struct str *verdicts,
                          struct error *err)
{
    struct loader loader = {.txn = txn};
    for (size_t i = 0; i < rows.count; i++) {
        struct request_row *row = &rows.items[i];
        if (verdicts || !is_whole(row))
            loader.items[loader.count++] =
                (struct wanted){row, verdicts ? &verdicts[i] : NULL, !row->result.ptr};
        if (loader.count == ROWS_AT_ONCE && !load_gathered(&loader, err))
            return false;
    }
    return loader.count == 0 || load_gathered(&loader, err);
}

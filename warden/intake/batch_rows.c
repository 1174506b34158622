#include "warden/intake/batch_rows.h"

static bool has_name(const struct request_row *row, struct request_name name)
{
    return str_equal(row->request_id, name.request_id) && str_equal(row->agent, name.agent);
}

/* Where the row with this name is, or would go. An agent can choose ids that collide, but a batch
 * is too small for that to matter. */
static struct request_row **slot_of(const struct batch_rows *rows, struct request_name name)
{
    size_t at = 0;
    for (size_t i = 0; i < name.request_id.len; i++)
        at = (at ^ (unsigned char)name.request_id.ptr[i]) * 16777619;
    at %= rows->slot_count;
    while (rows->slots[at] && !has_name(rows->slots[at], name))
        at = (at + 1) % rows->slot_count;
    return &rows->slots[at];
}

static struct request_row *enter(struct batch_rows *rows, struct request_row *row)
{
    return *slot_of(rows, (struct request_name){row->agent, row->request_id}) = row;
}

bool batch_rows_fetch(struct batch_rows *rows, const struct request_name *names, size_t count,
                      struct error *err)
{
    struct request_rows stored = {0};
    if (!requests_get_answers(rows->txn, names, count, &stored, err))
        return false;
    for (size_t i = 0; i < stored.count; i++)
        enter(rows, &stored.items[i]);
    return true;
}

bool batch_rows_begin(struct txn *txn, size_t count, struct batch_rows *out, struct error *err)
{
    *out = (struct batch_rows){.txn = txn, .slot_count = 6 * count + 1}; /* at most half get used */
    out->room = count;
    out->slots = ARENA_NEW(&txn->arena, struct request_row *, out->slot_count, err);
    out->added.items = ARENA_NEW(&txn->arena, struct request_row, count, err);
    return out->slots && out->added.items;
}

struct request_row *batch_rows_get(const struct batch_rows *rows, struct request_name name)
{
    return *slot_of(rows, name);
}

bool batch_rows_seek(struct batch_rows *rows, struct request_name name, struct request_row **out,
                     struct error *err)
{
    if (!batch_rows_get(rows, name) && !batch_rows_fetch(rows, &name, 1, err))
        return false;
    *out = batch_rows_get(rows, name);
    return true;
}

struct request_row *batch_rows_add(struct batch_rows *rows, const struct request_row *row)
{
    struct request_row *added = &rows->added.items[rows->added.count++];
    *added = *row;
    return enter(rows, added);
}

struct request_row *batch_rows_postpone(struct batch_rows *rows, const struct request_row *row,
                                        struct error *err)
{
    struct request_rows *postponed = &rows->postponed;
    if (!postponed->items &&
        !(postponed->items = ARENA_NEW(&rows->txn->arena, struct request_row, rows->room, err)))
        return NULL;
    postponed->items[postponed->count] = *row;
    return enter(rows, &postponed->items[postponed->count++]);
}

#include "warden/intake/roster.h"

static bool has_name(const struct request_row *row, struct request_name name)
{
    return str_equal(row->request_id, name.request_id) && str_equal(row->agent, name.agent);
}

/* Where the row with this name is, or would go. An agent can choose ids that collide, but a batch
 * is too small for that to matter. */
static struct request_row **slot_of(const struct roster *roster, struct request_name name)
{
    size_t at = 0;
    for (size_t i = 0; i < name.request_id.len; i++)
        at = (at ^ (unsigned char)name.request_id.ptr[i]) * 16777619;
    at %= roster->slot_count;
    while (roster->slots[at] && !has_name(roster->slots[at], name))
        at = (at + 1) % roster->slot_count;
    return &roster->slots[at];
}

static struct request_row *enter(struct roster *roster, struct request_row *row)
{
    return *slot_of(roster, (struct request_name){row->agent, row->request_id}) = row;
}

bool roster_fetch(struct roster *roster, const struct request_name *names, size_t count,
                  struct error *err)
{
    struct request_rows stored = {0};
    if (!requests_get_answers(roster->txn, names, count, &stored, err))
        return false;
    for (size_t i = 0; i < stored.count; i++)
        enter(roster, &stored.items[i]);
    return true;
}

bool roster_begin(struct txn *txn, size_t count, struct roster *out, struct error *err)
{
    *out = (struct roster){.txn = txn, .slot_count = 6 * count + 1}; /* at most half get used */
    out->slots = ARENA_NEW(&txn->arena, struct request_row *, out->slot_count, err);
    out->added.items = ARENA_NEW(&txn->arena, struct request_row, count, err);
    return out->slots && out->added.items;
}

struct request_row *roster_get(const struct roster *roster, struct request_name name)
{
    return *slot_of(roster, name);
}

bool roster_seek(struct roster *roster, struct request_name name, struct request_row **out,
                 struct error *err)
{
    if (!roster_get(roster, name) && !roster_fetch(roster, &name, 1, err))
        return false;
    *out = roster_get(roster, name);
    return true;
}

struct request_row *roster_add(struct roster *roster, const struct request_row *row)
{
    struct request_row *added = &roster->added.items[roster->added.count++];
    *added = *row;
    return enter(roster, added);
}

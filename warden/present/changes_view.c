#include "warden/present/changes_view.h"
#include "warden/model/change_set.h"

/* Puts a copy of the value first in an object of our own. */
static bool prepend(struct arena *arena, struct json *object, const char *key,
                    const struct json *value, struct error *err)
{
    struct json *member = ARENA_NEW(arena, struct json, 1, err);
    if (!member)
        return false;
    *member = *value;
    member->key = str_from(key);
    member->next = TAKE_LEAVING(object->first, member);
    object->count++;
    return true;
}

bool changes_view_make(struct arena *arena, const struct json *changes, bool changed,
                       struct str omitted, const struct json **out, struct error *err)
{
    struct json *view = ARENA_NEW(arena, struct json, 1, err);
    const struct json *paths = NULL;
    if (!view || (omitted.len && !json_parse(arena, omitted, JSON_MESSAGE_DEPTH, &paths, err)))
        return false;
    *view = *changes;
    *out = view;
    return (!paths || prepend(arena, view, "omitted", paths, err)) &&
           (!changed ||
            prepend(arena, view, "changed", &(struct json){JSON_BOOL, .truth = true}, err));
}

bool changes_load(struct txn *txn, const struct request_row *row, const struct json **out,
                  struct error *err)
{
    *out = NULL;
    struct request_row *side = NULL;
    const struct json *result = NULL;
    if (!row->changes.len)
        return true;
    if (!requests_get(txn, row->changes, ROW_READ, &side, err) ||
        (side && !json_parse(&txn->arena, side->result, JSON_MESSAGE_DEPTH, &result, err)))
        return false;
    if (!change_set_of(result))
        return fail(err, ERR_INTERNAL, "the change set of a request is missing");
    return changes_view_make(&txn->arena, change_set_of(result), row->preview_changed, row->omitted,
                             out, err);
}

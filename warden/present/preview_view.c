#include "warden/present/preview_view.h"
#include "warden/present/describe.h"

/* An object of those members that have a key. It points into what they point into. */
static bool make_object(struct arena *arena, const struct json *members, size_t count,
                        const struct json **out, struct error *err)
{
    struct json *object = ARENA_NEW(arena, struct json, 1 + count, err);
    if (!object)
        return false;
    object->type = JSON_OBJECT;
    for (size_t i = count; i-- > 0;) {
        if (!members[i].key.ptr)
            continue;
        struct json *member = &object[++object->count];
        *member = members[i];
        member->next = TAKE_LEAVING(object->first, member);
    }
    *out = object;
    return true;
}

static struct json changed_member(bool changed)
{
    return (struct json){JSON_BOOL, true, .key = str_from(changed ? "changed" : NULL)};
}

static struct json string_member(const char *key, struct str text)
{
    return (struct json){JSON_STRING, .key = str_from(key), .text = text.ptr ? text : STR("")};
}

bool preview_describe_missing(struct arena *arena, struct str why, bool changed,
                              const struct json **out, struct error *err)
{
    return arena_copy(arena, why, &why, err) &&
           make_object(arena,
                       (struct json[]){string_member("missing", why), changed_member(changed)}, 2,
                       out, err);
}

bool preview_describe(struct arena *arena, struct str action, const struct json *report,
                      struct str digest, bool changed, const struct json **out, struct error *err)
{
    const struct json *output = json_get(report, "output");
    if (!output)
        return preview_describe_missing(arena, json_get_string(report, "reason"), changed, out,
                                        err);
    const struct json *parsed = NULL;
    if (!json_parse(arena, action, JSON_MESSAGE_DEPTH, &parsed, err))
        return false;
    struct str summary = json_get_string(json_get(parsed, "run"), "path");
    if (!summary.len && !describe_briefly(arena, parsed, &summary, err))
        return false;

    const struct json members[] = {
        {JSON_OBJECT, .key = STR("action"), .count = parsed->count, .first = parsed->first},
        string_member("summary", summary),
        string_member("reason", json_get_string(report, "reason")),
        *output,
        string_member(digest.len ? "digest" : NULL, digest),
        changed_member(changed),
    };
    return make_object(arena, members, ARRAY_LEN(members), out, err);
}

bool preview_load(struct txn *txn, const struct request_row *row, const struct json **out,
                  struct error *err)
{
    *out = NULL;
    struct request_row *side = NULL;
    const struct json *result = NULL;
    if (!row->preview.len || row->status == STATUS_CHECKING)
        return true;
    if (!requests_get(txn, row->preview, ROW_READ, &side, err))
        return false;
    if (!side)
        return preview_describe_missing(&txn->arena, row->preview, row->preview_changed, out, err);
    return !status_is_final(side->status) ||
           (json_parse(&txn->arena, side->result, JSON_MESSAGE_DEPTH, &result, err) &&
            preview_describe(&txn->arena, side->action, result, row->preview_digest,
                             row->preview_changed, out, err));
}

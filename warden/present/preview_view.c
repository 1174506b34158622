#include "warden/present/preview_view.h"
#include "warden/policy/policy.h"
#include "warden/present/describe.h"

#define DESCRIPTION_BYTES (ACTION_MAX_BYTES + 2 * RESULT_MAX_BYTES)

static bool parse_built(struct arena *arena, const struct buf *built, const struct json **out,
                        struct error *err)
{
    struct str text = {0};
    return buf_finish(built, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err);
}

bool preview_describe_missing(struct arena *arena, struct str why, bool changed,
                              const struct json **out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(DESCRIPTION_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "missing", why);
    if (changed)
        json_put_bool(&json, "changed", true);
    json_close(&json, '}');
    return parse_built(arena, &json, out, err);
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

    CLEANUP(buf_release) struct buf json = buf_with_limit(DESCRIPTION_BYTES);
    json_open(&json, NULL, '{');
    json_put_raw(&json, "action", action);
    json_put_string(&json, "summary", summary);
    json_put_string(&json, "reason", json_get_string(report, "reason"));
    json_put_value(&json, "output", output);
    json_put_optional(&json, "digest", digest);
    if (changed)
        json_put_bool(&json, "changed", true);
    json_close(&json, '}');
    return parse_built(arena, &json, out, err);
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

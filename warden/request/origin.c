#include "warden/request/origin.h"
#include "common/clock.h"

bool origin_find(struct txn *txn, struct request_row *row, const struct decision *decision,
                 struct error *err)
{
    struct str *texts = ARENA_NEW(&txn->arena, struct str, decision->origin_value_count, err);
    if (!texts)
        return false;
    for (size_t i = 0; i < decision->origin_value_count; i++)
        texts[i] = decision->origin_values[i].text;
    struct value_origin *value_origins = NULL;
    size_t count = 0;
    if (decision->origin_value_count &&
        !value_origins_find(txn, row->agent, (struct str_list){texts, decision->origin_value_count},
                            &value_origins, &count, err))
        return false;
    return count == 0 ||
           origin_write(&txn->arena, decision, value_origins, count, &row->origin, err);
}

bool origin_write(struct arena *arena, const struct decision *decision,
                  const struct value_origin *value_origins, size_t count, struct str *out,
                  struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    json_open(&json, NULL, '[');
    for (const struct value_origin *seen = value_origins; seen < value_origins + count; seen++) {
        json_open(&json, NULL, '{');
        json_put_string(&json, "parameter", decision->origin_values[seen->text].parameter);
        json_put_string(&json, "value", decision->origin_values[seen->text].text);
        json_put_string(&json, "id", seen->id);
        json_put_string(&json, "request_id", seen->request_id);
        json_put_string(&json, "tool_name", seen->tool_name);
        json_put_text(&json, "seen_at", clock_format(seen->at).text);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    return arena_copy_buf(arena, &json, out, err);
}

void origin_describe(struct buf *out, const struct json *item)
{
    buf_printf(
        out,
        "\"%.*s\" has text that first appeared in the untrusted output of %.*s (request %.*s): ",
        STR_ARG(json_get_string(item, "parameter")), STR_ARG(json_get_string(item, "tool_name")),
        STR_ARG(json_get_string(item, "id")));
    buf_add(out, json_get_string(item, "value"));
}

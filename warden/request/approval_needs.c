#include "warden/request/approval_needs.h"

#include <sys/param.h>

void approval_needs_put(struct buf *out, const char *key, const struct decision *decision)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < decision->need_count; i++) {
        const struct approval_need *need = &decision->needs[i];
        json_open(out, NULL, '{');
        json_put_string(out, "rule", need->rule);
        json_put_optional(out, "reason", need->reason);
        json_put_optional(out, "group", need->group);
        json_put_int(out, "count", need->count);
        json_put_int(out, "wait_ms", need->wait_ms);
        json_put_bool(out, "web_only", need->web_only);
        if (need->signed_in_within_ms)
            json_put_int(out, "signed_in_within_ms", need->signed_in_within_ms);
        json_put_int(out, "grant_ms", need->grant.span_ms);
        json_put_int(out, "grant_uses", need->grant.uses);
        if (need->barred.count)
            json_put_strings(out, "barred", need->barred);
        json_close(out, '}');
    }
    json_close(out, ']');
}

bool approval_needs_write(struct arena *arena, const struct decision *decision, struct str *out,
                          struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    approval_needs_put(&text, NULL, decision);
    return arena_copy_buf(arena, &text, out, err);
}

bool approval_needs_read(struct arena *arena, const struct json *item, struct approval_need *out,
                         struct error *err)
{
    *out = (struct approval_need){.rule = json_get_string(item, "rule"),
                                  .reason = json_get_string(item, "reason"),
                                  .group = json_get_string(item, "group"),
                                  .web_only = json_get_bool(item, "web_only")};
    if (!json_get_int(item, "count", &out->count) || out->count < 1 ||
        !json_get_int(item, "wait_ms", &out->wait_ms) ||
        (json_get(item, "signed_in_within_ms") &&
         !json_get_int(item, "signed_in_within_ms", &out->signed_in_within_ms)) ||
        !json_get_int(item, "grant_ms", &out->grant.span_ms) ||
        !json_get_int(item, "grant_uses", &out->grant.uses))
        return fail(err, ERR_INTERNAL, "the stored terms of an approval are damaged");
    struct str *barred = NULL;
    JSON_EACH (name, json_get(item, "barred")) {
        if (!ARENA_PUSH(arena, barred, out->barred.count, err))
            return false;
        barred[out->barred.count - 1] = name->text;
    }
    out->barred.items = barred;
    return true;
}

int64_t approval_needs_wait_ms(const struct decision *decision)
{
    REQUIRE(decision->need_count > 0);
    int64_t shortest = INT64_MAX;
    for (size_t i = 0; i < decision->need_count; i++)
        shortest = MIN(shortest, decision->needs[i].wait_ms);
    return shortest;
}

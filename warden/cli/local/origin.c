#include "warden/cli/local/origin.h"

#include "common/clock.h"
#include "warden/request/origin.h"

#include <string.h>
#include <sys/param.h>

bool local_origin_note(struct local_origin *origin, struct str tool_name,
                       const struct action *action, const struct result *result, struct str json,
                       struct error *err)
{
    if (!str_list_has(result->marks, STR(MARK_UNTRUSTED)))
        return true;
    struct seen_result *seen = &origin->ring[origin->count++ % VALUE_ORIGINS_RESULTS];
    arena_release(&seen->arena);
    *seen = (struct seen_result){.arena = arena_with_limit(4 * RESULT_MAX_BYTES),
                                 .action = STR(""),
                                 .result = STR(""),
                                 .origin.at = clock_now()};
    if (!arena_copy(&seen->arena, tool_name, &seen->origin.tool_name, err) ||
        !arena_copy(&seen->arena, result->request_id, &seen->origin.id, err))
        return false;
    seen->origin.request_id = seen->origin.id;
    return arena_copy(&seen->arena, action->json, &seen->action, err) &&
           arena_copy(&seen->arena, json, &seen->result, err);
}

/* *out is NULL if no result has the text, or if the agent had sent it itself by then. */
static bool find_first(const struct local_origin *origin, struct str text, struct arena *arena,
                       const struct value_origin **out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    struct str quoted, wanted;
    json_put_string(&json, NULL, text);
    if (!buf_finish(&json, &quoted, err) ||
        !arena_copy(arena, str_slice(quoted, 1, quoted.len - 1), &wanted, err))
        return false;
    *out = NULL;
    const size_t kept = MIN(origin->count, (size_t)VALUE_ORIGINS_RESULTS);
    for (size_t i = origin->count - kept; i < origin->count && !*out; i++) {
        const struct seen_result *seen = &origin->ring[i % VALUE_ORIGINS_RESULTS];
        if (strcasestr(seen->action.ptr, wanted.ptr))
            break;
        if (strcasestr(seen->result.ptr, wanted.ptr))
            *out = &seen->origin;
    }
    return true;
}

bool local_origin_find(const struct local_origin *origin, const struct decision *decision,
                       struct arena *arena, const struct json **out, struct error *err)
{
    *out = NULL;
    struct value_origin *found =
        ARENA_NEW(arena, struct value_origin, decision->origin_value_count, err);
    size_t count = 0;
    for (size_t i = 0; found && i < decision->origin_value_count; i++) {
        const struct value_origin *first = NULL;
        if (!find_first(origin, decision->origin_values[i].text, arena, &first, err))
            return false;
        if (!first)
            continue;
        found[count] = *first;
        found[count++].text = i;
    }
    struct str text;
    return found && (count == 0 || (origin_write(arena, decision, found, count, &text, err) &&
                                    json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err)));
}

void local_origin_release(struct local_origin *origin)
{
    for (size_t i = 0; i < VALUE_ORIGINS_RESULTS; i++)
        arena_release(&origin->ring[i].arena);
}

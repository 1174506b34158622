#include "warden/local/origin.h"

#include "common/clock.h"
#include "warden/memory/origin.h"

#include <string.h>
#include <sys/param.h>

bool local_origin_note(struct local_origin *origin, struct str tool_name,
                       const struct action *action, const struct result *result, struct str json,
                       struct error *err)
{
    if (!str_list_has(result->marks, STR(MARK_UNTRUSTED)))
        return true;
    struct seen_result *seen = &origin->ring[origin->count++ % SIGHTINGS_RESULTS];
    arena_release(&seen->arena);
    *seen = (struct seen_result){.arena = arena_with_limit(4 * RESULT_MAX_BYTES),
                                 .action = STR(""),
                                 .result = STR(""),
                                 .sighting.at = clock_now()};
    if (!arena_copy(&seen->arena, tool_name, &seen->sighting.tool_name, err) ||
        !arena_copy(&seen->arena, result->request_id, &seen->sighting.id, err))
        return false;
    seen->sighting.request_id = seen->sighting.id;
    return arena_copy(&seen->arena, action->json, &seen->action, err) &&
           arena_copy(&seen->arena, json, &seen->result, err);
}

/* *out is NULL if no result has the text, or if the agent had sent it itself by then. */
static bool find_first(const struct local_origin *origin, struct str text, struct arena *arena,
                       const struct sighting **out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    struct str quoted, wanted;
    json_put_string(&json, NULL, text);
    if (!buf_finish(&json, &quoted, err) ||
        !arena_copy(arena, str_slice(quoted, 1, quoted.len - 1), &wanted, err))
        return false;
    *out = NULL;
    const size_t kept = MIN(origin->count, (size_t)SIGHTINGS_RESULTS);
    for (size_t i = origin->count - kept; i < origin->count && !*out; i++) {
        const struct seen_result *seen = &origin->ring[i % SIGHTINGS_RESULTS];
        if (strcasestr(seen->action.ptr, wanted.ptr))
            break;
        if (strcasestr(seen->result.ptr, wanted.ptr))
            *out = &seen->sighting;
    }
    return true;
}

bool local_origin_find(const struct local_origin *origin, const struct decision *decision,
                       struct arena *arena, const struct json **out, struct error *err)
{
    *out = NULL;
    struct sighting *sightings = ARENA_NEW(arena, struct sighting, decision->clue_count, err);
    size_t count = 0;
    for (size_t i = 0; sightings && i < decision->clue_count; i++) {
        const struct sighting *first = NULL;
        if (!find_first(origin, decision->clues[i].text, arena, &first, err))
            return false;
        if (!first)
            continue;
        sightings[count] = *first;
        sightings[count++].text = i;
    }
    struct str text;
    return sightings &&
           (count == 0 || (origin_write(arena, decision, sightings, count, &text, err) &&
                           json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err)));
}

void local_origin_release(struct local_origin *origin)
{
    for (size_t i = 0; i < SIGHTINGS_RESULTS; i++)
        arena_release(&origin->ring[i].arena);
}

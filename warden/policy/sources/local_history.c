#include "warden/policy/sources/local_history.h"

#include "warden/policy/stateful/config.h"

#include <stdlib.h>

enum { KEPT_MAX = 10000 };
#define KEPT_BYTES (128 * MIB)

struct kept_request {
    TAILQ_ENTRY(kept_request) link;
    struct arena arena;
    struct state_owner owner;
    struct earlier earlier;
};

static size_t size_of(const struct earlier *earlier)
{
    return earlier->parameters.len + earlier->output.len;
}

static void free_kept(struct kept_request *kept)
{
    arena_release(&kept->arena);
    free(kept);
}
DEFINE_CLEANUP(struct kept_request *, free_kept)

static void drop_oldest(struct local_history *history)
{
    struct kept_request *oldest = TAILQ_LAST(&history->kept, kept_requests);
    TAILQ_REMOVE(&history->kept, oldest, link);
    history->count--;
    history->bytes -= size_of(&oldest->earlier);
    free_kept(oldest);
}

bool local_history_add(struct local_history *history, const struct rules *rules,
                       const struct state_owner *owner, const struct earlier *earlier,
                       struct error *err)
{
    const struct stateful_config *config = rules_stateful_config(rules);
    const bool may_vouch = (earlier->was_approved && (config->sources & SOURCE_APPROVED)) ||
                           str_list_has(names_list(config->trusted_tools), earlier->tool_name);
    if (!may_vouch && !(earlier->is_untrusted && earlier->output.len))
        return true;
    CLEANUP(free_keptp) struct kept_request *kept = malloc(sizeof *kept);
    if (!kept)
        return fail(err, ERR_RETRY, "no memory for an earlier result");
    *kept = (struct kept_request){
        .arena = arena_with_limit(KEPT_BYTES), .owner = *owner, .earlier = *earlier};
    kept->earlier.may_vouch = may_vouch;
    struct str *const texts[] = {&kept->owner.agent,       &kept->owner.session,
                                 &kept->earlier.id,        &kept->earlier.request_id,
                                 &kept->earlier.tool_name, &kept->earlier.parameters,
                                 &kept->earlier.output};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (!arena_copy(&kept->arena, *texts[i], texts[i], err))
            return false;
    while (history->count >= KEPT_MAX || history->bytes > KEPT_BYTES)
        drop_oldest(history);
    if (history->count++ == 0)
        TAILQ_INIT(&history->kept);
    history->bytes += size_of(earlier);
    struct kept_request *added = TAKE(kept);
    TAILQ_INSERT_HEAD(&history->kept, added, link);
    return true;
}

bool local_history_find(const struct local_history *history, const struct state_owner *owner,
                        int64_t now_ms, struct arena *arena, struct history *out, struct error *err)
{
    enum { ROOM = HISTORY_VOUCHING + HISTORY_UNTRUSTED };
    struct history_room vouching = {HISTORY_VOUCHING, 0}, untrusted = {HISTORY_UNTRUSTED, 0};
    *out = (struct history){0};
    struct earlier *items = history->count ? ARENA_NEW(arena, struct earlier, ROOM, err) : NULL;
    if (!items)
        return history->count == 0;
    const struct kept_request *kept;
    TAILQ_FOREACH(kept, &history->kept, link)
    {
        if (!str_equal(kept->owner.agent, owner->agent))
            continue;
        struct earlier earlier = kept->earlier;
        const bool is_same = str_equal(kept->owner.session, owner->session);
        earlier.may_vouch = earlier.may_vouch && is_same && kept->owner.is_tied == owner->is_tied &&
                            now_ms - earlier.at < HISTORY_VOUCHES_MS &&
                            history_take_room(&vouching, &earlier);
        earlier.is_untrusted = earlier.is_untrusted && (is_same || !owner->is_tied) &&
                               history_take_room(&untrusted, &earlier);
        if (earlier.may_vouch || earlier.is_untrusted)
            items[ROOM - ++out->count] = earlier;
    }
    out->items = &items[ROOM - out->count];
    return true;
}

void local_history_release(struct local_history *history)
{
    while (history->count > 0)
        drop_oldest(history);
}

struct earlier history_entry(const struct request *request, const struct decision *decision,
                             int64_t now_ms)
{
    return (struct earlier){
        .tool_name = request->tool_name,
        .at = now_ms,
        .parameters = decision->action.parameters,
        .was_approved = decision->verdict == VERDICT_ASK,
        .is_untrusted = str_list_has(decision->effects.marks, STR(MARK_UNTRUSTED)),
    };
}

bool history_output_of(struct arena *arena, const struct json *value, struct str *out,
                       struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(HISTORY_BYTES);
    json_open(&text, NULL, '{');
    json_put_value(&text, "structured", value);
    json_close(&text, '}');
    return arena_copy_buf(arena, &text, out, err);
}

#include "warden/policy/stateful/state_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define STATE_ARENA_BYTES (2048 * MIB)

typedef int compare_fn(const void *a, const void *b);

/* For the entries that start with their key. */
static int by_key(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

static int by_owner(const void *a, const void *b)
{
    const struct owner_entry *one = a, *other = b;
    return str_compare(one->agent, other->agent) ?: str_compare(one->session, other->session);
}

static int by_id(const void *a, const void *b)
{
    const struct request_entry *one = a, *other = b;
    return str_compare(one->id, other->id);
}

static int by_action(const void *a, const void *b)
{
    const struct request_entry *one = a, *other = b;
    return by_key(&one->action, &other->action);
}

static bool fail_memory(struct error *err)
{
    return fail(err, ERR_RETRY, "no memory for what the rules remember");
}

static void *find(const void *like, void *const *tree, compare_fn *compare)
{
    void *const *found = tfind(like, tree, compare);
    return found ? *found : NULL;
}

static void *enter(void *entry, void **tree, compare_fn *compare, struct error *err)
{
    return tsearch(entry, tree, compare) || fail_memory(err) ? entry : NULL;
}

bool local_state_new(struct local_state **out, struct error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return fail_memory(err);
    (*out)->arena = arena_with_limit(STATE_ARENA_BYTES);
    (*out)->next_due_at = INT64_MAX;
    return true;
}

void inbox_entry_free(struct inbox_entry *entry)
{
    arena_release(&entry->arena);
    free(entry);
}

static void free_request(void *entry)
{
    struct request_entry *request = entry;
    free(request->reservations);
    free(request);
}

static void keep(void *entry)
{
    (void)entry;
}

void local_state_free(struct local_state *state)
{
    if (!state)
        return;
    for (struct total_entry *total = state->totals; total; total = total->next)
        state_table_drop_shares(total, INT64_MAX);
    for (struct owner_entry *owner = state->owners; owner; owner = owner->next) {
        for (struct inbox_entry *entry; (entry = STAILQ_FIRST(&owner->inbox));) {
            STAILQ_REMOVE_HEAD(&owner->inbox, link);
            inbox_entry_free(entry);
        }
    }
    tdestroy(state->total_tree, keep);
    tdestroy(state->run_tree, keep);
    tdestroy(state->owner_tree, keep);
    tdestroy(state->waiter_tree, keep);
    tdestroy(state->request_tree, free_request);
    local_history_release(&state->history);
    arena_release(&state->arena);
    free(state);
}

struct total_entry *state_table_total(struct local_state *state, struct str agent,
                                      const struct digest *key, struct error *err)
{
    struct total_entry *total = find(key, &state->total_tree, by_key);
    if (total || !(total = ARENA_NEW(&state->arena, struct total_entry, 1, err)))
        return total;
    *total = (struct total_entry){.key = *key, .next = state->totals};
    STAILQ_INIT(&total->shares);
    if (!arena_copy(&state->arena, agent, &total->agent, err))
        return NULL;
    return enter(state->totals = total, &state->total_tree, by_key, err);
}

struct run_entry *state_table_run(struct local_state *state, const struct digest *key,
                                  struct error *err)
{
    struct run_entry *run = find(key, &state->run_tree, by_key);
    if (run || !(run = ARENA_NEW(&state->arena, struct run_entry, 1, err)))
        return run;
    *run = (struct run_entry){.run.key = *key, .next = state->runs};
    return enter(state->runs = run, &state->run_tree, by_key, err);
}

struct owner_entry *state_table_find_owner(const struct local_state *state, struct str agent,
                                           struct str session)
{
    return find(&(struct owner_entry){.agent = agent, .session = session}, &state->owner_tree,
                by_owner);
}

struct owner_entry *state_table_owner(struct local_state *state, struct str agent,
                                      struct str session, struct error *err)
{
    struct owner_entry *owner = state_table_find_owner(state, agent, session);
    if (owner || !(owner = ARENA_NEW(&state->arena, struct owner_entry, 1, err)))
        return owner;
    owner->next = state->owners;
    STAILQ_INIT(&owner->inbox);
    if (!arena_copy(&state->arena, agent, &owner->agent, err) ||
        !arena_copy(&state->arena, session, &owner->session, err))
        return NULL;
    return enter(state->owners = owner, &state->owner_tree, by_owner, err);
}

struct mark_entry *state_table_mark(struct local_state *state, struct owner_entry *owner,
                                    struct str name, struct error *err)
{
    for (size_t i = 0; i < owner->mark_count; i++)
        if (str_equal(owner->marks[i].mark.name, name))
            return &owner->marks[i];
    if (!arena_copy(&state->arena, name, &name, err))
        return NULL;
    struct mark_entry *entry = ARENA_PUSH(&state->arena, owner->marks, owner->mark_count, err);
    if (entry)
        entry->mark = (struct state_mark){name, INT64_MIN};
    return entry;
}

struct request_entry *state_table_find_request(const struct local_state *state, struct str id)
{
    return find(&(struct request_entry){.id = id}, &state->request_tree, by_id);
}

struct request_entry *state_table_request(struct local_state *state, struct str agent,
                                          struct str id, struct error *err)
{
    struct request_entry *known = state_table_find_request(state, id);
    if (known)
        return known;
    CLEANUP(freep) struct request_entry *request = calloc(1, sizeof *request + id.len);
    if (!request) {
        fail_memory(err);
        return NULL;
    }
    request->id = (struct str){memcpy(request->id_text, id.ptr, id.len), id.len};
    request->agent = state_table_owner(state, agent, STR(""), err);
    if (!request->agent || !enter(request, &state->request_tree, by_id, err))
        return NULL;
    LIST_INSERT_HEAD(&state->requests, request, link);
    return TAKE(request);
}

bool state_table_add_reservation(struct request_entry *request,
                                 const struct reservation *reservation, struct error *err)
{
    struct reservation *grown =
        reallocarray(request->reservations, request->reservation_count + 1, sizeof *grown);
    if (!grown)
        return fail_memory(err);
    request->reservations = grown;
    grown[request->reservation_count++] = *reservation;
    return true;
}

struct request_entry *state_table_find_waiter(const struct local_state *state,
                                              const struct digest *action)
{
    return find(&(struct request_entry){.action = *action}, &state->waiter_tree, by_action);
}

void state_table_remove_waiter(struct local_state *state, struct request_entry *request)
{
    if (request && request->waits) {
        tdelete(request, &state->waiter_tree, by_action);
        request->waits = false;
    }
}

bool state_table_add_waiter(struct local_state *state, struct request_entry *request,
                            const struct digest *action, struct error *err)
{
    state_table_remove_waiter(state, request);
    state_table_remove_waiter(state, state_table_find_waiter(state, action));
    request->action = *action;
    request->waits = enter(request, &state->waiter_tree, by_action, err) != NULL;
    return request->waits;
}

void state_table_tidy_request(struct local_state *state, struct request_entry *request)
{
    if (request->reservation_count || request->waits || request->is_stored)
        return;
    tdelete(request, &state->request_tree, by_id);
    LIST_REMOVE(request, link);
    free_request(request);
}

void state_table_drop_shares(struct total_entry *total, int64_t now_ms)
{
    for (struct share *share;
         (share = STAILQ_FIRST(&total->shares)) && share->expires_at <= now_ms;) {
        total->amount -= share->amount;
        STAILQ_REMOVE_HEAD(&total->shares, link);
        if (share == total->last_share)
            total->last_share = NULL;
        free(share);
    }
}

struct digest state_table_key(struct str hex)
{
    struct digest key = {0};
    if (hex.len)
        memcpy(key.hex, hex.ptr, MIN(hex.len, sizeof key.hex - 1));
    return key;
}

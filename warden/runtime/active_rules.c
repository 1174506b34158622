#include "warden/runtime/service.h"

#include "warden/policy/rules.h"
#include "warden/policy/set/pair.h"
#include "warden/runtime/alert.h"
#include "warden/store/rule_sets.h"
#include "warden/store/teams.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct rules_ref {
    struct rules *rules;
    struct rules_ref *whole; /* held by a pair, which borrows its rules */
    atomic_size_t holders;
};

struct active_rules {
    pthread_mutex_t lock;
    struct rules_ref *current;
};

static void release_ref(void *pointer)
{
    struct rules_ref *ref = pointer;
    while (ref && --ref->holders == 0) {
        struct rules_ref *whole = ref->whole;
        rules_free(ref->rules);
        free(ref);
        ref = whole;
    }
}

bool active_rules_new(struct active_rules **out, struct error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&(*out)->lock, NULL);
    return true;
}

void active_rules_free(struct active_rules *active)
{
    if (active)
        release_ref(active->current);
    free(active);
}

/* With a warning they may be incomplete, and so may take no agent from its team. */
static bool store_rules(struct store *store, const struct rules *rules, struct str warning,
                        struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct alert alert = {.kind = "reload", .reason = warning};
    return (txn_begin(store, &txn, err) &&
            rule_sets_put(&txn, rules_digest(rules), rules_sources(rules), err) &&
            (warning.len ? alert_raise(&txn, &alert, err) : teams_save(&txn, rules, err)) &&
            txn_commit(&txn, err)) ||
           fail_context(err, "the rule set cannot be stored");
}

static bool put_in_force(struct active_rules *active, struct rules **rules, struct rules_ref *whole,
                         struct error *err)
{
    struct rules_ref *ref = malloc(sizeof *ref);
    if (!ref)
        return fail(err, ERR_RETRY, "out of memory");
    *ref = (struct rules_ref){TAKE(*rules), whole, 1};
    if (whole)
        whole->holders++;
    pthread_mutex_lock(&active->lock);
    struct rules_ref *old = active->current;
    active->current = ref;
    pthread_mutex_unlock(&active->lock);
    release_ref(old);
    return true;
}

bool active_rules_replace(struct active_rules *active, struct store *store, struct rules **rules,
                          struct error *err)
{
    return store_rules(store, *rules, STR(""), err) && put_in_force(active, rules, NULL, err);
}

bool active_rules_pair(struct active_rules *active, struct store *store, struct rules **rules,
                       struct str warning, struct error *err)
{
    struct rules_ref *current = active->current, *whole = current->whole ?: current;
    const struct rules *known = pair_changed(current->rules);
    const bool is_repeat = known && str_equal(rules_digest(known), rules_digest(*rules));
    CLEANUP(rules_freep) struct rules *pair = NULL;
    return (is_repeat || store_rules(store, *rules, warning, err)) &&
           pair_new(whole->rules, rules, warning, &pair, err) &&
           put_in_force(active, &pair, whole, err);
}

bool active_rules_borrow(struct active_rules *active, struct arena *arena, const struct rules **out,
                         struct error *err)
{
    pthread_mutex_lock(&active->lock);
    struct rules_ref *ref = active->current;
    ref->holders++;
    pthread_mutex_unlock(&active->lock);
    *out = ref->rules;
    return arena_own(arena, release_ref, ref, err);
}

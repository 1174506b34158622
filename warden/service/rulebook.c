#include "warden/service/service.h"

#include "warden/intake/alert.h"
#include "warden/policy/rules.h"
#include "warden/policy/set/pair.h"
#include "warden/store/rule_sets.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct edition {
    struct rules *rules;
    struct edition *whole; /* held by a pair, which borrows its rules */
    atomic_size_t holders;
};

struct rulebook {
    pthread_mutex_t lock;
    struct edition *current;
};

static void let_go(void *pointer)
{
    struct edition *edition = pointer;
    while (edition && --edition->holders == 0) {
        struct edition *whole = edition->whole;
        rules_free(edition->rules);
        free(edition);
        edition = whole;
    }
}

bool rulebook_new(struct rulebook **out, struct error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&(*out)->lock, NULL);
    return true;
}

void rulebook_free(struct rulebook *rulebook)
{
    if (rulebook)
        let_go(rulebook->current);
    free(rulebook);
}

static bool store_rules(struct store *store, const struct rules *rules, struct str notice,
                        struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct alert alert = {.kind = "reload", .reason = notice};
    return (txn_begin(store, &txn, err) &&
            rule_sets_put(&txn, rules_digest(rules), rules_sources(rules), err) &&
            (notice.len == 0 || alert_raise(&txn, &alert, err)) && txn_commit(&txn, err)) ||
           fail_context(err, "the rule set cannot be stored");
}

static bool put_in_force(struct rulebook *rulebook, struct rules **rules, struct edition *whole,
                         struct error *err)
{
    struct edition *edition = malloc(sizeof *edition);
    if (!edition)
        return fail(err, ERR_RETRY, "out of memory");
    *edition = (struct edition){TAKE(*rules), whole, 1};
    if (whole)
        whole->holders++;
    pthread_mutex_lock(&rulebook->lock);
    struct edition *old = rulebook->current;
    rulebook->current = edition;
    pthread_mutex_unlock(&rulebook->lock);
    let_go(old);
    return true;
}

bool rulebook_replace(struct rulebook *rulebook, struct store *store, struct rules **rules,
                      struct error *err)
{
    return store_rules(store, *rules, STR(""), err) && put_in_force(rulebook, rules, NULL, err);
}

bool rulebook_pair(struct rulebook *rulebook, struct store *store, struct rules **rules,
                   struct str notice, struct error *err)
{
    struct edition *current = rulebook->current, *whole = current->whole ?: current;
    const struct rules *known = pair_changed(current->rules);
    const bool is_repeat = known && str_equal(rules_digest(known), rules_digest(*rules));
    CLEANUP(rules_freep) struct rules *pair = NULL;
    return (is_repeat || store_rules(store, *rules, notice, err)) &&
           pair_new(whole->rules, rules, notice, &pair, err) &&
           put_in_force(rulebook, &pair, whole, err);
}

bool rulebook_borrow(struct rulebook *rulebook, struct arena *arena, const struct rules **out,
                     struct error *err)
{
    pthread_mutex_lock(&rulebook->lock);
    struct edition *edition = rulebook->current;
    edition->holders++;
    pthread_mutex_unlock(&rulebook->lock);
    *out = edition->rules;
    return arena_own(arena, let_go, edition, err);
}

#include "warden/service/service.h"

#include "warden/policy/rules.h"
#include "warden/store/rule_sets.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct edition {
    struct rules *rules;
    atomic_size_t holders;
};

struct rulebook {
    pthread_mutex_t lock;
    struct edition *current;
};

static void let_go(void *pointer)
{
    struct edition *edition = pointer;
    if (edition && --edition->holders == 0) {
        rules_free(edition->rules);
        free(edition);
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

static bool store_rules(struct store *store, const struct rules *rules, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return (txn_begin(store, &txn, err) &&
            rule_sets_put(&txn, rules_digest(rules), rules_sources(rules), err) &&
            txn_commit(&txn, err)) ||
           fail_context(err, "the rule set cannot be stored");
}

bool rulebook_replace(struct rulebook *rulebook, struct store *store, struct rules **rules,
                      struct error *err)
{
    if (!store_rules(store, *rules, err))
        return false;
    struct edition *edition = malloc(sizeof *edition);
    if (!edition)
        return fail(err, ERR_RETRY, "out of memory");
    *edition = (struct edition){TAKE(*rules), 1};
    pthread_mutex_lock(&rulebook->lock);
    struct edition *old = rulebook->current;
    rulebook->current = edition;
    pthread_mutex_unlock(&rulebook->lock);
    let_go(old);
    return true;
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

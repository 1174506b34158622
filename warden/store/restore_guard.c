#include "warden/store/audit_scan.h"
#include "warden/store/connection.h"

#include <string.h>

void restore_guard_set(struct store *store, restore_guard_check *check)
{
    store->guard.check = check;
}

void restore_guard_doubt(struct store *store)
{
    struct restore_guard *guard = &store->guard;
    pthread_mutex_lock(&guard->lock);
    guard->passed = (struct database_id){0};
    pthread_mutex_unlock(&guard->lock);
}

bool restore_guard_find_loss(struct txn *txn, bool *is_lost, struct error *err)
{
    struct chain_end ends[STORE_MAX_CONNECTIONS];
    store_copy_latest_ends(txn->store, ends);
    *is_lost = false;
    for (size_t i = 0; i < ARRAY_LEN(ends) && !*is_lost; i++) {
        struct chain_mark stored = {0};
        if (ends[i].length && !audit_scan_chain_end(txn, str_from(ends[i].id), &stored, err))
            return false;
        *is_lost = stored.length < ends[i].length;
    }
    return true;
}

static bool has_passed(const struct restore_guard *guard, const struct txn *txn)
{
    return strcmp(guard->passed.text, txn->connection->database.text) == 0;
}

bool restore_guard_admits(struct txn *txn)
{
    struct restore_guard *guard = &txn->store->guard;
    if (!guard->check)
        return true;
    pthread_mutex_lock(&guard->lock);
    const bool admits = has_passed(guard, txn);
    pthread_mutex_unlock(&guard->lock);
    return admits;
}

bool restore_guard_examine(struct txn *txn, struct error *err)
{
    struct restore_guard *guard = &txn->store->guard;
    pthread_mutex_lock(&guard->lock);
    const bool passes = has_passed(guard, txn) || guard->check(txn, err);
    guard->passed = passes ? txn->connection->database : (struct database_id){0};
    pthread_mutex_unlock(&guard->lock);
    return passes;
}

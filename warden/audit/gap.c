#include "warden/audit/gap.h"
#include "common/clock.h"
#include "warden/runtime/alert.h"
#include "warden/store/audit_scan.h"
#include "warden/store/recovery.h"

#include <inttypes.h>
#include <sys/param.h>

/* Adds an item to `chains` for each that is short, unless that is NULL. */
static bool find_losses(struct txn *txn, const struct checkpoint_index *index, struct buf *chains,
                        int64_t *events, struct error *err)
{
    *events = 0;
    for (const struct chain_state *chain = index->chains; chain; chain = chain->next) {
        struct chain_mark end = {0};
        if (!audit_scan_chain_end(txn, chain->id, &end, err))
            return false;
        const int64_t accounted =
            chain_state_ends_at_gap(chain, &end) ? chain->lost_to : end.length;
        const int64_t known = MAX(chain->signed_length, chain->lost_to);
        if (known <= accounted)
            continue;
        *events += known - accounted;
        if (!chains)
            continue;
        json_open(chains, NULL, '{');
        json_put_string(chains, "chain", chain->id);
        json_put_int(chains, "length", end.length);
        json_put_text(chains, "head", end.head.hex);
        json_put_int(chains, "lost_to", known);
        json_close(chains, '}');
    }
    return true;
}

bool gap_count(struct txn *txn, const struct checkpoint_index *index, int64_t *events,
               struct error *err)
{
    return find_losses(txn, index, NULL, events, err);
}

static bool audit_and_alert(struct txn *txn, int64_t number, int64_t events, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    json_put_int(&payload, "gap", number);
    json_put_int(&payload, "events", events);
    json_close(&payload, '}');
    struct alert alert = {.kind = "restore", .subject.actor = audit_shell_actor()};
    return audit_add(txn, "audit.recovered", alert.subject, &payload, err) &&
           arena_printf(&txn->arena, &alert.reason, err,
                        "The database had lost commits, and `warden recover` has accepted that. "
                        "Signed events that are gone: %" PRId64 ".",
                        events) &&
           alert_raise(txn, &alert, err);
}

bool gap_record(struct txn *txn, const struct checkpoint_index *index, const struct sign_key *key,
                struct error *err)
{
    int64_t number = 0, events = 0;
    if (!recovery_next_gap(txn, &number, err))
        return false;
    CLEANUP(buf_release) struct buf record = buf_with_limit(SIGNED_RECORD_MAX_BYTES - KIB);
    json_open(&record, NULL, '{');
    json_put_text(&record, "type", "gap");
    json_put_int(&record, "number", number);
    json_put_text(&record, "at", clock_format(txn->now).text);
    json_open(&record, "chains", '[');
    if (!find_losses(txn, index, &record, &events, err))
        return false;
    json_close(&record, ']');
    json_put_int(&record, "events", events);
    json_close(&record, '}');

    CLEANUP(buf_release) struct buf envelope = buf_with_limit(SIGNED_RECORD_MAX_BYTES);
    struct str text, line;
    return buf_finish(&record, &text, err) && signed_record_put(&envelope, key, text, err) &&
           buf_finish(&envelope, &line, err) && recovery_add_gap(txn, number, line, err) &&
           audit_and_alert(txn, number, events, err);
}

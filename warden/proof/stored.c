#include "warden/proof/stored.h"
#include "warden/proof/verify.h"
#include "warden/store/recovery.h"

#include <inttypes.h>

static bool take_record(struct str line, void *dossier, struct error *err)
{
    return dossier_take(dossier, line, "a row of audit_prunes", err);
}

static bool take_gap(struct str line, void *dossier, struct error *err)
{
    return dossier_take(dossier, line, "a row of audit_gaps", err);
}

bool stored_read_gaps(struct txn *txn, struct dossier *dossier, struct error *err)
{
    return recovery_each_gap(txn, take_gap, dossier, err);
}

bool stored_read_records(struct txn *txn, struct dossier *dossier, struct error *err)
{
    return pruning_each_record(txn, take_record, dossier, err) &&
           stored_read_gaps(txn, dossier, err);
}

static bool take_chain(const struct proof_chain *chain, void *verifier, struct error *err)
{
    return verify_chain(verifier, chain, err);
}

static bool take_event(const struct trail_event *stored, void *verifier, struct error *err)
{
    const struct event_digests digests = chain_digests(&stored->event);
    return verify_event(verifier, stored, &digests, err);
}

static void take_conflict(struct str request, const char *sentence, void *report)
{
    report_fault(report, "request", request, "%s", sentence);
}

struct digest stored_add_row(const struct digest *before, struct str row)
{
    return DIGEST_OF_LINES(str_from(before->hex), row);
}

/* The rows of one pruning, so far. */
struct row_sum {
    struct dossier *dossier;
    int64_t through;
    struct digest digest;
};

static void report_rows(const struct dossier *dossier, int64_t through, const char *fault)
{
    char name[24];
    snprintf(name, sizeof name, "%" PRId64, through);
    report_fault(dossier->report, "pruning through number", str_from(name), "%s", fault);
}

static void check_sum(const struct row_sum *sum)
{
    for (size_t i = 0; i < sum->dossier->pruning_count; i++) {
        struct pruning *pruning = &sum->dossier->prunings[i];
        if (pruning->through != sum->through)
            continue;
        pruning->rows_checked = true;
        if (!str_is(str_from(sum->digest.hex), pruning->rows.hex))
            report_rows(sum->dossier, sum->through,
                        "the row of one of its requests was changed, removed or added");
        return;
    }
    report_rows(sum->dossier, sum->through, "requests name it, and it has no signed record");
}

static void take_row(int64_t through, struct str row, void *context)
{
    struct row_sum *sum = context;
    if (through != sum->through) {
        if (sum->through)
            check_sum(sum);
        *sum = (struct row_sum){.dossier = sum->dossier, .through = through};
    }
    sum->digest = stored_add_row(&sum->digest, row);
}

static bool check_pruned_rows(struct txn *txn, struct dossier *dossier, struct error *err)
{
    struct row_sum sum = {.dossier = dossier};
    if (!pruning_each_row(txn, take_row, &sum, err))
        return false;
    if (sum.through)
        check_sum(&sum);
    for (size_t i = 0; i < dossier->pruning_count; i++)
        if (!dossier->prunings[i].rows_checked)
            check_sum(
                &(struct row_sum){.dossier = dossier, .through = dossier->prunings[i].through});
    return true;
}

bool stored_verify(struct txn *txn, struct dossier *dossier, struct error *err)
{
    struct verifier verifier = {.dossier = dossier};
    return proof_each_chain(txn, take_chain, &verifier, err) &&
           proof_each_event(txn, INT64_MAX, take_event, &verifier, err) &&
           verify_finish(&verifier, err) &&
           proof_each_conflict(txn, take_conflict, dossier->report, err) &&
           check_pruned_rows(txn, dossier, err) &&
           proof_count_requests(txn, &dossier->report->requests, err);
}

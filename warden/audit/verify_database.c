#include "warden/audit/verify_database.h"
#include "warden/audit/verify.h"
#include "warden/store/recovery.h"

#include <inttypes.h>

static bool take_record(struct str line, void *index, struct error *err)
{
    return checkpoint_index_take(index, line, "a row of audit_prunes", err);
}

static bool take_gap(struct str line, void *index, struct error *err)
{
    return checkpoint_index_take(index, line, "a row of audit_gaps", err);
}

bool verify_database_read_gaps(struct txn *txn, struct checkpoint_index *index, struct error *err)
{
    return recovery_each_gap(txn, take_gap, index, err);
}

bool verify_database_read_records(struct txn *txn, struct checkpoint_index *index,
                                  struct error *err)
{
    return pruning_each_record(txn, take_record, index, err) &&
           verify_database_read_gaps(txn, index, err);
}

static bool take_chain(const struct stored_chain *chain, void *verifier, struct error *err)
{
    return verify_chain(verifier, chain, err);
}

static bool take_event(const struct stored_event *stored, void *verifier, struct error *err)
{
    const struct event_digests digests = chain_digests(&stored->event);
    return verify_event(verifier, stored, &digests, err);
}

static void take_conflict(struct str request, const char *sentence, void *report)
{
    verify_report_fault(report, "request", request, "%s", sentence);
}

struct digest verify_database_add_row(const struct digest *before, struct str row)
{
    return DIGEST_OF_LINES(str_from(before->hex), row);
}

/* The rows of one pruning, so far. */
struct row_sum {
    struct checkpoint_index *index;
    int64_t through;
    struct digest digest;
};

static void report_rows(const struct checkpoint_index *index, int64_t through, const char *fault)
{
    char name[24];
    snprintf(name, sizeof name, "%" PRId64, through);
    verify_report_fault(index->report, "pruning through number", str_from(name), "%s", fault);
}

static void check_sum(const struct row_sum *sum)
{
    for (size_t i = 0; i < sum->index->pruning_count; i++) {
        struct pruning *pruning = &sum->index->prunings[i];
        if (pruning->through != sum->through)
            continue;
        pruning->rows_checked = true;
        if (!str_is(str_from(sum->digest.hex), pruning->rows.hex))
            report_rows(sum->index, sum->through,
                        "the row of one of its requests was changed, removed or added");
        return;
    }
    report_rows(sum->index, sum->through, "requests name it, and it has no signed record");
}

static void take_row(int64_t through, struct str row, void *context)
{
    struct row_sum *sum = context;
    if (through != sum->through) {
        if (sum->through)
            check_sum(sum);
        *sum = (struct row_sum){.index = sum->index, .through = through};
    }
    sum->digest = verify_database_add_row(&sum->digest, row);
}

static bool check_pruned_rows(struct txn *txn, struct checkpoint_index *index, struct error *err)
{
    struct row_sum sum = {.index = index};
    if (!pruning_each_row(txn, take_row, &sum, err))
        return false;
    if (sum.through)
        check_sum(&sum);
    for (size_t i = 0; i < index->pruning_count; i++)
        if (!index->prunings[i].rows_checked)
            check_sum(&(struct row_sum){.index = index, .through = index->prunings[i].through});
    return true;
}

bool verify_database(struct txn *txn, struct checkpoint_index *index, struct error *err)
{
    struct verifier verifier = {.index = index};
    return audit_scan_chains(txn, take_chain, &verifier, err) &&
           stored_event_each_in(txn, INT64_MIN, INT64_MAX, NULL, take_event, &verifier, err) &&
           verify_finish(&verifier, err) &&
           audit_scan_conflicts(txn, take_conflict, index->report, err) &&
           check_pruned_rows(txn, index, err) &&
           audit_scan_count_requests(txn, &index->report->requests, err);
}

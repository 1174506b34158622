#include "warden/audit/verify_database.h"
#include "warden/audit/verify.h"
#include "warden/store/erasure.h"
#include "warden/store/recovery.h"

#include <inttypes.h>

static bool take_record(struct str line, void *index, struct error *err)
{
    return checkpoint_index_take(index, line, "a row of audit_prunes or audit_erasures", err);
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

/* The rows of one pruning or erasure, so far. */
struct row_sum {
    struct verify_report *report;
    const struct signed_rows_list *recorded;
    const char *name;
    int64_t number;
    struct digest digest;
};

static void check_sum(struct row_sum *sum, int64_t next)
{
    struct signed_rows *rows = signed_rows_find(sum->recorded, sum->number);
    if (rows)
        rows->is_checked = true;
    if (sum->number && !(rows && str_is(str_from(sum->digest.hex), rows->digest.hex))) {
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, sum->number);
        verify_report_fault(sum->report, sum->name, str_from(number), "%s",
                            rows ? "the row of one of its requests was changed, removed or added"
                                 : "requests name it, and it has no signed record");
    }
    sum->number = next;
    sum->digest = (struct digest){""};
}

static void take_row(int64_t number, struct str row, void *context)
{
    struct row_sum *sum = context;
    if (number != sum->number)
        check_sum(sum, number);
    sum->digest = verify_database_add_row(&sum->digest, row);
}

static bool check_rows(struct txn *txn, __typeof__(pruning_each_row) *each_row, struct row_sum sum,
                       struct error *err)
{
    if (!each_row(txn, 0, take_row, &sum, err))
        return false;
    for (size_t i = 0; i < sum.recorded->count; i++)
        if (!sum.recorded->items[i].is_checked && sum.recorded->items[i].number != sum.number)
            check_sum(&sum, sum.recorded->items[i].number);
    check_sum(&sum, 0);
    return true;
}

bool verify_database(struct txn *txn, struct checkpoint_index *index, struct error *err)
{
    struct verifier verifier = {.index = index};
    return audit_scan_chains(txn, take_chain, &verifier, err) &&
           stored_event_each_in(txn, INT64_MIN, INT64_MAX, NULL, take_event, &verifier, err) &&
           verify_finish(&verifier, err) &&
           audit_scan_conflicts(txn, take_conflict, index->report, err) &&
           check_rows(
               txn, pruning_each_row,
               (struct row_sum){index->report, &index->prunings, .name = "pruning through number"},
               err) &&
           check_rows(txn, erasure_each_row,
                      (struct row_sum){index->report, &index->erasures, .name = "erasure"}, err) &&
           audit_scan_count_requests(txn, &index->report->requests, err);
}

#include "warden/audit/prune.h"
#include "common/clock.h"
#include "common/io.h"
#include "warden/audit/export.h"
#include "warden/audit/render.h"
#include "warden/audit/verify_database.h"
#include "warden/store/erasure.h"

#include <inttypes.h>
#include <unistd.h>

DEFINE_CLEANUP(FILE *, fclose)

struct work {
    struct prune *prune;
    int64_t through, now, latest_erasure;
    struct digest rows, lines;
    struct buf record; /* the signed line */
};

static void release_work(struct work *work)
{
    buf_release(&work->record);
}

static void add_row(int64_t through, struct str row, void *context)
{
    (void)through;
    struct work *work = context;
    work->rows = verify_database_add_row(&work->rows, row);
    work->prune->requests++;
}

static bool write_line(struct str line, void *out, struct error *err)
{
    return fprintf(out, "%.*s\n", STR_ARG(line)) >= 0 || fail_errno(err, "cannot write");
}

static bool check_covered(const struct checkpoint_index *index, struct error *err)
{
    for (const struct chain_state *chain = index->chains; chain; chain = chain->next)
        if (chain->exported.length > chain->covered)
            return fail(err, ERR_INVALID,
                        "no checkpoint covers event %" PRId64 " of chain %s; a running warden will "
                        "see to that, or choose an earlier time",
                        chain->covered + 1, chain->id.ptr);
    return true;
}

static bool sum_lines(FILE *file, struct digest *sum, struct error *err)
{
    if (fflush(file) != 0 || fseek(file, 0, SEEK_SET) != 0)
        return fail_errno(err, "cannot write");
    CLEANUP(buf_release) struct buf line = buf_with_limit(RENDER_BYTES);
    for (struct str text; io_next_line(file, &line); *sum = export_add_line(sum, text))
        if (!buf_finish(&line, &text, err))
            return false;
    return (!ferror(file) && fseek(file, 0, SEEK_END) == 0) || fail_errno(err, "cannot read");
}

static bool sign_record(struct work *work, struct error *err)
{
    const struct prune *prune = work->prune;
    CLEANUP(buf_release) struct buf record = buf_with_limit(SIGNED_RECORD_MAX_BYTES - KIB);
    json_open(&record, NULL, '{');
    json_put_text(&record, "type", "prune");
    json_put_int(&record, "through", work->through);
    json_put_text(&record, "at", clock_format(work->now).text);
    json_put_int(&record, "events", prune->events);
    json_put_text(&record, "archive", work->lines.hex);
    json_put_text(&record, "rows", work->rows.hex);
    json_open(&record, "chains", '[');
    for (const struct chain_state *chain = prune->index->chains; chain; chain = chain->next)
        if (chain->exported.length)
            signed_record_put_end(&record, chain->id, &chain->exported);
    json_close(&record, ']');
    json_close(&record, '}');
    struct str text;
    return (buf_finish(&record, &text, err) ||
            fail_context(err, "too many chains for one pruning; choose an earlier time")) &&
           signed_record_put(&work->record, prune->key, text, err);
}

static bool write_archive(struct txn *txn, struct work *work, struct error *err)
{
    struct prune *prune = work->prune;
    CLEANUP(fclosep) FILE *file = fopen(prune->archive, "r+e");
    if (!file)
        return fail_errno(err, "cannot open it");
    struct export export = {file, prune->index, .is_archive = true, .through = work->through};
    if (!write_line(STR(ARCHIVE_HEADING), file, err) ||
        !pruning_each_record(txn, write_line, file, err) || !export_trail(txn, &export, err))
        return false;
    prune->events = export.events;
    struct str record;
    return check_covered(prune->index, err) &&
           pruning_each_candidate(txn, work->through, add_row, work, err) &&
           sum_lines(file, &work->lines, err) && sign_record(work, err) &&
           buf_finish(&work->record, &record, err) && write_line(record, file, err) &&
           ((fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0) ||
            fail_errno(err, "cannot write"));
}

static bool read_back(const struct prune *prune, struct error *err)
{
    struct verify_report report = {0};
    CLEANUP(checkpoint_index_close) struct checkpoint_index index = {0};
    return checkpoint_index_open(&index, prune->index->keys, &report, err) &&
           export_verify(prune->archive, &index, err) &&
           ((!report.faults && report.events == prune->events) ||
            fail(err, ERR_INTERNAL, "it does not verify when it is read back"));
}

/* What is archived and signed is what this one snapshot has verified. */
static bool archive(struct work *work, struct error *err)
{
    struct prune *prune = work->prune;
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin_snapshot(prune->store, &txn, err) || !pruning_check_role(&txn, err) ||
        !verify_database_read_records(&txn, prune->index, err) ||
        !verify_database(&txn, prune->index, err))
        return false;
    if (prune->index->report->faults)
        return fail(err, ERR_INVALID, "the audit trail has faults, so nothing was pruned");
    work->now = txn.now;
    if (!erasure_latest(&txn, &work->latest_erasure, err) ||
        !pruning_find_end(&txn, prune->before, prune->spare_unsent, &work->through, err))
        return false;
    if (!work->through)
        return true;
    /* This makes its name durable. */
    if (!io_write_file(prune->archive, STR(""), 0600, IO_KEEP_EXISTING, err))
        return false;
    if (write_archive(&txn, work, err) && read_back(prune, err))
        return true;
    unlink(prune->archive);
    return fail_context(err, "nothing was pruned into %s", prune->archive);
}

bool prune_run(struct prune *prune, struct error *err)
{
    CLEANUP(release_work)
    struct work work = {.prune = prune, .record = buf_with_limit(SIGNED_RECORD_MAX_BYTES)};
    if (!archive(&work, err))
        return false;
    if (!work.through)
        return true;
    CLEANUP(txn_end) struct txn txn = {0};
    struct pruning_plan plan = {.through = work.through,
                                .latest_erasure = work.latest_erasure,
                                .events = prune->events,
                                .requests = prune->requests};
    return (buf_finish(&work.record, &plan.record, err) && txn_begin(prune->store, &txn, err) &&
            pruning_apply(&txn, &plan, err) && txn_commit(&txn, err)) ||
           fail_context(err, "%s is written; keep it, and prune again into another file",
                        prune->archive);
}

#include "executor/database/sql_job.h"

#include "common/clock.h"
#include "executor/database/address.h"
#include "executor/database/commit.h"
#include "executor/database/effect.h"
#include "executor/database/guesses.h"
#include "executor/database/null_masked.h"
#include "executor/database/reach.h"
#include "executor/database/rows.h"
#include "executor/remote/remote.h"
#include "executor/schema_check.h"
#include "executor/system/await.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define ARENA_BYTES (SQL_TREE_BYTES + 64 * MIB)
#define CHANGES_BYTES (768 * KIB)
/* They would act on the session, which ends with the job, or on the server's files. */
#define NEVER_RUN "copy set transaction lock execute other"
enum { ATTEMPTS = 3 }; /* where the server asks for a transaction to be tried again */

struct job {
    struct arena arena;
    const struct json *run, *tree;
    struct sql_statement statement;
    struct str text; /* as it is run */
    const char **values;
    size_t value_count;
    struct str bound; /* the findings that it has to give; or empty */
    struct sandbox_spec spec;
    struct filter *filter;

    struct db_terms terms;
    struct db_connection db, witness;
    struct masks masks;
    struct db_rows rows;

    struct touched touched;
    struct str findings;
    struct buf changes;
    bool is_stale, is_unknown;
};

static void job_release(struct job *job)
{
    db_release(&job->db);
    db_release(&job->witness);
    db_rows_release(&job->rows);
    buf_release(&job->changes);
    arena_release(&job->arena);
}

bool sql_job_takes(const struct json *run)
{
    return str_is(json_get_string(run, "kind"), "sql");
}

static bool is_trial(const struct job *job)
{
    return json_get_bool(job->run, "trial");
}

static bool check_texts(const struct json *list, bool takes_null, struct error *err)
{
    JSON_EACH (item, list)
        if (item->type == JSON_STRING ? str_has(item->text, '\0')
                                      : !takes_null || item->type != JSON_NULL)
            return fail(err, ERR_INVALID, "run.%s must be a list of texts", list->key.ptr);
    return true;
}

static bool read_run(struct job *job, struct error *err)
{
    const struct json *run = job->run, *values = json_get(run, "values");
    int64_t rows = 0;
    if (!schema_check_keys(run, "run",
                           "kind statement values access database rows lock_ms mask_columns trust "
                           "trial",
                           err) ||
        !schema_check_type(run, "run", "values mask_columns trust", JSON_ARRAY, err) ||
        !schema_check_type(run, "run", "trial", JSON_BOOL, err) ||
        !check_texts(values, true, err) ||
        !check_texts(json_get(run, "mask_columns"), false, err) ||
        !check_texts(json_get(run, "trust"), false, err))
        return false;
    if (!json_get_int(run, "rows", &rows) || rows < 1 ||
        !json_get_int(run, "lock_ms", &job->terms.lock_ms) || job->terms.lock_ms < 1)
        return fail(err, ERR_INVALID, "run.rows and run.lock_ms must be above zero");
    job->rows.max_rows = (size_t)rows;
    if (!(job->values = ARENA_NEW(&job->arena, const char *, values ? values->count : 0, err)))
        return false;
    JSON_EACH (value, values)
        job->values[job->value_count++] = value->type == JSON_NULL ? NULL : value->text.ptr;
    return true;
}

static bool read_statement(struct job *job, struct error *err)
{
    struct sql_statement *statement = &job->statement;
    if (!sql_parse(&job->arena, json_get_string(job->run, "statement"), &job->tree, err) ||
        !sql_statement_of(&job->arena, job->tree, statement, err))
        return fail(err, err->kind, "the statement %s", err->text);
    if (statement->count > 1)
        return fail(err, ERR_INVALID, "it has several statements; send one at a time");
    for (size_t i = 0; i < statement->part_count; i++)
        if (str_is_among(statement->parts[i].kind, NEVER_RUN))
            return fail(err, ERR_INVALID, "SQL of the kind %s is never run, whatever the rules say",
                        statement->parts[i].kind.ptr);
    if (!str_is(json_get_string(job->run, "access"), sql_access_name(statement->access)))
        return fail(err, ERR_INVALID, "the statement's access is \"%s\", which is not as judged",
                    sql_access_name(statement->access));
    if (statement->access != SQL_WRITE && (is_trial(job) || job->bound.len))
        return fail(err, ERR_INVALID, "only a change of rows can be tried");
    return statement->access != SQL_OTHER || !json_first(json_get(job->run, "mask_columns")) ||
           fail(err, ERR_INVALID, "a tool that masks columns only reads and changes rows");
}

/* In the transaction that is to run it. */
static bool check_statement(struct job *job, struct error *err)
{
    const struct json *trusted = json_get(job->run, "trust");
    struct reached reached = {0};
    job->text = json_get_string(job->run, "statement");
    job->terms.hides_values = false;
    if (job->statement.access == SQL_OTHER)
        return true;
    if (!masks_load(&job->db, &job->arena, json_get(job->run, "mask_columns"), &job->masks, err) ||
        !reach_check(&job->db, &job->arena, &job->statement,
                     (struct reach_terms){trusted, &job->masks}, &reached, err))
        return false;
    if (!job->masks.count)
        return true;
    struct column_flow flow = {
        &job->arena, masks_look_up, &job->masks,
        .set_functions = {reached.set_functions.items, reached.set_functions.count},
        .writes = reached.writes};
    /* Until it runs, no error can quote a row. */
    if (!db_prepare(&job->db, job->text.ptr, err) || !column_flow_follow(&flow, job->tree, err) ||
        (job->statement.access == SQL_WRITE &&
         !guesses_check(&job->masks, flow.writes, trusted, err)) ||
        !null_masked(&flow, job->text, &job->text, err))
        return false;
    /* The server's own words would be about a text that the agent has not seen. */
    if (flow.reference_count && !db_prepare(&job->db, job->text.ptr, err))
        return err->kind == ERR_INVALID && job->terms.trouble == DB_REFUSED &&
               fail(err, ERR_INVALID,
                    "It uses a masked column, or a row that has one, where no NULL can stand for "
                    "it. Select the columns by their names.");
    job->rows.masked = flow.result;
    job->terms.hides_values = flow.may_be_quoted || job->statement.access == SQL_WRITE;
    return true;
}

/* By the extended protocol, which takes no second statement. */
static bool run_statement(struct job *job, struct error *err)
{
    return db_rows_fetch(&job->db, job->text.ptr, job->values, job->value_count, &job->rows, err);
}

static bool commit(struct job *job, struct error *err)
{
    const enum commit_outcome outcome = commit_once(&job->db, err);
    job->is_unknown = outcome == COMMIT_UNKNOWN;
    return outcome == COMMIT_DONE;
}

/* Gives what the writer begins with, so as to see the same data. */
static bool begin_witness(struct job *job, struct str *mode, struct error *err)
{
    CLEANUP(PQclearp) PGresult *snapshot = NULL;
    if (!db_begin(&job->witness, "ISOLATION LEVEL SERIALIZABLE", err) ||
        !DB_QUERY(&job->witness, &snapshot, err, "SELECT pg_export_snapshot()"))
        return false;
    const struct str name = db_text(snapshot, 0, 0);
    return str_is_name(name, "-", 64)
               ? arena_printf(&job->arena, mode, err,
                              "ISOLATION LEVEL SERIALIZABLE; SET TRANSACTION SNAPSHOT '%s'",
                              name.ptr)
               : fail(err, ERR_INVALID, "The database gave no snapshot.");
}

static bool run_watched(struct job *job, struct digest *old, struct error *err)
{
    job->touched = (struct touched){&job->arena, &job->db, .witness = &job->witness};
    return touched_begin(&job->touched, err) && run_statement(job, err) &&
           touched_find(&job->touched, err) && effect_digest_old(&job->touched, old, err);
}

/* Where it makes rows it runs twice, to tell which values are new each time. */
static bool find_varying(struct job *job, struct str mode, struct digest old, struct str *varying,
                         struct error *err)
{
    const struct touched first = job->touched;
    struct effect_sums first_sums, second_sums;
    struct digest again;
    if (!effect_sum(&first, &first_sums, err))
        return false;
    if (!first_sums.has_new_rows)
        return true;
    if (!db_script(&job->db, "ROLLBACK", err))
        return false;
    if (first_sums.may_tick)
        (void)await_readable(job->terms.stop_fd, SECOND_MS);
    if (!db_begin(&job->db, mode.ptr, err) || !run_watched(job, &again, err))
        return false;
    if (!str_is(str_from(old.hex), again.hex))
        return fail(err, ERR_INVALID,
                    "It changes other rows each time that it runs, so none could be approved.");
    return effect_sum(&job->touched, &second_sums, err) &&
           effect_compare(&first, first_sums, &job->touched, second_sums, varying, err);
}

static bool write_watched(struct job *job, struct error *err)
{
    struct str mode, varying = effect_varying(job->bound);
    struct digest old;
    if (!begin_witness(job, &mode, err) || !db_begin(&job->db, mode.ptr, err) ||
        !check_statement(job, err) || !run_watched(job, &old, err) ||
        (is_trial(job) && !find_varying(job, mode, old, &varying, err)) ||
        !effect_findings(&job->touched, old, varying, &job->findings, err))
        return false;
    buf_clear(&job->changes);
    if (is_trial(job))
        return effect_put(&job->touched, job->findings, &job->masks, job->filter, &job->changes,
                          err);
    job->is_stale = !str_equal(job->findings, job->bound);
    /* What the witness has read is not to count as a conflict. */
    return !job->is_stale && db_script(&job->witness, "ROLLBACK", err) && commit(job, err);
}

static bool attempt(struct job *job, struct error *err)
{
    const bool is_read = job->statement.access == SQL_READ;
    job->terms.trouble = DB_REFUSED;
    job->rows.may_abandon = is_read;
    if (is_trial(job) || job->bound.len)
        return write_watched(job, err);
    return db_begin(&job->db, is_read ? "READ ONLY" : "", err) && check_statement(job, err) &&
           run_statement(job, err) && (is_read || commit(job, err));
}

static bool carry_out(struct job *job, struct error *err)
{
    for (int count = 1; !attempt(job, err); count++) {
        if (job->terms.trouble != DB_CONFLICT || job->is_stale)
            return false;
        if (count == ATTEMPTS) {
            job->is_stale = job->bound.len > 0;
            return false;
        }
    }
    return true;
}

static void add_notice(const struct job *job, struct buf *out)
{
    const struct db_rows *rows = &job->rows;
    if (rows->cut == ROWS_TOO_MANY)
        buf_printf(
            out, "The result was cut after %zu rows. Narrow it, or page with ORDER BY and OFFSET. ",
            rows->count);
    if (rows->cut == ROWS_TOO_LARGE)
        buf_printf(out,
                   "The result was cut after %zu rows, at the limit of %zu bytes. Select fewer "
                   "rows, or less of each. ",
                   rows->count, rows->max_bytes);
    if (rows->masked_values || (rows->altered & ALTERED_MASKED))
        buf_add_text(out, "Values are hidden where it says " FILTER_MASK ". ");
    if (rows->altered & (ALTERED_CONTROLS | ALTERED_ENCODING))
        buf_add_text(out, "Control characters or bad bytes in values were removed or replaced. ");
}

static void put_rows(const struct job *job, struct buf *out)
{
    const struct db_rows *rows = &job->rows;
    CLEANUP(buf_release) struct buf json = buf_with_limit(REPORT_BYTES);
    CLEANUP(buf_release) struct buf notice = buf_with_limit(KIB);
    json_open(&json, NULL, '{');
    json_put_raw(&json, "columns", db_rows_text(&rows->columns));
    json_put_raw(&json, "rows", db_rows_text(&rows->rows));
    json_put_int(&json, "row_count",
                 job->statement.access == SQL_READ || rows->affected < 0 ? (int64_t)rows->count
                                                                         : rows->affected);
    if (rows->cut)
        json_put_bool(&json, "cut", true);
    if (job->bound.len)
        effect_put_counts(&job->touched, job->filter, "changed", &json);
    json_close(&json, '}');
    json_put_string(out, "stdout", json.state == BUF_OK ? db_rows_text(&json) : STR(""));
    if (rows->cut)
        json_put_raw(out, "cut", STR("{}"));
    add_notice(job, &notice);
    json_put_optional(out, "notice", str_trim((struct str){notice.ptr, notice.len}));
    if (rows->masked_values + filter_masked(job->filter))
        json_put_int(out, "masked", (int64_t)(rows->masked_values + filter_masked(job->filter)));
}

static void put_failure(const struct job *job, const struct error *why, struct buf *out)
{
    char reason[sizeof why->text + 128];
    const char *undone = job->statement.access == SQL_READ || job->is_unknown || is_trial(job)
                             ? ""
                             : "Nothing was changed. ";
    if (job->terms.trouble == DB_LATE)
        snprintf(reason, sizeof reason, "%sThe statement ran out of time (%s).", undone,
                 clock_format_span(job->spec.time_ms).text);
    else
        snprintf(reason, sizeof reason, "%s%s", undone, why->text);
    json_put_text(out, "status", job->is_unknown ? "unknown" : "failed");
    filter_put_string(job->filter, out, "reason", str_from(reason));
}

/* `why` is NULL if it has succeeded. */
static void put_report(const struct job *job, const struct error *why, struct buf *out)
{
    buf_clear(out);
    json_open(out, NULL, '{');
    if (why) {
        put_failure(job, why, out);
    } else {
        json_put_text(out, "status", "succeeded");
        json_put_text(out, "reason",
                      is_trial(job) ? "The statement was tried and rolled back."
                      : job->statement.access == SQL_READ ? "The statement succeeded."
                                                          : "The statement was committed.");
        json_put_optional(out, "findings", is_trial(job) ? job->findings : STR(""));
    }
    json_open(out, "output", '{');
    json_put_int(out, "exit_code", why != NULL);
    if (why || is_trial(job))
        json_put_text(out, "stdout", "");
    else
        put_rows(job, out);
    json_put_text(out, "stderr", "");
    if (!why && is_trial(job))
        json_put_raw(out, "changes", db_rows_text(&job->changes));
    if (why && job->terms.trouble == DB_LATE)
        json_put_text(out, "limit", report_limit_name(LIMIT_TIME));
    json_put_raw(out, "layers", STR("[]"));
    json_close(out, '}');
    json_close(out, '}');
}

bool sql_job_run(const struct runner_task *task, const struct secrets *secrets,
                 struct filter *filter, struct buf *out, struct error *err)
{
    CLEANUP(job_release)
    struct job job = {
        .arena = arena_with_limit(ARENA_BYTES),
        .run = json_get(task->action, "run"),
        .bound = json_get_string(task->changes, "findings"),
        .filter = filter,
        .terms.stop_fd = task->stop_fd,
        .rows.filter = filter,
        .changes = buf_with_limit(CHANGES_BYTES),
    };
    job.db.terms = job.witness.terms = &job.terms;
    if (task->changes && !job.bound.len)
        return fail(err, ERR_INVALID, "it is bound to changes, but names no findings");
    if (!remote_parse_spec(json_get(task->action, "sandbox"), &job.spec, err) ||
        !read_run(&job, err) || !read_statement(&job, err) ||
        !db_address_of(secrets, json_get_string(job.run, "database"), &job.terms.address, err))
        return false;
    job.terms.deadline = clock_monotonic_ms() + job.spec.time_ms;
    job.rows.max_bytes = (size_t)MIN(job.spec.output, (int64_t)(256 * KIB));

    const bool succeeded = carry_out(&job, err);
    job.db.is_spent |= job.statement.access == SQL_OTHER; /* it may have loaded or opened things */
    if (job.is_stale)
        report_stale(&(struct error){ERR_RETRY, "it would now change other rows"}, out);
    else
        put_report(&job, succeeded ? NULL : err, out);
    return true;
}

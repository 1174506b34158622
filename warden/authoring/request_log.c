#include "warden/authoring/request_log.h"

#include "common/base.h"
#include "common/clock.h"
#include "common/io.h"
#include "warden/model/change_set.h"
#include "warden/policy/sources/local_history.h"
#include "warden/store/request_history.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A bar on standard error, if that is a terminal and the work turns out to be long. */
struct progress {
    const char *label;
    bool is_wanted;
    int64_t total, steps, drawn_at;
};

#define FULL_BAR "##############################"

enum { BAR_WIDTH = sizeof FULL_BAR - 1, SHOWN_FROM_STEP = 2000, REDRAW_MS = 100 };

/* Call it for each item, with how much of the total is done. */
static void progress_step(struct progress *progress, int64_t done)
{
    if (!progress->is_wanted || ++progress->steps < SHOWN_FROM_STEP ||
        (progress->drawn_at > 0 && clock_monotonic_ms() - progress->drawn_at < REDRAW_MS))
        return;
    progress->drawn_at = clock_monotonic_ms();
    const int percent = done < progress->total ? (int)(done * 100 / progress->total) : 100;
    (void)fprintf(stderr, "\r%s [%-*.*s] %3d%%  %" PRId64 " requests", progress->label, BAR_WIDTH,
                  percent * BAR_WIDTH / 100, FULL_BAR, percent, progress->steps);
}

struct walk {
    struct request_log *log;
    request_log_visitor *visit;
    void *context;
    struct progress progress;
    int64_t rows;
    int64_t clock; /* of the last line that had a time */
};

static bool copy_to_temporary(struct request_log *log, struct error *err)
{
    FILE *copy = tmpfile();
    if (!copy)
        return fail_errno(err, "cannot make a temporary file for %s", log->name);
    char block[BUFSIZ];
    size_t len = 0;
    while ((len = fread(block, 1, sizeof block, log->file)) > 0 &&
           fwrite(block, 1, len, copy) == len)
        log->size += (int64_t)len;
    const bool copied = (!ferror(log->file) && len == 0 && fflush(copy) == 0) ||
                        fail_errno(err, "cannot read %s", log->name);
    request_log_close(log);
    log->file = copy;
    return copied;
}

bool request_log_open_file(struct request_log *log, const char *path, struct error *err)
{
    const bool is_input = strcmp(path, "-") == 0;
    struct stat status;
    log->name = is_input ? "standard input" : path;
    log->opened_at = clock_now();
    log->file = is_input ? stdin : fopen(path, "re");
    if (!log->file || fstat(fileno(log->file), &status) != 0)
        return fail_errno(err, "cannot read %s", log->name);
    if (is_input || !S_ISREG(status.st_mode))
        return copy_to_temporary(log, err);
    log->size = status.st_size;
    return true;
}

void request_log_close(struct request_log *log)
{
    if (log->file && log->file != stdin)
        (void)fclose(log->file);
    log->file = NULL;
}

bool request_log_was_refused(const struct past_request *past)
{
    return (past->has_verdict && past->verdict == VERDICT_DENY) ||
           (past->has_status && (past->status == STATUS_DENIED || past->status == STATUS_REJECTED));
}

static bool read_outcome(struct past_request *item, struct str verdict, struct str status,
                         struct error *err)
{
    for (enum verdict each = VERDICT_DENY; each <= VERDICT_ALLOW; each++) {
        if (str_is(verdict, verdict_name(each))) {
            item->verdict = each;
            item->has_verdict = true;
        }
    }
    if (verdict.ptr && !item->has_verdict)
        return fail(err, ERR_INVALID, "\"verdict\" must be allow, ask, deny or invalid");
    item->has_status = status.ptr != NULL;
    return !item->has_status || status_from_name(status, &item->status) ||
           fail(err, ERR_INVALID,
                "\"status\" must be that of a result, such as allowed, succeeded or rejected");
}

static bool was_released(enum status status)
{
    return status_went_ahead(status) || status == STATUS_QUEUED || status == STATUS_RUNNING;
}

static bool pass_over(struct request_log *log, struct str id, struct error *why)
{
    if (why->kind != ERR_INVALID)
        return false;
    if (log->malformed++ == 0)
        error_set(&log->first_malformed, ERR_INVALID, "%.*s: %s", STR_ARG(id), why->text);
    return true;
}

static bool offer(struct walk *walk, const struct past_request *item, struct arena *arena,
                  struct error *err)
{
    walk->log->count++;
    return walk->visit(item, arena, walk->context, err);
}

static bool read_row(const struct request_history_row *row, void *context, struct error *err)
{
    struct walk *walk = context;
    progress_step(&walk->progress, ++walk->rows);
    CLEANUP(arena_release) struct arena arena = arena_with_limit(4 * REQUEST_ARENA_BYTES);
    struct past_request item = {
        .id = row->id,
        .agent = row->agent,
        .at = row->created_at,
        .task = row->task,
        .output = row->output,
        .findings = row->findings,
        .sensitive = row->sensitive,
        .rule = row->rule,
    };
    if (!request_parse(&arena, row->body, &item.request, err))
        return pass_over(walk->log, row->id, err);
    const struct json *listing = NULL;
    if (!read_outcome(&item, row->verdict, row->status, err) ||
        (row->listing.len && !json_parse(&arena, row->listing, JSON_MESSAGE_DEPTH, &listing, err)))
        return fail_context(err, "the request %.*s", STR_ARG(row->id));
    item.changes = change_set_of(listing);
    /* Intake refused it, for another session than the token's or the like. */
    if (item.request.cancels || (item.request.session_id.len && !item.request.caller.runs &&
                                 !str_equal(item.request.session_id, row->session_id)))
        return true;
    item.request.session_id = row->session_id;
    item.request.session_is_tied = row->session_is_tied;
    item.request.caller.in_cell = row->in_cell;
    item.was_approved = row->was_answered && was_released(item.status);
    return offer(walk, &item, &arena, err);
}

static bool read_findings(struct arena *arena, const struct json *findings, struct str *out,
                          struct error *err)
{
    if (!json_is(findings, JSON_OBJECT))
        return true;
    CLEANUP(buf_release) struct buf text = buf_with_limit(REQUEST_MAX_BYTES);
    json_put_value(&text, NULL, findings);
    return arena_copy_buf(arena, &text, out, err);
}

/* The keys that a line has beside those of its request. */
static bool read_record(struct walk *walk, struct arena *arena, struct str line,
                        struct past_request *item, struct error *err)
{
    const struct json *root = NULL;
    if (!json_parse(arena, line, JSON_REQUEST_DEPTH, &root, err))
        return false;
    JSON_EACH (member, root)
        if (str_is_among(member->key, "agent at verdict rule status task") &&
            member->type != JSON_STRING && member->type != JSON_NULL)
            return fail(err, ERR_INVALID, "\"%s\" must be a string", member->key.ptr);

    const struct str at = json_get_string(root, "at"), agent = json_get_string(root, "agent");
    if (item->request.has_issued_at)
        walk->clock = item->request.issued_at;
    if (at.ptr && !clock_parse(at, &walk->clock, err))
        return fail_context(err, "\"at\"");
    item->at = walk->clock;
    item->agent = agent.len > 0 ? agent : walk->log->default_agent;
    if (item->agent.len == 0)
        return fail(err, ERR_INVALID, "it has no \"agent\"; say with --agent whose it is");
    item->rule = json_get_string(root, "rule");
    item->request.session_is_tied = json_get_bool(root, "tied");
    item->request.caller.in_cell = json_get_bool(root, "in_cell");
    if (!read_outcome(item, json_get_string(root, "verdict"), json_get_string(root, "status"), err))
        return false;
    item->was_approved =
        (!item->has_verdict || item->verdict == VERDICT_ASK) &&
        (item->has_status ? was_released(item->status) : walk->log->assumes_approval);
    item->task = json_get_string(root, "task");
    return (!item->request.output ||
            history_output_of(arena, item->request.output, &item->output, err)) &&
           read_findings(arena, json_get(root, "findings"), &item->findings, err);
}

static bool read_line(struct walk *walk, const struct buf *line, struct error *err)
{
    struct request_log *log = walk->log;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(4 * REQUEST_ARENA_BYTES);
    struct past_request item = {0};
    struct str text;
    if (!arena_printf(&arena, &item.id, err, "line %" PRId64, walk->rows))
        return false;
    if (!buf_finish(line, &text, err) || !request_parse(&arena, text, &item.request, err))
        return pass_over(log, item.id, err);
    if (item.request.cancels)
        return true;
    if (!read_record(walk, &arena, text, &item, err))
        return fail_context(err, "%s, %s", log->name, item.id.ptr);
    if (item.at < log->since || (log->agent.len > 0 && !str_equal(item.agent, log->agent)))
        return true;
    return offer(walk, &item, &arena, err);
}

/* io_next_line() passes over blank lines, which have to be counted. */
static void count_blank_lines(struct walk *walk)
{
    int byte = 0;
    while ((byte = getc(walk->log->file)) == '\n' || byte == '\r' || byte == ' ' || byte == '\t')
        walk->rows += byte == '\n';
    (void)ungetc(byte, walk->log->file);
}

static bool read_file(struct walk *walk, struct error *err)
{
    struct request_log *log = walk->log;
    CLEANUP(buf_release) struct buf line = buf_with_limit(REQUEST_MAX_BYTES);
    if (fseeko(log->file, 0, SEEK_SET) != 0)
        return fail_errno(err, "cannot read %s", log->name);
    for (count_blank_lines(walk); io_next_line(log->file, &line); count_blank_lines(walk)) {
        walk->rows++;
        if (!read_line(walk, &line, err))
            return false;
        if (walk->progress.is_wanted)
            progress_step(&walk->progress, ftello(log->file));
    }
    if (ferror(log->file))
        return fail_errno(err, "cannot read %s", log->name);
    return log->count > 0 || log->malformed == 0 ||
           fail(err, ERR_INVALID, "%s has to hold one request on each line: %s", log->name,
                log->first_malformed.text);
}

static void walk_end(struct walk *walk)
{
    if (walk->progress.drawn_at > 0) /* wipe the bar */
        (void)fputs("\r\033[K", stderr);
}

bool request_log_each(struct request_log *log, const char *label, request_log_visitor *visit,
                      void *context, struct error *err)
{
    CLEANUP(walk_end)
    struct walk walk = {
        log, visit, context, {label, .is_wanted = isatty(STDERR_FILENO)}, .clock = log->opened_at};
    log->count = log->malformed = 0;
    if (!log->file && walk.progress.is_wanted && log->size == 0 &&
        !request_history_count(log->txn, log->since, log->agent, &log->size, err))
        return false;
    walk.progress.total = log->size;
    return log->file ? read_file(&walk, err)
                     : request_history_each(log->txn, log->since, log->agent, log->wants_sources,
                                            read_row, &walk, err);
}

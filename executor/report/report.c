#include "executor/report/report.h"

#include "common/clock.h"
#include "executor/report/streams.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum { REASON_BYTES = 2000, COMPLAINT_BYTES = 600 };

static const char *const limit_names[] = {
    [LIMIT_TIME] = "time",        [LIMIT_MEMORY] = "memory",     [LIMIT_PROCESSES] = "processes",
    [LIMIT_DISK] = "disk",        [LIMIT_OUTPUT] = "output",     [LIMIT_CPU] = "cpu",
    [LIMIT_MOUNT_QUOTA] = "disk", [LIMIT_DISK_RESERVE] = "disk",
};

const char *report_limit_name(enum sandbox_limit limit)
{
    return limit_names[limit];
}

bool report_open_streams(struct report *report, const struct keeper *keeper, struct arena *arena,
                         struct error *err)
{
    const size_t asked = (size_t)report->spec->output;
    const size_t capacity = asked < REPORT_BYTES ? asked : REPORT_BYTES;
    for (size_t i = 0; i < 2; i++) {
        if (!capture_init(&report->streams[i], capacity, report->filter, arena, err))
            return false;
        report->streams[i].is_hashed = report->wants_findings;
        if (keeper)
            report->streams[i].raw->limit = STREAMS_RAW_BYTES;
    }
    return kept_new(arena, keeper, &report->kept, err);
}

/* Of a buffer that ran out of memory, nothing. */
static struct str contents(const struct buf *buf)
{
    struct str text = {0};
    struct error ignored;
    return buf_finish(buf, &text, &ignored) ? text : STR("");
}

static void add_size(struct buf *out, int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; bytes % 1024 == 0 && unit + 1 < ARRAY_LEN(units); unit++)
        bytes /= 1024;
    buf_printf(out, "%" PRId64 "%s", bytes, units[unit]);
}

static void add_limit_reason(const struct report *report, struct buf *out)
{
    const struct sandbox_spec *spec = report->spec;
    switch (report->limit) {
    case LIMIT_TIME:
        buf_printf(out, "The job ran out of time (%s", clock_format_span(spec->time_ms).text);
        break;
    case LIMIT_CPU:
        buf_printf(out, "The job ran out of CPU time (%s", clock_format_span(spec->cpu_ms).text);
        break;
    case LIMIT_MEMORY:
        buf_add_text(out, "The job ran out of memory (");
        add_size(out, spec->memory);
        break;
    case LIMIT_PROCESSES:
        buf_printf(out, "The job started too many processes and threads (more than %" PRId64,
                   spec->processes);
        break;
    case LIMIT_DISK:
        buf_add_text(out, "The job ran out of disk space (");
        add_size(out, spec->disk);
        break;
    case LIMIT_MOUNT_QUOTA:
        buf_add_text(out,
                     "The job added more to its mounts than one job may (executor.mount_quota");
        break;
    case LIMIT_DISK_RESERVE:
        buf_add_text(out, "The job wrote to a disk that is nearly full (executor.disk_reserve");
        break;
    default:
        buf_add_text(out, "The job printed far more than its output limit (");
        add_size(out, spec->output);
    }
    buf_add_text(out, ").");
}

static void put_verdict(const struct report *report, struct buf *out)
{
    if (report->failure.len) {
        json_put_text(out, "status", "failed");
        filter_put_string(report->filter, out, "reason", report->failure);
        return;
    }
    CLEANUP(buf_release) struct buf reason = buf_with_limit(REASON_BYTES);
    bool succeeded = false;
    if (report->limit != LIMIT_NONE) {
        add_limit_reason(report, &reason);
    } else if (report->exit_code == 0 && !report->unsaved[0]) {
        succeeded = true;
        buf_add_text(&reason, "The job succeeded.");
    } else if (report->stopped) {
        buf_add_text(&reason, "The job was stopped before it had finished.");
    } else if (report->stderr_is_reason && report->streams[1].total) {
        capture_render(&report->streams[1], COMPLAINT_BYTES, &reason);
    } else {
        buf_printf(&reason, "The job exited with code %d.", report->exit_code);
    }
    if (!succeeded && !report->stderr_is_reason)
        refusals_explain(report->refusals, &report->denied, report->filter, &reason);
    buf_add_text(&reason, report->unsaved);
    json_put_text(out, "status", succeeded ? "succeeded" : "failed");
    json_put_string(out, "reason", str_trim(contents(&reason)));
}

/* Of the raw bytes, so that it also shows a change in what was masked or cut. */
static void put_findings(const struct report *report, struct buf *out)
{
    json_put_optional(out, "findings", report->findings);
    if (!report->wants_findings || report->findings.len || report->limit != LIMIT_NONE ||
        report->stopped)
        return;
    char codes[48];
    snprintf(codes, sizeof codes, "%d\n%ld", report->exit_code, report->http_status);
    struct sha256_ctx shown = report->streams[0].hash;
    if (report->files.len)
        sha256_update(&shown, report->files.len, (const uint8_t *)report->files.ptr);
    const struct digest printed = digest_finish(shown),
                        complained = digest_finish(report->streams[1].hash);
    json_put_text(
        out, "findings",
        DIGEST_OF_LINES(str_from(codes), str_from(printed.hex), str_from(complained.hex)).hex);
}

/* With at most `room` bytes of each stream. */
static struct streams_written write_within(const struct report *report, size_t room,
                                           struct buf *out)
{
    buf_clear(out);
    json_open(out, NULL, '{');
    put_verdict(report, out);
    put_findings(report, out);
    json_open(out, "output", '{');
    json_put_int(out, "exit_code", report->exit_code);
    if (report->http_status)
        json_put_int(out, "http_status", report->http_status);
    const struct streams_written streams = streams_put(report, room, out);
    if (report->content.len)
        json_put_raw(out, "content", report->content);
    if (report->structured.len)
        json_put_raw(out, "structured", report->structured);
    if (report->structured.len && report->stdout_has_structured)
        json_put_bool(out, "stdout_has_structured", true);
    if (report->files.len)
        json_put_raw(out, "files", report->files);
    kept_put(report->kept, out);
    if (report->changes.len)
        json_put_raw(out, "changes", report->changes);
    if (report->mcp.len)
        json_put_raw(out, "mcp", report->mcp);
    if (report->limit != LIMIT_NONE)
        json_put_text(out, "limit", limit_names[report->limit]);
    json_open(out, "layers", '[');
    for (unsigned layer = 1; layer <= LAYER_LAST; layer <<= 1)
        if (report->layers & layer)
            json_put_text(out, NULL, sandbox_layer_name(layer));
    json_close(out, ']');
    connection_log_put(&report->connections, report->filter, out);
    refusals_put(report->refusals, &report->denied, report->filter, out);
    const uint64_t masked = MAX(streams.masked, filter_masked(report->filter));
    if (masked)
        json_put_int(out, "masked", (int64_t)masked);
    json_close(out, '}');
    json_close(out, '}');
    return streams;
}

void report_write(const struct report *report, struct buf *out)
{
    /* Escapes make up to six bytes of one, so keep less of each stream until the whole fits. */
    for (size_t room = out->limit;; room = room / 4 * 3) {
        const struct streams_written streams = write_within(report, room, out);
        const bool keeps = report->kept->keeper && (streams.cut[0] || streams.cut[1]);
        if (room && (out->state != BUF_OK || (keeps && out->len + STREAMS_KEPT_BYTES > out->limit)))
            continue;
        if (keeps) {
            streams_keep(report, room, streams);
            write_within(report, room, out);
        }
        return;
    }
}

static void open_refusal(const struct error *why, struct filter *filter, struct buf *out)
{
    char reason[REASON_BYTES];
    snprintf(reason, sizeof reason, "The job was not started: %s.", why->text);
    buf_clear(out);
    json_open(out, NULL, '{');
    json_put_text(out, "status", "failed");
    if (filter)
        filter_put_string(filter, out, "reason", str_from(reason));
    else
        json_put_text(out, "reason", reason);
}

void report_refusal(const struct error *why, struct filter *filter, struct buf *out)
{
    open_refusal(why, filter, out);
    json_close(out, '}');
}

void report_stale(const struct error *why, struct buf *out)
{
    open_refusal(why, NULL, out);
    json_put_bool(out, "stale", true);
    json_close(out, '}');
}

#include "executor/serve/recheck.h"

#include "executor/report/report.h"
#include "executor/system/await.h"

#include <sys/queue.h>

enum { WAIT_MS = 50 };

struct active_job {
    const struct json *action;
    LIST_ENTRY(active_job) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, active_job) active;

static bool is_within(struct str path, struct str folder)
{
    return str_starts(path, folder) && (path.len == folder.len || path.ptr[folder.len] == '/');
}

static bool mounts_conflict(const struct json *a, const struct json *b)
{
    const struct str one = json_get_string(a, "host"), other = json_get_string(b, "host");
    return (json_get_bool(a, "write") || json_get_bool(b, "write")) &&
           (is_within(one, other) || is_within(other, one));
}

static bool have_same(const struct json *a, const struct json *b, const char *key)
{
    return str_equal(json_get_string(a, key), json_get_string(b, key));
}

static bool has_layer(const struct json *sandbox)
{
    return json_get(sandbox, "workspace") || json_get(sandbox, "layer");
}

static bool actions_conflict(const struct json *a, const struct json *b)
{
    const struct json *ours = json_get(a, "sandbox"), *theirs = json_get(b, "sandbox");
    JSON_EACH (one, json_get(ours, "mounts"))
        JSON_EACH (other, json_get(theirs, "mounts"))
            if (mounts_conflict(one, other))
                return true;
    return have_same(a, b, "tool") || (has_layer(ours) && has_layer(theirs) &&
                                       have_same(a, b, "agent") && have_same(a, b, "session"));
}

static bool has_conflict(const struct json *action)
{
    const struct active_job *other = NULL;
    LIST_FOREACH (other, &active, link)
        if (actions_conflict(action, other->action))
            return true;
    return false;
}

/* False if the job was stopped while it waited. */
static bool enter(struct active_job *job, int stop_fd)
{
    pthread_mutex_lock(&lock);
    bool waits = false;
    while ((waits = has_conflict(job->action)) && !await_readable(stop_fd, 0))
        await_condition(&job_ended, &lock, await_deadline(WAIT_MS));
    if (!waits)
        LIST_INSERT_HEAD(&active, job, link);
    pthread_mutex_unlock(&lock);
    return !waits;
}

static void leave(struct active_job *job)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(job, link);
    pthread_cond_broadcast(&job_ended);
    pthread_mutex_unlock(&lock);
}

static bool still_holds(struct runner *runner, const struct json *preview, int stop_fd,
                        struct buf *report)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    struct runner_task dry_run = {
        .action = json_get(preview, "action"), .stop_fd = stop_fd, .wants_findings = true};
    struct error ignored;
    /* Tools pass the id on as an idempotency key, so an old one could bring an old answer. */
    if (!arena_printf(&arena, &dry_run.request_id, &ignored, "side-%.24s", digest_random().hex))
        return false;
    runner_run(runner, &dry_run, report);

    struct str text;
    const struct json *parsed = NULL;
    return buf_finish(report, &text, &ignored) &&
           json_parse(&arena, text, JSON_MESSAGE_DEPTH, &parsed, &ignored) &&
           json_get_string(parsed, "findings").len && have_same(parsed, preview, "findings");
}

bool recheck_run(struct runner *runner, const struct runner_task *task, const struct json *preview,
                 struct buf *report)
{
    struct active_job job = {.action = task->action};
    bool holds = false;
    if (enter(&job, task->stop_fd)) {
        holds = still_holds(runner, preview, task->stop_fd, report);
        if (holds)
            runner_run(runner, task, report);
        leave(&job);
    }
    if (!holds)
        report_refusal(&(struct error){ERR_RETRY, "its preview could not be confirmed"}, NULL,
                       report);
    return holds;
}

/* remote - the kinds of `run` that the executor carries out itself, by talking to a server.
 *
 * They start no program, so they have no sandbox: their `sandbox` is time, output and network.
 *
 * Trust:   the form of an action is checked in full. What a server says is hostile, and leaves
 *          only through the report, which filters it.
 * Threads: any.
 */
#pragma once
#include "executor/egress/network.h"
#include "executor/host/secrets.h"
#include "executor/job_start.h"
#include "executor/report/report.h"

struct remote_job {
    struct arena *arena;
    const struct json *run;
    const struct network *network;
    const struct secrets *secrets;
    struct str key; /* AGENT:REQUEST_ID: the same for every attempt, and for no other request */
    struct str traceparent; /* valid, or empty */
    int64_t deadline;       /* by clock_monotonic_ms() */
    int stop_fd;
    struct report *report;
};

struct remote_tool {
    const char *kind;
    const char *keys; /* of `run`, separated by spaces */
    bool (*check)(const struct json *run, struct error *err);
    /* Fails with a sentence for the agent, which says whether anything was sent. */
    bool (*run)(struct remote_job *job, struct error *err);
};

extern const struct remote_tool remote_email, remote_http;

/* NULL if the kind is not one of these. */
const struct remote_tool *remote_find(const struct json *run);
/* Reads the time and the output of an action's `sandbox`, and leaves the rest zeroed. */
MUST_CHECK bool remote_parse_spec(const struct json *sandbox, struct sandbox_spec *out,
                                  struct error *err);
/* Writes a report. False, with none, if the action is malformed. */
MUST_CHECK bool remote_run(const struct remote_tool *tool, const struct runner_task *task,
                           const struct secrets *secrets, struct filter *filter, struct buf *out,
                           struct error *err);

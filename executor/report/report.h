/* report - what an executor says of a job (docs/messages.md).
 *
 * Errors:  none. A report is valid JSON and fits its buffer, whatever the job printed.
 */
#pragma once
#include "executor/egress/connection_log.h"
#include "executor/egress/refusals.h"
#include "executor/report/kept.h"
#include "executor/report/tail.h"
#include "executor/sandbox/sandbox.h"

/* A report, wrapped in an outcome and then in a result, has to fit into a Kafka message. */
#define REPORT_BYTES (896 * KIB)

/* A range of a file, which a report has in place of the job's standard output. */
struct excerpt {
    struct marked rest;   /* from its start to well beyond its end, or to the file's */
    int64_t offset, size; /* where it starts, and the whole file's */
    size_t length;        /* that was asked for */
    bool is_base64;
};

struct report {
    const struct sandbox_spec *spec;
    struct filter *filter; /* every text from the job or from afar goes through it */
    bool wants_findings;   /* see struct runner_task */
    unsigned layers;
    int exit_code;
    enum sandbox_limit limit;
    bool stopped;                    /* by the executor, for no limit */
    bool stderr_is_reason;           /* of a failure: we wrote it, as a sentence */
    struct str failure;              /* the reason, if a remote tool gives one; not yet filtered */
    long http_status;                /* or 0 */
    struct capture streams[2];       /* standard output and error */
    struct tail *tail;               /* or NULL: it is kept up with them while the job runs */
    const struct excerpt *excerpt;   /* or NULL */
    uint64_t masked_before;          /* places in standard output that the job got masked */
    int64_t spent_ms;                /* of its time, before it was watched */
    struct kept *kept;               /* what it has no room for */
    unsigned others_altered;         /* `enum altered`, of all but the streams */
    struct str content, structured;  /* JSON, or empty: of an MCP tool's answer */
    bool stdout_has_structured;      /* so that a model need not be shown it twice */
    struct str files;                /* JSON, or empty: see files/outputs.h */
    struct str mcp;                  /* JSON, or empty: see docs/tools.md */
    struct str changes;              /* JSON, or empty: see changes/listing.h */
    struct str findings;             /* of a change set, in place of those of the output */
    char unsaved[256];               /* a sentence, if the workspace was not saved */
    const struct refusals *refusals; /* NULL without a network */
    struct refusals denied;          /* by the sandbox itself, to a job that failed */
    struct connection_log connections;
};

/* For a report that has its spec and its filter. `keeper` may be NULL. */
MUST_CHECK bool report_open_streams(struct report *report, const struct keeper *keeper,
                                    struct arena *arena, struct error *err);
const char *report_limit_name(enum sandbox_limit limit); /* its key in a rule file */

/* These replace what is in the buffer. The first hands a stream that it cuts to the keeper. */
void report_write(const struct report *report, struct buf *out);
/* `filter` is NULL only where none could be made, and nothing of a job was touched. */
void report_refusal(const struct error *why, struct filter *filter, struct buf *out);
/* The same for a job whose change set is another by now. `why` quotes nothing of a job's. */
void report_stale(const struct error *why, struct buf *out);

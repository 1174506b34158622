/* request_log_args - the flags that tell `warden rules replay` and `suggest` which requests to
 * read. */
#pragma once
#include "warden/authoring/request_log.h"
#include "warden/cli/database.h"

/* Start from CLEANUP(request_log_args_close) struct request_log_args source = {0}. */
struct request_log_args {
    const char *from, *since, *agent, *config_path;
    struct database db;
    struct request_log log;
};

// clang-format off
#define REQUEST_LOG_ARGS_SPECS(source)                          \
    {"from", .value = &(source).from},                     \
    {"since", .value = &(source).since},                   \
    {"agent", .value = &(source).agent},                   \
    {"approve", .given = &(source).log.assumes_approval}, \
    {"config", .value = &(source).config_path}
// clang-format on

#define REQUEST_LOG_ARGS_USAGE                                                              \
    "  --since WHEN   a span such as 7d, or an RFC 3339 time; default all\n"                \
    "  --agent NAME   only this agent's requests, and the lines that name no agent\n"       \
    "  --from FILE    JSON Lines in place of the audit trail; - is standard input\n"        \
    "  --approve      a line without \"status\" counts as approved, if it is asked about\n" \
    "  --config FILE  needs the setting postgres, unless --from is given\n"

/* Lines that name no agent belong to the only one of `rules`, if it has no more. */
MUST_CHECK bool request_log_args_open(struct request_log_args *source, const struct rules *rules,
                                      struct error *err);
/* After reading: warns of what was passed over, and of a log with nothing in it. */
void request_log_args_report(const struct request_log_args *source);
void request_log_args_close(struct request_log_args *source);

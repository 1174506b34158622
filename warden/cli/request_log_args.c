#include "warden/cli/request_log_args.h"

#include "common/log.h"
#include "warden/audit/query.h"

#include <inttypes.h>

bool request_log_args_open(struct request_log_args *source, const struct rules *rules,
                           struct error *err)
{
    struct request_log *log = &source->log;
    log->agent = log->default_agent = str_from(source->agent);
    if (!source->agent && rules_agent_count(rules) == 1)
        log->default_agent = rules_agent_at(rules, 0)->name;
    if (source->since && !query_read_time(str_from(source->since), &log->since, err))
        return fail(err, ERR_INVALID, "--since %s", err->text);
    if (source->from)
        return request_log_open_file(log, source->from, err);
    if (log->assumes_approval)
        return fail(err, ERR_INVALID, "--approve needs --from: the audit trail has the answers");
    log->txn = &source->db.txn;
    return database_open(&source->db, source->config_path, DATABASE_READ, err);
}

void request_log_args_report(const struct request_log_args *source)
{
    const struct request_log *log = &source->log;
    if (log->malformed > 0)
        log_warning("passed over %" PRId64
                    " malformed, which no rules would accept; the first is %s",
                    log->malformed, log->first_malformed.text);
    if (log->count == 0)
        log_warning("no request was found%s",
                    source->since || source->agent ? "; check --since and --agent" : "");
}

void request_log_args_close(struct request_log_args *source)
{
    request_log_close(&source->log);
    database_close(&source->db);
}

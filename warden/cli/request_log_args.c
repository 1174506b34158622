#include "warden/cli/request_log_args.h"

#include "common/log.h"
#include "warden/audit/query.h"

#include <inttypes.h>

bool request_log_args_open(struct request_log_args *source, const struct rules *rules,
                           struct error *err)
{
    struct request_log *past = &source->past;
    past->agent = past->default_agent = str_from(source->agent);
    if (!source->agent && rules_agent_count(rules) == 1)
        past->default_agent = rules_agent_at(rules, 0)->name;
    if (source->since && !query_read_time(str_from(source->since), &past->since, err))
        return fail(err, ERR_INVALID, "--since %s", err->text);
    if (source->from)
        return request_log_open_file(past, source->from, err);
    if (past->assumes_approval)
        return fail(err, ERR_INVALID, "--approve needs --from: the audit trail has the answers");
    past->txn = &source->db.txn;
    return database_open(&source->db, source->config_path, DATABASE_READ, err);
}

void request_log_args_report(const struct request_log_args *source)
{
    const struct request_log *past = &source->past;
    if (past->malformed > 0)
        log_warning("passed over %" PRId64
                    " malformed, which no rules would accept; the first is %s",
                    past->malformed, past->first_malformed.text);
    if (past->count == 0)
        log_warning("no request was found%s",
                    source->since || source->agent ? "; check --since and --agent" : "");
}

void request_log_args_close(struct request_log_args *source)
{
    request_log_close(&source->past);
    database_close(&source->db);
}

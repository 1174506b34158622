#include "common/options.h"
#include "warden/cli/audit_proof.h"
#include "warden/cli/audit_query.h"
#include "warden/cli/commands.h"

int cmd_audit(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"list", "find events, or follow them", audit_query_list},
        {"count", "count events, in groups", audit_query_count},
        {"show", "print every step of one request", audit_query_show},
        {"verify", "check that no record was changed", audit_proof_verify},
        {"export", "print the whole trail, to be verified elsewhere", audit_proof_export},
        {"prune", "move old events to an archive", audit_proof_prune},
        {0},
    };
    return options_dispatch("warden audit", table, argc, argv);
}

/* warden audit - read and verify the audit trail. */
#include "warden/cli/commands.h"

int cmd_audit(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"list", "find events, or follow them", cmd_audit_list},
        {"count", "count events, in groups", cmd_audit_count},
        {"show", "print every step of one request", cmd_audit_show},
        {"verify", "check that no record was changed", cmd_audit_verify},
        {"export", "print the whole trail, to be verified elsewhere", cmd_audit_export},
        {"prune", "move old events to an archive", cmd_audit_prune},
        {0},
    };
    return options_dispatch("warden audit", table, argc, argv);
}

/* warden - the service and its command line. */
#include "common/program.h"
#include "warden/cli/commands.h"

static const struct subcommand commands[] = {
    {"dev", "run a private stack to try things on", cmd_dev},
    {"check", "print the verdicts of a rule file, with no server", cmd_check},
    {"rules", "lint, test and try out rules, and show those that were in force", cmd_rules},
    {"exec", "decide requests and run them in the sandbox, with no server", cmd_exec},
    {"doctor", "check that sandboxes work here, and name the fixes", cmd_doctor},
    {"submit", "publish requests to Kafka, and wait for their results", cmd_submit},
    {"mcp", "be an MCP server on standard input and output", cmd_mcp},
    {"hook", "judge the tool calls of Claude Code, Codex or Gemini CLI", cmd_hook},
    {"approvals", "list, show, approve and deny waiting requests", cmd_approvals},
    {"changes", "review what an agent has staged, or undo an apply", cmd_changes},
    {"grants", "list and revoke standing approvals", cmd_grants},
    {"audit", "read and verify the audit trail", cmd_audit},
    {"setup", "make this machine a lasting service, with Kafka and Postgres", cmd_setup},
    {"backup", "back that service up", cmd_backup},
    {"restore", "put that service back to a backup", cmd_restore},
    {"init", "write settings, keys and starter rules", cmd_init},
    {"serve", "run the warden", cmd_serve},
    {"migrate", "bring the database up to this version", cmd_migrate},
    {"recover", "make a restored database fit to serve again", cmd_recover},
    {"topics", "list or create the Kafka topics and ACLs that the rules need", cmd_topics},
    {"keygen", "make a signing key", cmd_keygen},
    {"user", "manage the accounts of people", cmd_user},
    {"agent", "list, freeze and run agents, and manage their tokens", cmd_agent},
    {"executor", "enrol, list and revoke executors", cmd_executor},
    {0},
};

int main(int argc, char **argv)
{
    program_start();
    return program_finish(options_dispatch("warden", commands, argc, argv));
}

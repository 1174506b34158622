/* commands - the subcommands of `warden`. Each returns the exit code.
 *
 * argv[0] is the command's own name. A command with subcommands has their table in the file of its
 * name, and those that stand in other files are listed here too.
 */
#pragma once
#include "common/options.h"

int cmd_agent(int argc, char **argv);
int cmd_approvals(int argc, char **argv);
int cmd_audit(int argc, char **argv);
int cmd_backup(int argc, char **argv);
int cmd_changes(int argc, char **argv);
int cmd_check(int argc, char **argv);
int cmd_dev(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_exec(int argc, char **argv);
int cmd_executor(int argc, char **argv);
int cmd_grants(int argc, char **argv);
int cmd_init(int argc, char **argv);
int cmd_keygen(int argc, char **argv);
int cmd_mcp(int argc, char **argv);
int cmd_hook(int argc, char **argv);
int cmd_migrate(int argc, char **argv);
int cmd_recover(int argc, char **argv);
int cmd_restore(int argc, char **argv);
int cmd_rules(int argc, char **argv);
int cmd_serve(int argc, char **argv);
int cmd_setup(int argc, char **argv);
int cmd_submit(int argc, char **argv);
int cmd_topics(int argc, char **argv);
int cmd_user(int argc, char **argv);

int cmd_agent_marks(int argc, char **argv);
int cmd_agent_run(int argc, char **argv);
int cmd_agent_unmark(int argc, char **argv);

int cmd_audit_export(int argc, char **argv);
int cmd_audit_erase(int argc, char **argv);
int cmd_audit_prune(int argc, char **argv);
int cmd_audit_verify(int argc, char **argv);

int cmd_mcp_import(int argc, char **argv);

int cmd_rules_init(int argc, char **argv);
int cmd_rules_lint(int argc, char **argv);
int cmd_rules_list(int argc, char **argv);
int cmd_rules_replay(int argc, char **argv);
int cmd_rules_show(int argc, char **argv);
int cmd_rules_suggest(int argc, char **argv);
int cmd_rules_test(int argc, char **argv);

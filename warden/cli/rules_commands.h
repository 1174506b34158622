/* rules_commands - the subcommands of `warden rules`, a file each. Each returns the exit code. */
#pragma once
#include "common/options.h"

int cmd_rules_lint(int argc, char **argv);
int cmd_rules_list(int argc, char **argv);
int cmd_rules_packs(int argc, char **argv);
int cmd_rules_show(int argc, char **argv);
int cmd_rules_test(int argc, char **argv);
int cmd_rules_replay(int argc, char **argv);
int cmd_rules_suggest(int argc, char **argv);
int cmd_rules_init(int argc, char **argv);

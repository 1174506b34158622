/* warden rules - tools for whoever writes the rules. */
#include "warden/cli/commands.h"

int cmd_rules(int argc, char **argv)
{
    static const struct subcommand commands[] = {
        {"lint", "load the rules, and warn of likely mistakes", cmd_rules_lint},
        {"test", "run files of cases, and find the rules that none reaches", cmd_rules_test},
        {"packs", "list the built-in rule packs, or print one", cmd_rules_packs},
        {"list", "list the rule sets that have been in force", cmd_rules_list},
        {"show", "print one of them", cmd_rules_show},
        {"replay", "show the past verdicts that a draft would change", cmd_rules_replay},
        {"suggest", "print rules that would have spared prompts", cmd_rules_suggest},
        {"init", "draft a rule file from calls or tool definitions", cmd_rules_init},
        {0},
    };
    return options_dispatch("warden rules", commands, argc, argv);
}

/* warden rules - tools for whoever writes the rules. */
#include "common/embedded.h"
#include "common/log.h"
#include "warden/cli/commands.h"
#include "warden/policy/set/source.h"

#include <stdio.h>

#define FOLDER STR(SOURCE_PACKS)

static const char packs_usage[] =
    "usage: warden rules packs [NAME]\n"
    "\n"
    "Lists the packs that `include` takes by name, or prints one, to read or to copy.\n"
    "\n"
    "Example: warden rules packs kubernetes > my-kubernetes.yaml";

static int run_packs(int argc, char **argv)
{
    const char *wanted = options_parse(&(struct options){packs_usage, NULL, 0, 1}, argc, argv)[0];
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        const struct str path = str_from(file->path), text = embedded_content(file);
        if (!str_starts(path, FOLDER))
            continue;
        const struct str name = str_slice(path, FOLDER.len, path.len - STR(".yaml").len);
        if (!wanted) {
            const struct str summary = str_slice(text, STR("# ").len, str_find(text, STR("\n")));
            printf("%-14.*s %.*s\n", STR_ARG(name), STR_ARG(summary));
        } else if (str_is(name, wanted)) {
            printf("%.*s", STR_ARG(text));
            return EXIT_DONE;
        }
    }
    if (wanted)
        log_error("there is no pack \"%s\"; `warden rules packs` lists them", wanted);
    return wanted ? EXIT_USAGE : EXIT_DONE;
}

int cmd_rules(int argc, char **argv)
{
    static const struct subcommand commands[] = {
        {"lint", "load the rules, and warn of likely mistakes", cmd_rules_lint},
        {"test", "run files of cases, and find the rules that none reaches", cmd_rules_test},
        {"packs", "list the built-in rule packs, or print one", run_packs},
        {"list", "list the rule sets that have been in force", cmd_rules_list},
        {"show", "print one of them", cmd_rules_show},
        {"replay", "show the past verdicts that a draft would change", cmd_rules_replay},
        {"suggest", "print rules that would have spared prompts", cmd_rules_suggest},
        {"init", "draft a rule file from calls or tool definitions", cmd_rules_init},
        {0},
    };
    return options_dispatch("warden rules", commands, argc, argv);
}

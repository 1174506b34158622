/* warden rules replay - the verdicts of the past that a draft would change. */
#include "warden/authoring/replay.h"
#include "warden/cli/commands.h"
#include "warden/cli/request_log_args.h"

static const char usage[] =
    "usage: warden rules replay NEW [--since WHEN] [--agent NAME] [--from FILE] [--rules OLD] "
    "[--json]\n"
    "\n"
    "Judges past requests by the rules NEW, each at its own time, and prints the verdicts that\n"
    "would change, loosened ones first. Nothing runs, and nothing is changed.\n"
    "\n" REQUEST_LOG_ARGS_USAGE
    "  --rules OLD    compare with these rules, and not with the recorded verdicts\n"
    "  --json         a line of JSON for each change\n"
    "\n"
    "Exits with 0 if no verdict changes, 1 if one does, and 2 for bad rules, usage or input.\n"
    "\n"
    "Example: warden rules replay draft.yaml --since 7d";

int cmd_rules_replay(int argc, char **argv)
{
    CLEANUP(request_log_args_close) struct request_log_args source = {0};
    struct replay replay = {0};
    const char *old_path = NULL;
    const struct option_spec specs[] = {
        REQUEST_LOG_ARGS_SPECS(source),
        {"rules", .value = &old_path},
        {"json", .given = &replay.as_json},
        {0},
    };
    char **operands = options_parse(&(struct options){usage, specs, 1, 1}, argc, argv);

    struct error err = {0};
    CLEANUP(rules_freep) struct rules *draft = NULL;
    CLEANUP(rules_freep) struct rules *old = NULL;
    if (!rules_load(operands[0], &draft, &err) || (old_path && !rules_load(old_path, &old, &err)) ||
        !request_log_args_open(&source, old ? old : draft, &err))
        return options_fail(EXIT_USAGE, &err);
    replay.draft = draft;
    replay.old = old;
    if (!replay_run(&replay, &source.log, &err))
        return options_fail(EXIT_USAGE, &err);
    request_log_args_report(&source);
    for (size_t i = 0; i < REPLAY_CHANGES; i++)
        if (replay.counts[i] > 0)
            return EXIT_NOT_DONE;
    return EXIT_DONE;
}

/* warden rules suggest - rules that would have spared prompts, and those that never fired. */
#include "common/io.h"
#include "warden/authoring/suggest.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/request_log_args.h"

#include <unistd.h>

static const char usage[] =
    "usage: warden rules suggest [--rules PATH] [--since WHEN] [--agent NAME] [--from FILE] "
    "[--min N]\n"
    "\n"
    "Prints, as YAML, narrow rules that would have spared the prompts that people approved and\n"
    "let nothing through that was refused, and the rules that never fired. It changes nothing.\n"
    "\n"
    "  --rules PATH   the present rules; default the setting rules\n" REQUEST_LOG_ARGS_USAGE
    "  --min N        leave out what spares fewer prompts; default 3\n"
    "\n"
    "Example: warden rules suggest --rules rules.yaml --since 30d";

static bool load_rules(const char *path, const char *config_path, struct rules **out,
                       struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct str found;
    return args_find_rules(&arena, path, config_path, &found, err) &&
           rules_load(found.ptr, out, err);
}

static bool read_least(const char *text, int64_t *least, struct error *err)
{
    return (str_to_int(str_from(text), least) && *least > 0) ||
           fail(err, ERR_INVALID, "--min takes a number of prompts, from 1");
}

int cmd_rules_suggest(int argc, char **argv)
{
    CLEANUP(request_log_args_close) struct request_log_args source = {0};
    const char *path = NULL, *min = "3";
    const struct option_spec specs[] = {
        REQUEST_LOG_ARGS_SPECS(source),
        {"rules", .value = &path},
        {"min", .value = &min},
        {0},
    };
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);

    struct error err = {0};
    int64_t least = 0;
    struct str text;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(buf_release) struct buf out = buf_with_limit(256 * MIB);
    if (!read_least(min, &least, &err) || !load_rules(path, source.config_path, &rules, &err) ||
        !request_log_args_open(&source, rules, &err) ||
        !suggest_write(&out, rules, &source.log, least, &err) || !buf_finish(&out, &text, &err) ||
        !io_write_all(STDOUT_FILENO, text, &err))
        return options_fail(EXIT_USAGE, &err);
    request_log_args_report(&source);
    return EXIT_DONE;
}

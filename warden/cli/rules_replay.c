/* warden rules replay and suggest - the commands that judge past requests again. */
#include "common/io.h"
#include "common/log.h"
#include "warden/audit/query.h"
#include "warden/authoring/replay.h"
#include "warden/authoring/request_log.h"
#include "warden/authoring/suggest.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"

#include <inttypes.h>
#include <unistd.h>

/* The flags that say which requests to read, and the log that they open. */
struct log_source {
    const char *from, *since, *agent, *config_path;
    struct database db;
    struct request_log log;
};

// clang-format off
#define LOG_SPECS(source)                                 \
    {"from", .value = &(source).from},                    \
    {"since", .value = &(source).since},                  \
    {"agent", .value = &(source).agent},                  \
    {"approve", .given = &(source).log.assumes_approval}, \
    {"config", .value = &(source).config_path}
// clang-format on

#define LOG_USAGE                                                                           \
    "  --since WHEN   a span such as 7d, or an RFC 3339 time; default all\n"                \
    "  --agent NAME   only this agent's requests, and the lines that name no agent\n"       \
    "  --from FILE    JSON Lines in place of the audit trail; - is standard input\n"        \
    "  --approve      a line without \"status\" counts as approved, if it is asked about\n" \
    "  --config FILE  needs the setting postgres, unless --from is given\n"

/* Lines that name no agent belong to the only one of `rules`, if it has no more. */
static bool open_log(struct log_source *source, const struct rules *rules, struct error *err)
{
    struct request_log *log = &source->log;
    log->agent = log->default_agent = str_from(source->agent);
    if (!source->agent && rules_agent_count(rules) == 1)
        log->default_agent = rules_agent_at(rules, 0)->name;
    if (source->since && !query_read_time(str_from(source->since), &log->since, err))
        return fail(err, ERR_INVALID, "--since %s", err->text);
    if (source->from)
        return request_log_open_file(log, source->from, err);
    if (log->assumes_approval)
        return fail(err, ERR_INVALID, "--approve needs --from: the audit trail has the answers");
    log->txn = &source->db.txn;
    return database_open(&source->db, source->config_path, DATABASE_READ, err);
}

/* After reading: warns of what was passed over, and of a log with nothing in it. */
static void warn_of_log(const struct log_source *source)
{
    const struct request_log *log = &source->log;
    if (log->malformed > 0)
        log_warning("passed over %" PRId64
                    " malformed, which no rules would accept; the first is %s",
                    log->malformed, log->first_malformed.text);
    if (log->count == 0)
        log_warning("no request was found%s",
                    source->since || source->agent ? "; check --since and --agent" : "");
}

static void close_log(struct log_source *source)
{
    request_log_close(&source->log);
    database_close(&source->db);
}

static const char replay_usage[] =
    "usage: warden rules replay NEW [--since WHEN] [--agent NAME] [--from FILE] [--rules OLD] "
    "[--json]\n"
    "\n"
    "Judges past requests by the rules NEW, each at its own time, and prints the verdicts that\n"
    "would change, loosened ones first. Nothing runs, and nothing is changed.\n"
    "\n" LOG_USAGE "  --rules OLD    compare with these rules, and not with the recorded verdicts\n"
    "  --json         a line of JSON for each change\n"
    "\n"
    "Exits with 0 if no verdict changes, 1 if one does, and 2 for bad rules, usage or input.\n"
    "\n"
    "Example: warden rules replay draft.yaml --since 7d";

int cmd_rules_replay(int argc, char **argv)
{
    CLEANUP(close_log) struct log_source source = {0};
    struct replay replay = {0};
    const char *old_path = NULL;
    const struct option_spec specs[] = {
        LOG_SPECS(source),
        {"rules", .value = &old_path},
        {"json", .given = &replay.as_json},
        {0},
    };
    char **operands = options_parse(&(struct options){replay_usage, specs, 1, 1}, argc, argv);

    struct error err = {0};
    CLEANUP(rules_freep) struct rules *draft = NULL;
    CLEANUP(rules_freep) struct rules *old = NULL;
    if (!rules_load(operands[0], &draft, &err) || (old_path && !rules_load(old_path, &old, &err)) ||
        !open_log(&source, old ? old : draft, &err))
        return options_fail(EXIT_USAGE, &err);
    replay.draft = draft;
    replay.old = old;
    if (!replay_run(&replay, &source.log, &err))
        return options_fail(EXIT_USAGE, &err);
    warn_of_log(&source);
    for (size_t i = 0; i < REPLAY_CHANGES; i++)
        if (replay.counts[i] > 0)
            return EXIT_NOT_DONE;
    return EXIT_DONE;
}

static const char suggest_usage[] =
    "usage: warden rules suggest [--rules PATH] [--since WHEN] [--agent NAME] [--from FILE] "
    "[--min N]\n"
    "\n"
    "Prints, as YAML, narrow rules that would have spared the prompts that people approved and\n"
    "let nothing through that was refused, and the rules that never fired. It changes nothing.\n"
    "\n"
    "  --rules PATH   the present rules; default the setting rules\n" LOG_USAGE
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
    CLEANUP(close_log) struct log_source source = {0};
    const char *path = NULL, *min = "3";
    const struct option_spec specs[] = {
        LOG_SPECS(source),
        {"rules", .value = &path},
        {"min", .value = &min},
        {0},
    };
    options_parse(&(struct options){suggest_usage, specs, 0, 0}, argc, argv);

    struct error err = {0};
    int64_t least = 0;
    struct str text;
    CLEANUP(rules_freep) struct rules *rules = NULL;
    CLEANUP(buf_release) struct buf out = buf_with_limit(256 * MIB);
    if (!read_least(min, &least, &err) || !load_rules(path, source.config_path, &rules, &err) ||
        !open_log(&source, rules, &err) || !suggest_write(&out, rules, &source.log, least, &err) ||
        !buf_finish(&out, &text, &err) || !io_write_all(STDOUT_FILENO, text, &err))
        return options_fail(EXIT_USAGE, &err);
    warn_of_log(&source);
    return EXIT_DONE;
}

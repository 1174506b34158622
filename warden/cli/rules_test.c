/* warden rules test - hold the rules to files of cases. */
#include "common/clock.h"
#include "common/text.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/local/offline_check.h"
#include "warden/cli/print.h"
#include "warden/cli/verdict_text.h"
#include "warden/policy/cases.h"
#include "warden/policy/explain/trace.h"
#include "warden/policy/yaml_member.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

static const char usage[] =
    "usage: warden rules test [--rules PATH] [--strict] [--packs] [FILE...]\n"
    "\n"
    "Decides the cases of each FILE, explains those that fail, and lists the rules that no case\n"
    "reaches. Nothing runs. Without FILE it takes NAME.cases.yaml beside the rule file NAME.yaml,\n"
    "or every *.cases.yaml of a rules folder.\n"
    "\n"
    "  --rules PATH  the rule file or folder (default: the setting `rules`)\n"
    "  --strict      fail if there is a rule that no case reaches\n"
    "  --packs       count the rules of built-in packs too\n"
    "\n"
    "Exits with 0 if all pass, 1 if not, and 2 for bad rules, cases or usage.\n"
    "\n"
    "Example, with this in rules.cases.yaml: warden rules test --rules rules.yaml\n"
    "  cases:\n"
    "    - {tool: shell, parameters: {command: rm -rf /}, expect: deny}";

struct test_run {
    struct offline offline;
    const struct node *rules; /* the set's list of them */
    bool *reached;            /* for each of those */
    size_t passed, failed;
};

static void note_reached(const struct test_run *run, const struct trace *trace)
{
    for (size_t i = 0; i < trace->rule_count; i++) {
        if (trace->rules[i].outcome != TRACE_MATCHED)
            continue;
        size_t place = 0;
        NODE_EACH (rule, run->rules)
            run->reached[place++] |= rule == trace->rules[i].rule->node;
    }
}

static bool print_failure(const struct rule_case *c, const struct error *why,
                          const struct decision *decision, const struct trace *trace,
                          struct error *err)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    text_add_visible(&out, str_from(why->text), TEXT_ONE_LINE);
    buf_add_text(&out, c->name.len > 0 ? ": " : "");
    text_add_visible(&out, c->name, TEXT_ONE_LINE);
    buf_add_byte(&out, '\n');
    verdict_text_add(&out, c->request.tool_name, decision, trace);
    return print_line(&out, err);
}

static bool run_once(struct test_run *run, const struct rule_case *c, int64_t round, bool *passed,
                     struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    CLEANUP(arena_release) struct arena notes = arena_with_limit(REQUEST_ARENA_BYTES);
    struct trace trace = {.arena = &notes, .is_detailed = true};
    const struct offline_question question = {c->agent,    &c->request, c->now_ms,  c->if_allowed,
                                              c->if_asked, &trace,      c->changes, c->task};
    struct decision decision = {.verdict = VERDICT_INVALID, .reason = c->malformed};
    if (c->malformed.len == 0 && !offline_decide(&run->offline, &question, &arena, &decision, err))
        return false;
    note_reached(run, &trace);
    struct error why;
    *passed = cases_compare(c, &decision, &why);
    if (!*passed && c->times > 1)
        error_set(&why, why.kind, "%s in round %" PRId64, why.text, round);
    return *passed || print_failure(c, &why, &decision, &trace, err);
}

static bool run_case(struct test_run *run, const struct rule_case *c, struct error *err)
{
    bool passed = true;
    for (int64_t round = 1; passed && round <= c->times; round++)
        if (!run_once(run, c, round, &passed, err))
            return false;
    ++*(passed ? &run->passed : &run->failed);
    return true;
}

static bool run_file(struct test_run *run, const char *path, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(512 * MIB);
    const struct node *root = NULL;
    struct rule_cases cases;
    if (!node_load(&arena, path, &root, err) ||
        !cases_load(&arena, run->offline.rules, root, clock_now(), &cases, err))
        return false;
    offline_forget(&run->offline);
    for (size_t i = 0; i < cases.count; i++)
        if (!run_case(run, &cases.items[i], err))
            return false;
    return true;
}

static bool run_files_beside(struct test_run *run, struct arena *arena, struct str path,
                             struct error *err)
{
    struct str_list files = {0};
    if (!source_is_folder(path.ptr)) {
        const char *dot = strrchr(path.ptr, '.');
        const size_t stem = dot && !strchr(dot, '/') ? (size_t)(dot - path.ptr) : path.len;
        return arena_printf(arena, &path, err, "%.*s" SOURCE_CASES, (int)stem, path.ptr) &&
               run_file(run, path.ptr, err);
    }
    if (!source_list(arena, path.ptr, SOURCE_CASE_FILES, &files, err))
        return false;
    for (size_t i = 0; i < files.count; i++)
        if (!run_file(run, files.items[i].ptr, err))
            return false;
    return files.count > 0 ||
           fail(err, ERR_INVALID, "the folder %s has no *" SOURCE_CASES, path.ptr);
}

/* A rule whose `contained` or `writes_directly` fits none of its tools needs no case. */
static bool fits_a_tool(const struct rules *rules, const struct node *map)
{
    ONE_OR_EACH (name, node_get(map, "tool")) {
        const struct tool *tool = rules_tool(rules, name->text);
        tool = tool->watching ? tool->watching : tool;
        const struct rule *rule =
            names_find(node_get(map, "id")->text, tool->rules, tool->rule_count, sizeof *rule);
        if (!(rule->tool_blockers & ~(unsigned)BLOCKED_BY_CALLER_RUNS))
            return true;
    }
    return false;
}

static size_t print_unreached(const struct test_run *run, bool with_packs)
{
    size_t place = 0, count = 0;
    NODE_EACH (rule, run->rules) {
        if (run->reached[place++] || !fits_a_tool(run->offline.rules, rule) ||
            (!with_packs && source_of(rules_sources(run->offline.rules), rule)->built_in))
            continue;
        text_print(str_from(rule->file), TEXT_ONE_LINE);
        printf(":%zu:%zu: no case reaches the rule \"%s\"\n", rule->line, rule->column,
               node_get(rule, "id")->text.ptr);
        count++;
    }
    return count;
}

int cmd_rules_test(int argc, char **argv)
{
    const char *given = NULL;
    bool strict = false, with_packs = false;
    const struct option_spec specs[] = {
        {"rules", .value = &given},
        {"strict", .given = &strict},
        {"packs", .given = &with_packs},
        {0},
    };
    char **files = options_parse(&(struct options){usage, specs, 0, INT_MAX}, argc, argv);

    struct error err = {0};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct str path;
    if (!args_find_rules(&arena, given, NULL, &path, &err) || !rules_load(path.ptr, &rules, &err))
        return options_fail(EXIT_USAGE, &err);
    struct test_run run = {.offline.rules = rules, .rules = node_get(rules_tree(rules), "rules")};
    run.reached = ARENA_NEW(&arena, bool, run.rules ? run.rules->count : 0, &err);
    bool ran = run.reached && (*files || run_files_beside(&run, &arena, path, &err));
    for (; ran && *files; files++)
        ran = run_file(&run, *files, &err);
    offline_release(&run.offline);
    if (!ran)
        return options_fail(EXIT_USAGE, &err);

    const size_t unreached = print_unreached(&run, with_packs);
    printf("%zu passed, %zu failed, %zu rule%s not reached\n", run.passed, run.failed, unreached,
           unreached == 1 ? "" : "s");
    return run.failed > 0 || (strict && unreached > 0) ? EXIT_NOT_DONE : EXIT_DONE;
}

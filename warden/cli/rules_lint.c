/* warden rules lint - load the rules, and warn of what is unlikely to be meant. */
#include "common/text.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/print.h"
#include "warden/policy/lint/lint.h"

#include <stdio.h>

static const char usage[] =
    "usage: warden rules lint [--packs] [--json] [[--rules] PATH]\n"
    "\n"
    "Loads a rule file or folder (default: the setting `rules`), and warns of\n"
    "\n"
    "  hidden          a rule that another keeps from ever deciding\n"
    "  never-allowed   a tool that nothing can allow\n"
    "  shell           an allow for a shell, an interpreter or a wrapper such as env or xargs\n"
    "  runaway         a regular expression that some text makes too slow to evaluate\n"
    "  writable-rules  a mount through which a job can change the rules\n"
    "\n"
    "A comment such as `# lint-ok: shell`, on the line or above it, accepts a warning.\n"
    "\n"
    "  --packs  warn of what is in built-in packs too\n"
    "  --json   print a line of JSON for each warning\n"
    "\n"
    "Exits with 0 if there is no warning, 1 if there is, and 2 if the rules do not load.\n"
    "\n"
    "Example: warden rules lint rules.yaml";

static bool print_warning(const struct lint_warning *warning, bool as_json, struct error *err)
{
    const struct node *place = warning->place;
    if (as_json) {
        CLEANUP(doc_release) struct doc doc = doc_new_object(16 * MIB);
        doc_text(doc, "file", place->file);
        doc_int(doc, "line", (int64_t)place->line);
        doc_int(doc, "column", (int64_t)place->column);
        doc_text(doc, "code", warning->code);
        doc_string(doc, "text", warning->text);
        return print_json(doc, err);
    }
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    text_add_visible(&out, str_from(place->file), TEXT_ONE_LINE);
    buf_printf(&out, ":%zu:%zu: warning: ", place->line, place->column);
    text_add_visible(&out, warning->text, TEXT_ONE_LINE);
    buf_printf(&out, " [%s]", warning->code);
    return print_line(&out, err);
}

int cmd_rules_lint(int argc, char **argv)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(256 * MIB);
    struct lint lint = {.arena = &arena};
    const char *given = NULL;
    bool as_json = false;
    const struct option_spec specs[] = {
        {"rules", .value = &given},
        {"packs", .given = &lint.in_packs},
        {"json", .given = &as_json},
        {0},
    };
    const char *operand = options_parse(&(struct options){usage, specs, 0, 1}, argc, argv)[0];

    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct str path;
    if ((given && operand && !fail(&err, ERR_INVALID, "name the rules once")) ||
        !args_find_rules(&arena, operand ? operand : given, NULL, &path, &err) ||
        !rules_load(path.ptr, &rules, &err))
        return options_fail(EXIT_USAGE, &err);
    lint.rules = rules;
    if (!lint_all(&lint, &err))
        return options_fail(EXIT_USAGE, &err);
    for (size_t i = 0; i < lint.count; i++)
        if (!print_warning(&lint.warnings[i], as_json, &err))
            return options_fail(EXIT_USAGE, &err);
    if (!as_json)
        printf("%zu warning%s; the rule set's digest is %.*s\n", lint.count,
               lint.count == 1 ? "" : "s", STR_ARG(rules_digest(rules)));
    return lint.count > 0 ? EXIT_NOT_DONE : EXIT_DONE;
}

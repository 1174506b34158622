/* warden rules list, warden rules show - the rule sets that have been in force. */
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/cli/database.h"
#include "warden/cli/print.h"
#include "warden/store/rule_sets.h"

#include <inttypes.h>
#include <stdio.h>

static const char list_usage[] =
    "usage: warden rules list [--json] [--config FILE]\n"
    "\n"
    "Lists the rule sets that wardens have put in force, the last loaded first.\n"
    "\n"
    "Example: warden rules list --json | jq -r .digest";

static const char show_usage[] =
    "usage: warden rules show DIGEST [NAME] [--config FILE]\n"
    "\n"
    "Prints the files of a stored rule set, having checked them against its digest.\n"
    "DIGEST is the `rule_set` of a decision in the audit trail, or a start of it.\n"
    "With NAME, a file's path or the end of it, prints that file alone, byte for byte.\n"
    "\n"
    "Example: warden rules show 3f9a2c rules.yaml | diff - rules.yaml";

static bool print_set(const struct rule_set *set, bool as_json, struct error *err)
{
    if (as_json) {
        CLEANUP(doc_release) struct doc doc = doc_new_object(MIB);
        doc_string(doc, "digest", set->digest);
        doc_text(doc, "first_loaded_at", clock_format(set->first_loaded_at).text);
        doc_text(doc, "last_loaded_at", clock_format(set->last_loaded_at).text);
        doc_int(doc, "files", set->file_count);
        doc_string(doc, "first_file", set->first_file);
        return print_json(doc, err);
    }
    CLEANUP(buf_release) struct buf out = buf_with_limit(MIB);
    text_add_visible(&out, str_slice(set->digest, 0, 16), TEXT_ONE_LINE);
    buf_printf(&out, "  loaded %s  ", clock_format(set->last_loaded_at).text);
    text_add_visible(&out, set->first_file, TEXT_ONE_LINE);
    if (set->file_count > 1)
        buf_printf(&out, " and %" PRId64 " more", set->file_count - 1);
    return print_line(&out, err);
}

static bool list_sets(struct database *db, bool as_json, struct error *err)
{
    struct rule_set *sets = NULL;
    size_t count = 0;
    if (!rule_sets_list(&db->txn, STR(""), &sets, &count, err))
        return false;
    if (count == 0 && !as_json)
        log_info("no warden has loaded any rules yet");
    for (size_t i = 0; i < count; i++)
        if (!print_set(&sets[i], as_json, err))
            return false;
    return true;
}

int cmd_rules_list(int argc, char **argv)
{
    return database_run_list(list_sets, list_usage, argc, argv);
}

static bool read_set(struct txn *txn, const char *prefix, struct sources *out, struct error *err)
{
    struct rule_set *sets = NULL;
    size_t count = 0;
    struct digest digest;
    if (!rule_sets_list(txn, str_from(prefix), &sets, &count, err))
        return false;
    if (count != 1)
        return fail(err, ERR_INVALID,
                    "%s rule set has a digest that starts with \"%s\"; see "
                    "`warden rules list`",
                    count ? "more than one" : "no", prefix);
    return rule_sets_read(txn, sets->digest, out, err) && source_digest(out, &digest, err) &&
           (str_is(sets->digest, digest.hex) ||
            fail(err, ERR_INVALID, "the stored files were changed: they no longer give %s",
                 sets->digest.ptr));
}

static bool is_named(struct str path, struct str name)
{
    return str_ends(path, name) &&
           (path.len == name.len || path.ptr[path.len - name.len - 1] == '/');
}

static bool print_file(const struct sources *sources, const char *name, struct error *err)
{
    const struct source *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < sources->count; i++) {
        if (is_named(sources->items[i].name, str_from(name))) {
            found = &sources->items[i];
            count++;
        }
    }
    if (count != 1)
        return fail(err, ERR_INVALID, "%s file of the set is named \"%s\"",
                    count ? "more than one" : "no", name);
    return fwrite(found->text.ptr, 1, found->text.len, stdout) == found->text.len ||
           fail_errno(err, "cannot write");
}

static void print_all(const struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        printf("%s# ==> ", i > 0 ? "\n" : "");
        text_print(sources->items[i].name, TEXT_ONE_LINE);
        puts(" <==");
        for (struct str rest = sources->items[i].text, line; rest.len > 0;) {
            str_cut(rest, '\n', &line, &rest);
            text_print(str_slice(line, 0, line.len - str_ends(line, STR("\r"))), TEXT_KEEP_LINES);
            putchar('\n');
        }
    }
}

int cmd_rules_show(int argc, char **argv)
{
    const struct args args = args_parse(show_usage, NULL, 1, 2, argc, argv);
    char **operands = args.operands;
    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    struct sources sources = {0};
    if (!database_open(&db, args.config_path, DATABASE_READ, &err) ||
        !read_set(&db.txn, operands[0], &sources, &err) ||
        (operands[1] && !print_file(&sources, operands[1], &err)))
        return options_fail(EXIT_NOT_DONE, &err);
    if (!operands[1])
        print_all(&sources);
    return EXIT_DONE;
}

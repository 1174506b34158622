#include "warden/cli/doctor/doctor.h"
#include "warden/policy/rules.h"
#include "warden/policy/run/run.h"
#include "warden/policy/run/sql.h"
#include "warden/policy/types/sql.h"

#include <stdlib.h>

static bool admits_only_reads(const struct rule *rule, const struct parameter *statement)
{
    for (size_t i = 0; i < rule->when.count; i++)
        if (rule->when.conditions[i]->declared == statement)
            return type_sql_admits_only_reads(rule->when.conditions[i]);
    return false;
}

static bool may_write(const struct tool *tool, const struct sql_run *run)
{
    if (!run->parameter)
        return run->statement.access != SQL_READ;
    for (size_t i = 0; i < tool->rule_count; i++)
        if (tool->rules[i].then != THEN_DENY && !admits_only_reads(&tool->rules[i], run->parameter))
            return true;
    return false;
}

/* The rule file's secrets are for `warden exec` and `warden dev`, and may not be at hand here. */
static bool offer_secrets(struct arena *arena, const struct secret_list *all, struct names wanted,
                          struct error *err)
{
    struct secret *found = NULL;
    size_t count = 0;
    struct str text;
    for (size_t i = 0; all && i < wanted.count; i++) {
        const struct secret *secret = secret_find(*all, wanted.items[i]);
        if (!secret || !secret_read(arena, secret, &text, err))
            continue;
        if (!ARENA_PUSH(arena, found, count, err))
            return false;
        found[count - 1] = *secret;
    }
    return count == 0 || (secret_list_text(arena, (struct secret_list){found, count}, &text, err) &&
                          (setenv("WARDEN_EXECUTOR_SECRETS", text.ptr, 0) == 0 ||
                           fail_errno(err, "cannot pass the secrets on")));
}

bool doctor_prepare_databases(struct arena *arena, const struct rules *rules, bool with_secrets,
                              struct str *read_only, struct error *err)
{
    struct names used = {0}, written = {0};
    for (size_t i = 0; i < rules_tool_count(rules); i++) {
        const struct tool *tool = rules_tool_at(rules, i);
        const struct sql_run *run = run_sql(tool->run);
        if (run && (!names_add_once(arena, &used, run->secret, err) ||
                    (may_write(tool, run) && !names_add_once(arena, &written, run->secret, err))))
            return false;
    }
    CLEANUP(buf_release) struct buf names = buf_with_limit(MIB);
    for (size_t i = 0; i < used.count; i++)
        if (!str_list_has(names_list(written), used.items[i]))
            buf_printf(&names, "%s%.*s", names.len ? " " : "", STR_ARG(used.items[i]));
    return arena_copy_buf(arena, &names, read_only, err) &&
           (!with_secrets || offer_secrets(arena, rules_secrets(rules), used, err));
}

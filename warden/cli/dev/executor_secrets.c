#include "warden/cli/dev/executor_secrets.h"

#include "warden/cli/dev/settings.h"

#include <stdlib.h>

#define SETTING "WARDEN_EXECUTOR_SECRETS"

static bool announce(struct arena *arena, struct secret_list list, bool *changed, struct error *err)
{
    struct str text;
    if (!secret_list_text(arena, list, &text, err))
        return false;
    *changed = !str_equal(text, str_from(getenv(SETTING)));
    return settings_set(SETTING, text.ptr, err);
}

/* The rule file's secrets or, if it has no such section, those of the setting. */
static bool find_list(const struct executor_secrets *secrets, struct arena *arena,
                      const struct rules *rules, struct secret_list *out, struct error *err)
{
    if (rules_secrets(rules)) {
        *out = *rules_secrets(rules);
        return true;
    }
    const struct str text = secrets->setting;
    const struct node *map = NULL;
    return (!text.len || node_parse(arena, SETTING, text, &map, err)) &&
           secret_list_load(arena, map, out, err);
}

bool executor_secrets_open(struct executor_secrets *secrets, struct arena *arena,
                           const struct rules *rules, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(32 * MIB);
    struct secret_list list;
    struct str value;
    if (!arena_copy(arena, str_from(getenv(SETTING)), &secrets->setting, err) ||
        !find_list(secrets, &scratch, rules, &list, err))
        return false;
    for (size_t i = 0; i < list.count; i++)
        if (!secret_read(&scratch, &list.items[i], &value, err))
            return false;
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.items[i].variable.ptr, *text = name ? getenv(name) : NULL;
        if (!text)
            continue;
        struct str *kept = ARENA_PUSH(arena, secrets->variables, secrets->count, err);
        if (!kept || !arena_printf(arena, kept, err, "%s=%s", name, text))
            return false;
        unsetenv(name);
    }
    bool changed;
    return announce(&scratch, list, &changed, err);
}

static bool has_variable(const struct executor_secrets *secrets, struct str wanted)
{
    struct str name, value;
    for (size_t i = 0; i < secrets->count; i++)
        if (str_cut(secrets->variables[i], '=', &name, &value) && str_equal(name, wanted))
            return true;
    return false;
}

bool executor_secrets_reload(const struct executor_secrets *secrets, const struct rules *rules,
                             bool *changed, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(32 * MIB);
    struct secret_list list;
    if (!find_list(secrets, &scratch, rules, &list, err))
        return false;
    for (size_t i = 0; i < list.count; i++) {
        const struct secret *secret = &list.items[i];
        struct str value;
        if (secret->file.len && !secret_read(&scratch, secret, &value, err))
            return false;
        if (secret->variable.len && !has_variable(secrets, secret->variable))
            return fail(
                err, ERR_INVALID,
                "the secret \"%s\" is in a new variable; set %s and start `warden dev` again",
                secret->name.ptr, secret->variable.ptr);
    }
    return announce(&scratch, list, changed, err);
}

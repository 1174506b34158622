/* "$name" where "${name}" was meant: the job would get those very characters. */
#include "warden/policy/lint/lint.h"

#include <ctype.h>

/* Whether the text has `lead` and then the whole name. */
static bool mentions(struct str text, struct str lead, struct str name)
{
    while (text.len > 0) {
        text = str_skip(text, str_find(text, lead) + lead.len);
        const struct str after = str_skip(text, name.len);
        const bool goes_on =
            after.len > 0 && (isalnum((unsigned char)after.ptr[0]) || after.ptr[0] == '_');
        if (str_starts(text, name) && !goes_on)
            return true;
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static const struct node *find(const struct node *node, struct str lead, struct str name)
{
    const struct node *found = node && mentions(node->text, lead, name) ? node : NULL;
    for (const struct node *part = node_first(node); part && !found; part = part->next)
        found = find(part, lead, name);
    return found;
}

bool lint_placeholders(struct lint *lint, const struct tool *tool, const struct node *declaration,
                       struct error *err)
{
    (void)tool;
    NODE_EACH (parameter, node_get(declaration, "parameters")) {
        const struct str name = parameter->key->text;
        const struct node *bare = find(node_get(declaration, "run"), STR("$"), name);
        /* A script may well have a variable that is named after the parameter that fills it. */
        if (bare && !find(declaration, STR("${"), name) &&
            !lint_warn(lint, bare, "placeholder", err,
                       "$%.*s stays as it is written; for the parameter, write ${%.*s}",
                       STR_ARG(name), STR_ARG(name)))
            return false;
    }
    return true;
}

/* Names for which a model API refuses the whole request, with all the other tools in it. */
#include "warden/policy/catalog.h"
#include "warden/policy/lint/lint.h"

bool lint_names(struct lint *lint, const struct tool *tool, const struct node *declaration,
                struct error *err)
{
    if (!catalog_is_model_name(tool->name) &&
        !lint_warn(lint, declaration->key, "name", err,
                   "model APIs refuse every request that lists a tool named %.*s; use 1 to %d of "
                   "A-Za-z0-9_-, with a letter or _ first",
                   STR_ARG(tool->name), CATALOG_NAME_MAX_BYTES))
        return false;
    NODE_EACH (parameter, node_get(declaration, "parameters"))
        if (!str_is_name(parameter->key->text, "_.-", CATALOG_NAME_MAX_BYTES) &&
            !lint_warn(lint, parameter->key, "name", err,
                       "some model APIs refuse every request that lists a parameter of this name; "
                       "use 1 to %d of A-Za-z0-9_.-, and give the tool its own name in \"run\"",
                       CATALOG_NAME_MAX_BYTES))
            return false;
    return true;
}

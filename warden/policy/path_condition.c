#include "warden/policy/path_condition.h"

#include "warden/policy/syntax/path.h"
#include "warden/policy/types/type.h"

static const struct parameter any_path = {.name = STR_INIT("path"), .type = &type_path};

bool path_condition_load(struct arena *arena, const struct node *node, const struct condition **out,
                         struct error *err)
{
    return condition_load(&(struct condition_site){.arena = arena}, &any_path, node, out, err);
}

bool path_condition_holds(struct arena *arena, const struct condition *condition, struct str path,
                          const struct scope *scope, bool *holds, struct error *err)
{
    struct value value = {.declared = &any_path, .present = true};
    if (!path_fold(arena, (struct str){0}, path, &value.text, err))
        return fail(err, err->kind, "the path %s", err->text);
    return condition_holds(&(struct judging){.arena = arena, .scope = scope}, condition, &value,
                           holds, err);
}

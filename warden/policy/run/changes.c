#include "warden/policy/run/kind.h"
#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"

struct changes_run {
    struct str action;
    const struct parameter *parameter; /* that has the paths; or else: */
    struct str_list paths;             /* none: all */
};

static bool load_parameter(struct arena *arena, const struct parameter *parameters,
                           const struct node *node, struct changes_run *run, struct error *err)
{
    struct template template;
    if (!template_load_optional(arena, parameters, node, &template, err))
        return false;
    const struct parameter *sole = run->parameter = template_sole_parameter(&template);
    return (sole && sole->first.count == 0 &&
            (sole->items ? sole->items : sole)->type == &type_path) ||
           node_fail(node, err,
                     "expected a list of fixed paths, or one parameter that is a path or a list of "
                     "paths, as in '${paths}'");
}

static bool load_changes(struct arena *arena, const struct parameter *parameters,
                         const struct node *map, void *self, struct error *err)
{
    struct changes_run *run = self;
    const struct node *paths = node_get(map, "paths");
    if (!kind_require_choice(map, "action", "show apply discard", &run->action, err))
        return false;
    if (!paths)
        return true;
    if (paths->kind != NODE_LIST)
        return load_parameter(arena, parameters, paths, run, err);
    if (!node_texts(arena, paths, &run->paths, err))
        return false;
    NODE_EACH (path, paths)
        if (!scope_fill_path(arena, &scope_example, path->text, &(struct str){0}, err))
            return condition_blame(path, err);
    return paths->count > 0 ||
           node_fail(paths, err, "the list is empty; name a path, or remove it to mean all");
}

bool kind_changes_put_paths(struct arena *arena, struct buf *out, const void *self,
                            const struct value *parameters, const struct scope *scope,
                            struct error *err)
{
    const struct changes_run *run = self;
    const struct value *given = run->parameter ? value_field(parameters, run->parameter) : NULL;
    if (given ? !given->present : run->paths.count == 0)
        return true;
    const bool is_list = given && given->declared->items;
    if (is_list && given->count == 0)
        return fail(err, ERR_INVALID,
                    "the parameter \"%.*s\" is empty; name a path, or leave it out to mean all",
                    STR_ARG(run->parameter->name));
    json_open(out, "paths", '[');
    for (size_t i = 0; given && i < (is_list ? given->count : 1); i++)
        json_put_string(out, NULL, is_list ? given->items[i].text : given->text);
    for (size_t i = 0; i < run->paths.count; i++) {
        struct str path;
        if (!scope_fill_path(arena, scope, run->paths.items[i], &path, err))
            return fail(err, err->kind, "the tool has a path that %s", err->text);
        json_put_string(out, NULL, path);
    }
    json_close(out, ']');
    return true;
}

static bool put_changes(struct arena *arena, struct buf *out, const void *self,
                        const struct value *parameters, const struct scope *scope,
                        struct error *err)
{
    json_put_string(out, "action", kind_changes_action(self));
    return kind_changes_put_paths(arena, out, self, parameters, scope, err);
}

struct str kind_changes_action(const void *self)
{
    return ((const struct changes_run *)self)->action;
}

const struct run_kind kind_changes = {
    .name = "changes",
    .keys = "kind action paths",
    .size = sizeof(struct changes_run),
    .load = load_changes,
    .put = put_changes,
};

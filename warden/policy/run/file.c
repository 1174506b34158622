#include "warden/policy/run/kind.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/types/type.h"

struct file_run {
    struct str action;
    struct template path, content;
    bool has_content;
};

static bool check_file_path(struct arena *arena, const struct template *path,
                            const struct node *node, struct error *err)
{
    const struct parameter *sole = template_sole_parameter(path);
    if (sole && sole->type == &type_path)
        return true;
    for (size_t i = 0; i < path->count; i++)
        if (path->pieces[i].parameter)
            return node_fail(node, err,
                             "expected a fixed path, or one parameter of type path, as in "
                             "'${path}'; give that a base to put it in a folder");
    struct str example;
    return scope_fill_path(arena, &scope_example, node->text, &example, err) ||
           condition_blame(node, err);
}

static bool load_file(struct arena *arena, const struct parameter *parameters,
                      const struct node *map, void *self, struct error *err)
{
    struct file_run *run = self;
    if (!kind_require_choice(map, "action", "read write list delete diff", &run->action, err) ||
        !kind_require_template(arena, parameters, map, "path", &run->path, err) ||
        !check_file_path(arena, &run->path, node_get(map, "path"), err))
        return false;
    const struct node *content = node_get(map, "content");
    run->has_content = str_is(run->action, "write") || (content && str_is(run->action, "diff"));
    if (run->has_content)
        return kind_require_template(arena, parameters, map, "content", &run->content, err);
    return !content ||
           node_fail(content->key, err, "only action: write has content, and diff; remove it");
}

static bool put_file(struct arena *arena, struct buf *out, const void *self,
                     const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct file_run *run = self;
    struct str path, content;
    if (!template_fill(arena, &run->path, parameters, scope, &path, err) ||
        !path_fold(arena, (struct str){0}, path, &path, err) ||
        !template_fill(arena, &run->content, parameters, scope, &content, err))
        return false;
    json_put_string(out, "action", run->action);
    json_put_string(out, "path", path);
    if (run->has_content)
        json_put_string(out, "content", content);
    return true;
}

const struct run_kind kind_file = {
    .name = "file",
    .keys = "kind action path content",
    .size = sizeof(struct file_run),
    .load = load_file,
    .put = put_file,
};

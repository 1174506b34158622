#include "warden/policy/run/kind.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/types/type.h"

/* What a `run` may have besides its action and path. */
static const struct member {
    const char *key, *actions;
    enum { TEXT, ENCODING, OFFSET, LENGTH } form;
} members[] = {
    {"content", "write diff", TEXT}, {"old", "edit diff", TEXT},
    {"new", "edit diff", TEXT},      {"encoding", "read write edit diff", ENCODING},
    {"offset", "read", OFFSET},      {"length", "read", LENGTH},
};

struct file_run {
    struct str action;
    struct template path, members[ARRAY_LEN(members)];
    bool has[ARRAY_LEN(members)];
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

static bool check_value(const struct member *member, struct str text, int64_t *number,
                        struct error *err)
{
    if (member->form == ENCODING)
        return str_is_among(text, "text base64") ||
               fail(err, ERR_INVALID, "the encoding must be text or base64");
    const int least = member->form == LENGTH;
    return member->form == TEXT || (str_to_int(text, number) && *number >= least) ||
           fail(err, ERR_INVALID, "the %s must be a number of bytes, %d or more", member->key,
                least);
}

static bool load_member(struct arena *arena, const struct parameter *parameters,
                        const struct member *member, const struct node *node, struct template *out,
                        struct error *err)
{
    if (member->form == TEXT)
        return template_load(arena, parameters, node, out, err);
    int64_t number = 0;
    return template_load_optional(arena, parameters, node, out, err) &&
           (!template_is_fixed(out) || check_value(member, node->text, &number, err) ||
            node_blame(node, err));
}

static bool check_texts(const struct node *map, struct str action, struct error *err)
{
    const struct node *node = NULL, *content = node_get(map, "content");
    if (!str_is(action, "edit") && !node_get(map, "old") && !node_get(map, "new"))
        return !str_is(action, "write") || node_require(map, "content", &node, err);
    return node_require(map, "old", &node, err) && node_require(map, "new", &node, err) &&
           (!content || node_fail(content->key, err, "give either content, or old and new"));
}

static bool load_file(struct arena *arena, const struct parameter *parameters,
                      const struct node *map, void *self, struct error *err)
{
    struct file_run *run = self;
    if (!kind_require_choice(map, "action", "read write edit list delete diff", &run->action,
                             err) ||
        !kind_require_template(arena, parameters, map, "path", &run->path, err) ||
        !check_file_path(arena, &run->path, node_get(map, "path"), err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        const struct node *node = node_get(map, members[i].key);
        run->has[i] = node != NULL;
        if (node && !str_is_among(run->action, members[i].actions))
            return node_fail(node->key, err, "action: %.*s has no %s; remove it",
                             STR_ARG(run->action), members[i].key);
        if (node && !load_member(arena, parameters, &members[i], node, &run->members[i], err))
            return false;
    }
    return check_texts(map, run->action, err);
}

static bool put_member(struct arena *arena, struct buf *out, const struct member *member,
                       const struct template *template, const struct value *parameters,
                       const struct scope *scope, struct error *err)
{
    const struct value *sole = template_sole_value(template, parameters);
    const bool is_absent = sole && !sole->present;
    if (is_absent && member->form != OFFSET)
        return true;
    struct str text = STR("0");
    int64_t number = 0;
    if ((!is_absent && !template_fill(arena, template, parameters, scope, &text, err)) ||
        !check_value(member, text, &number, err))
        return false;
    if (member->form == OFFSET || member->form == LENGTH)
        json_put_int(out, member->key, number);
    else
        json_put_string(out, member->key, text);
    return true;
}

static bool put_file(struct arena *arena, struct buf *out, const void *self,
                     const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct file_run *run = self;
    struct str path;
    if (!template_fill(arena, &run->path, parameters, scope, &path, err) ||
        !path_fold(arena, (struct str){0}, path, &path, err))
        return false;
    json_put_string(out, "action", run->action);
    json_put_string(out, "path", path);
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        if (run->has[i] &&
            !put_member(arena, out, &members[i], &run->members[i], parameters, scope, err))
            return false;
    return true;
}

struct str kind_file_action(const void *self)
{
    return ((const struct file_run *)self)->action;
}

const struct run_kind kind_file = {
    .name = "file",
    .keys = "kind action path content old new encoding offset length",
    .size = sizeof(struct file_run),
    .load = load_file,
    .put = put_file,
};

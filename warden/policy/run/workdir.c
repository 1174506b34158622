#include "warden/policy/run/workdir.h"

#include "common/clock.h"
#include "common/json.h"
#include "warden/policy/run/host_path.h"
#include "warden/policy/run/template.h"
#include "warden/policy/syntax/path.h"

#define WORK "/work"
enum { NAME_BYTES = 255, MAX_OUTPUTS = 32 };

struct input {
    struct str name;
    bool is_text;
    struct template text;
    struct host_path host;
};

struct workdir {
    struct input *inputs;
    size_t input_count;
    struct str_list outputs;
    int64_t expires_ms; /* of the workspace; 0 for none */
};

static bool check_name(struct arena *arena, const struct node *node, struct error *err)
{
    const struct str name = node->text;
    struct str folded;
    if (str_find(name, STR("${")) < name.len)
        return node_fail(node, err, "a file's name is fixed, and can have no ${...}");
    if (name.len > NAME_BYTES || !path_fold(arena, STR(WORK), name, &folded, err) ||
        path_is_absolute(name) || !str_equal(str_skip(folded, sizeof WORK), name))
        return node_fail(node, err,
                         "expected a path from " WORK " of %d bytes at most, with no \".\" or "
                         "\"..\" in it, such as report.txt or out/chart.png",
                         NAME_BYTES);
    return true;
}

static bool load_input(struct arena *arena, const struct parameter *parameters,
                       const struct node *map, struct input *input, struct error *err)
{
    const struct node *text = node_get(map, "text");
    if (!check_name(arena, map->key, err))
        return false;
    if (map->kind == NODE_MAP && !node_expect_keys(map, "text host", err))
        return false;
    if (map->kind != NODE_MAP || map->count != 1)
        return node_fail(map, err, "an input is either {text: '${parameter}'} or {host: PATH}");
    *input = (struct input){.name = map->key->text, .is_text = text != NULL};
    return text ? template_load(arena, parameters, text, &input->text, err)
                : host_path_load(arena, node_get(map, "host"), &input->host, err);
}

static bool load_inputs(struct arena *arena, const struct parameter *parameters,
                        const struct node *map, struct workdir *work, struct error *err)
{
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (node, map) {
        struct input *input = ARENA_PUSH(arena, work->inputs, work->input_count, err);
        if (!input || !load_input(arena, parameters, node, input, err))
            return false;
        for (const struct input *earlier = work->inputs; earlier < input; earlier++)
            if (path_is_under(earlier->name, input->name) ||
                (earlier->is_text && path_is_under(input->name, earlier->name)))
                return node_fail(node->key, err,
                                 "this would replace the input %.*s; an input can lie only in a "
                                 "`host` folder that comes before it",
                                 STR_ARG(earlier->name));
    }
    return true;
}

static bool load_outputs(struct arena *arena, const struct node *list, struct workdir *work,
                         struct error *err)
{
    if (list &&
        (!node_expect(list, NODE_LIST, err) || !node_texts(arena, list, &work->outputs, err)))
        return false;
    size_t count = 0;
    NODE_EACH (node, list) {
        if (!check_name(arena, node, err))
            return false;
        if (str_list_has((struct str_list){work->outputs.items, count}, node->text))
            return node_fail(node, err, "this output is named twice; remove one");
        if (++count > MAX_OUTPUTS)
            return node_fail(node, err, "a tool can have %d outputs at most", MAX_OUTPUTS);
    }
    return true;
}

static bool load_workspace(const struct node *node, struct workdir *work, struct error *err)
{
    bool wanted = node != NULL;
    if (node && node->kind != NODE_MAP && !node_bool(node, &wanted, err))
        return node_fail(node, err, "expected true, false or {expires: 24h}");
    work->expires_ms = wanted ? DAY_MS : 0;
    return !node || node->kind != NODE_MAP ||
           (node_expect_keys(node, "expires", err) &&
            node_duration(node_get(node, "expires"), &work->expires_ms, err));
}

static bool check_mounts(struct arena *arena, const struct node *mounts, struct error *err)
{
    NODE_EACH (mount, mounts) {
        const struct node *at = node_get(mount, "at");
        struct str folded;
        if (at && path_fold(arena, (struct str){0}, at->text, &folded, err) &&
            path_is_under(folded, STR(WORK)))
            return node_fail(at, err,
                             "a tool with inputs, outputs or a workspace can have no mount in " WORK
                             "; use a folder like /data");
    }
    return true;
}

bool workdir_load(struct arena *arena, const struct parameter *parameters,
                  const struct node *sandbox, const struct workdir **out, struct error *err)
{
    struct workdir *work = ARENA_NEW(arena, struct workdir, 1, err);
    if (!work || !load_inputs(arena, parameters, node_get(sandbox, "inputs"), work, err) ||
        !load_outputs(arena, node_get(sandbox, "outputs"), work, err) ||
        !load_workspace(node_get(sandbox, "workspace"), work, err))
        return false;
    *out = work->input_count || work->outputs.count || work->expires_ms ? work : NULL;
    return !*out || check_mounts(arena, node_get(sandbox, "mounts"), err);
}

bool workdir_has_workspace(const struct workdir *work)
{
    return work && work->expires_ms;
}

static bool put_inputs(struct arena *arena, struct buf *out, const struct workdir *work,
                       const struct value *parameters, const struct scope *scope, struct error *err)
{
    json_open(out, "inputs", '[');
    for (size_t i = 0; i < work->input_count; i++) {
        const struct input *input = &work->inputs[i];
        struct str source;
        if (input->is_text && !template_fill(arena, &input->text, parameters, scope, &source, err))
            return false;
        if (!input->is_text && !host_path_fill(arena, &input->host, scope, &source, err))
            return fail(err, err->kind, "the tool has an input that %s", err->text);
        json_open(out, NULL, '{');
        json_put_string(out, "name", input->name);
        json_put_string(out, input->is_text ? "text" : "host", source);
        json_close(out, '}');
    }
    json_close(out, ']');
    return true;
}

void workdir_put_workspace(struct buf *out, const struct workdir *work)
{
    if (!workdir_has_workspace(work))
        return;
    json_open(out, "workspace", '{');
    json_put_int(out, "expires_ms", work->expires_ms);
    json_close(out, '}');
}

bool workdir_put(struct arena *arena, struct buf *out, const struct workdir *work,
                 const struct value *parameters, const struct scope *scope, struct error *err)
{
    if (!work)
        return true;
    if (work->expires_ms && !scope->session.len)
        return fail(
            err, ERR_INVALID,
            "this tool works in the session's workspace, so the request needs a session_id");
    if (work->input_count && !put_inputs(arena, out, work, parameters, scope, err))
        return false;
    if (work->outputs.count)
        json_put_strings(out, "outputs", work->outputs);
    workdir_put_workspace(out, work);
    return true;
}

#include "warden/policy/run/run.h"

#include "warden/policy/run/kind.h"
#include "warden/policy/run/mcp.h"
#include "warden/policy/run/sql.h"

struct run {
    const struct run_kind *kind;
    void *self;
};

static const struct run_kind *const kinds[] = {&kind_changes, &kind_code, &kind_command,
                                               &kind_email,   &kind_file, &kind_http,
                                               &kind_mcp,     &kind_sql};

bool run_load(struct arena *arena, const struct parameter *parameters, const struct node *map,
              const struct run **out, struct error *err)
{
    const struct node *kind = NULL;
    struct run *run = ARENA_NEW(arena, struct run, 1, err);
    if (!run || !node_expect(map, NODE_MAP, err) || !node_require(map, "kind", &kind, err) ||
        !node_expect(kind, NODE_SCALAR, err))
        return false;
    *out = run;
    /* The first two are no jobs, and never get here: see policy/stateful/mailbox_tool.h. */
    struct str names[2 + ARRAY_LEN(kinds)] = {STR_INIT("inbox"), STR_INIT("message")};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        names[2 + i] = str_from(kinds[i]->name);
        if (!str_equal(kind->text, names[2 + i]))
            continue;
        *run = (struct run){kinds[i], arena_alloc(arena, 1, kinds[i]->size, err)};
        return run->self && node_expect_keys(map, kinds[i]->keys, err) &&
               kinds[i]->load(arena, parameters, map, run->self, err);
    }
    return node_fail_unknown(kind, "kind", (struct str_list){names, ARRAY_LEN(names)}, err);
}

bool run_is_remote(const struct run *run, const struct url **server)
{
    *server = run->kind->server ? run->kind->server(run->self) : NULL;
    return run_is_mcp(run) ? *server != NULL : run->kind->server != NULL;
}

bool run_is_mcp(const struct run *run)
{
    return run && run->kind == &kind_mcp;
}

bool run_bind_mcp(const struct run *run, const struct mcp_servers *servers, const struct node *tool,
                  const struct sandbox_spec **out, struct error *err)
{
    REQUIRE(run_is_mcp(run));
    return mcp_bind(run->self, servers, tool, out, err);
}

const struct sql_run *run_sql(const struct run *run)
{
    return run && run->kind == &kind_sql ? run->self : NULL;
}

bool run_bind_sql(struct arena *arena, const struct run *run, const struct node *tool,
                  struct error *err)
{
    REQUIRE(run_sql(run));
    return sql_run_load_database(arena, tool, run->self, err);
}

bool run_put(struct arena *arena, struct buf *out, const struct run *run,
             const struct value *parameters, const struct scope *scope, struct error *err)
{
    json_open(out, "run", '{');
    json_put_text(out, "kind", run->kind->name);
    if (!run->kind->put(arena, out, run->self, parameters, scope, err))
        return false;
    json_close(out, '}');
    return true;
}

bool run_put_listing(struct arena *arena, struct buf *out, const struct run *run, bool all,
                     const struct value *parameters, const struct scope *scope, struct error *err)
{
    json_open(out, "run", '{');
    if (run_sql(run)) {
        json_put_text(out, "kind", kind_sql.name);
        json_put_bool(out, "trial", true);
        const bool ok = kind_sql.put(arena, out, run->self, parameters, scope, err);
        json_close(out, '}');
        return ok;
    }
    json_put_text(out, "kind", kind_changes.name);
    json_put_text(out, "action", "list");
    if (all)
        json_put_bool(out, "all", true);
    if (run->kind == &kind_changes &&
        !kind_changes_put_paths(arena, out, run->self, parameters, scope, err))
        return false;
    json_close(out, '}');
    return true;
}

const struct template *run_python(const struct run *run)
{
    return run && run->kind == &kind_code ? kind_code_python(run->self) : NULL;
}

struct str run_file_action(const struct run *run)
{
    return run && run->kind == &kind_file ? kind_file_action(run->self) : (struct str){0};
}

struct str run_changes_action(const struct run *run)
{
    return run && run->kind == &kind_changes ? kind_changes_action(run->self) : (struct str){0};
}

bool kind_require_choice(const struct node *map, const char *key, const char *choices,
                         struct str *out, struct error *err)
{
    const struct node *node = NULL;
    int index = 0;
    return node_require(map, key, &node, err) && node_choice(node, key, choices, &index, err) &&
           node_text(node, out, err);
}

bool kind_require_template(struct arena *arena, const struct parameter *parameters,
                           const struct node *map, const char *key, struct template *out,
                           struct error *err)
{
    const struct node *node = NULL;
    return node_require(map, key, &node, err) && template_load(arena, parameters, node, out, err);
}

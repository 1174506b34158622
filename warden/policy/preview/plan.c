#include "warden/policy/preview/plan.h"

#include "warden/policy/decide.h"
#include "warden/policy/preview/dry_run.h"
#include "warden/policy/rules.h"

#include <string.h>

/* The action that is to be previewed. */
struct original {
    const struct action *action;
    const struct rules *rules;
    const struct agent *agent;
    const struct preview_state *state;
    struct scope scope;
    struct value parameters;
};

static bool put_parameter(struct arena *arena, struct buf *out, const struct original *original,
                          const struct dry_run *dry, size_t index, struct error *err)
{
    const struct parameter *field = &dry->tool->parameters.fields[index];
    const struct template *source = &dry->sources[index];
    const struct value *sole = template_sole_value(source, &original->parameters);
    if (source->count == 0 || (sole && !sole->present))
        return true;
    json_put_key(out, field->name);
    if (sole && field->type == &type_command)
        return command_put_edited(arena, out, field->programs, sole->command, dry->subcommands,
                                  dry->append, err);
    if (sole && field->type != &type_string) {
        value_put(out, NULL, sole);
        return true;
    }
    struct str text;
    if (!template_fill(arena, source, &original->parameters, &original->scope, &text, err))
        return false;
    json_put_string(out, NULL, text);
    return true;
}

/* Its `run` and `sandbox`, which follow the parameters. */
static struct str effect_of(const struct action *action)
{
    const char *end = action->parameters.ptr + action->parameters.len;
    return str_skip(action->json, (size_t)(end - action->json.ptr));
}

static bool try_one(struct arena *arena, const struct original *original, const struct dry_run *dry,
                    int64_t now_ms, struct preview_plan *out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_MAX_BYTES);
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < dry->tool->parameters.field_names.count; i++)
        if (!put_parameter(arena, &json, original, dry, i, err))
            return false;
    json_close(&json, '}');

    struct str text;
    out->binds = dry->binds;
    out->request = (struct request){.tool_name = dry->tool->name,
                                    .session_id = original->scope.session,
                                    .caller = original->scope.caller,
                                    .session_is_tied = original->state->session_is_tied};
    if (!buf_finish(&json, &text, err) ||
        !json_parse(arena, text, JSON_REQUEST_DEPTH, &out->request.parameters, err))
        return false;
    struct evidence evidence = {0};
    out->decision =
        decide_dry_run(original->rules, original->agent, &out->request, &evidence, now_ms, arena);
    if (out->decision.lookup) {
        if (!original->state->lookup(original->state->self, out->decision.lookup, arena, err))
            return false;
        evidence.facts = out->decision.lookup;
        out->decision = decide_dry_run(original->rules, original->agent, &out->request, &evidence,
                                       now_ms, arena);
    }
    /* The agent never sees a preview, and a dry run is not the success that `after` waits for. */
    out->decision.effects.marks = out->decision.effects.last_runs = (struct str_list){0};
    if (out->decision.code_check)
        return fail(err, ERR_INVALID, "the dry run's code would have to be checked first");
    if (out->decision.changes_trial)
        return fail(err, ERR_INVALID, "the staged changes would have to be judged first");
    if (out->decision.verdict != VERDICT_ALLOW)
        return fail(err, ERR_INVALID, "the rules do not allow %.*s by themselves (%s: %.*s)",
                    STR_ARG(dry->tool->name), verdict_name(out->decision.verdict),
                    STR_ARG(out->decision.reason));
    return !str_equal(effect_of(&out->decision.action), effect_of(original->action)) ||
           fail(err, ERR_INVALID, "the dry run would do just what the request does");
}

bool plan_preview(struct arena *arena, const struct rules *rules, const struct action *action,
                  const struct preview_state *state, int64_t now_ms, struct preview_plan *out,
                  struct error *err)
{
    const struct json *json = NULL;
    if (!json_parse(arena, action->json, JSON_MESSAGE_DEPTH, &json, err))
        return false;
    const struct tool *tool = rules_tool(rules, json_get_string(json, "tool"));
    const struct agent *agent = rules_agent(rules, json_get_string(json, "agent"));
    if (!tool || !agent || tool->dry_run_count == 0)
        return fail(err, ERR_INVALID, "the rules have changed");
    struct original original = {.action = action,
                                .rules = rules,
                                .agent = agent,
                                .state = state,
                                .scope = {agent->name,
                                          json_get_string(json, "session"),
                                          {.in_cell = json_get_bool(json, "in_cell")}},
                                .parameters.declared = &tool->parameters};
    struct value_reading reading = {.arena = arena, .scope = &original.scope};
    if (!value_read(&reading, json_get(json, "parameters"), &original.parameters, err))
        return false;

    err->text[0] = '\0';
    for (size_t i = 0; i < tool->dry_run_count; i++) {
        struct error why = {0};
        if (try_one(arena, &original, &tool->dry_runs[i], now_ms, out, &why))
            return true;
        if (!strstr(err->text, why.text))
            error_set(err, ERR_INVALID, "%s%s%s", err->text, i > 0 ? "; " : "", why.text);
    }
    return false;
}

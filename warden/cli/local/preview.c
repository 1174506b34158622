#include "warden/cli/local/preview.h"

#include "common/clock.h"
#include "warden/policy/preview/plan.h"
#include "warden/present/preview_view.h"

static bool lookup(void *state, struct state_facts *query, struct arena *arena, struct error *err)
{
    return local_state_lookup(state, query, clock_now(), arena, err);
}

static bool run(struct child_executor *executor, bool binds, bool is_repeat, struct arena *arena,
                struct local_preview *preview, struct error *err)
{
    CLEANUP(config_freep) struct config *config = NULL;
    struct str id;
    if (!config_load(executor->config_path, &config, err) ||
        !arena_printf(arena, &id, err, "side-%.24s", digest_random().hex) ||
        !child_executor_start(executor, arena, err))
        return false;

    const struct json *report = NULL;
    executor->patience_ms = config_number(config, "preview_deadline");
    executor->wants_findings = binds;
    const bool ran = child_executor_run(executor, id, preview->dry_run, arena, &report, err);
    executor->patience_ms = 0;
    executor->wants_findings = false;
    if (!ran)
        return err->kind == ERR_RETRY ? fail(err, ERR_RETRY, PREVIEW_LATE) : false;
    preview->findings = json_get_string(report, "findings");
    return preview_describe(arena, preview->dry_run, report, preview->findings, is_repeat,
                            &preview->shown, err);
}

static struct local_preview missing(struct arena *arena, struct error *why, bool is_repeat)
{
    struct local_preview preview = {0};
    return preview_describe_missing(arena, str_from(why->text), is_repeat, &preview.shown, why)
               ? preview
               : (struct local_preview){0};
}

struct local_preview local_preview(struct child_executor *executor, const struct rules *rules,
                                   struct local_state *state, const struct decision *decision,
                                   struct arena *arena)
{
    if (!decision->has_preview)
        return (struct local_preview){0};
    struct preview_plan plan = {0};
    struct error why = {0};
    if (!plan_preview(arena, rules, &decision->action,
                      &(struct preview_state){.lookup = lookup, .self = state}, clock_now(), &plan,
                      &why) ||
        !local_state_record(state, &plan.decision, RUN_SUCCEEDED, clock_now(), arena, NULL, &why))
        return missing(arena, &why, false);
    struct local_preview preview = {.dry_run = plan.decision.action.json};
    return run(executor, plan.binds, false, arena, &preview, &why) ? preview
                                                                   : missing(arena, &why, false);
}

bool local_preview_holds(struct child_executor *executor, struct local_preview *preview,
                         struct arena *arena)
{
    const struct str before = preview->findings;
    struct error why = {0};
    if (before.len && !run(executor, true, true, arena, preview, &why))
        *preview = missing(arena, &why, true);
    return str_equal(before, preview->findings);
}

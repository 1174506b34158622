#include "warden/local/preview.h"

#include "common/clock.h"
#include "warden/policy/preview/plan.h"
#include "warden/prelude/preview.h"

static bool recall(void *memory, struct memory_facts *form, struct arena *arena, struct error *err)
{
    return memory_state_recall(memory, form, clock_now(), arena, err);
}

static bool run(struct local_executor *executor, const struct rules *rules,
                struct memory_state *memory, const struct action *action, struct arena *arena,
                const struct json **out, struct error *err)
{
    CLEANUP(config_freep) struct config *config = NULL;
    struct preview_plan plan = {0};
    struct str id;
    if (!plan_preview(arena, rules, action,
                      &(struct preview_memory){.recall = recall, .self = memory}, clock_now(),
                      &plan, err) ||
        !memory_state_record(memory, &plan.decision, MEMORY_SUCCEEDED, clock_now(), arena, NULL,
                             err) ||
        !config_load(executor->config_path, &config, err) ||
        !arena_printf(arena, &id, err, "side-%.24s", digest_random().hex) ||
        !local_executor_start(executor, arena, err))
        return false;

    const struct str dry_run = plan.decision.action.json;
    const struct json *report = NULL;
    executor->patience_ms = config_number(config, "preview_deadline");
    const bool ran = local_executor_run(executor, id, dry_run, arena, &report, err);
    executor->patience_ms = 0;
    if (!ran && err->kind == ERR_RETRY)
        return fail(err, ERR_RETRY, PREVIEW_LATE);
    return ran && preview_describe(arena, dry_run, report, out, err);
}

const struct json *local_preview(struct local_executor *executor, const struct rules *rules,
                                 struct memory_state *memory, const struct decision *decision,
                                 struct arena *arena)
{
    const struct json *preview = NULL;
    struct error why = {0}, ignored;
    if (!decision->has_preview ||
        run(executor, rules, memory, &decision->action, arena, &preview, &why))
        return preview;
    return preview_describe_missing(arena, str_from(why.text), &preview, &ignored) ? preview : NULL;
}

/* What a hook makes of an event is a request, and what it makes of settings is settings. */
#include "tests/fuzz/fuzz.h"

#include "warden/hook/event.h"
#include "warden/hook/patch.h"
#include "warden/hook/settings.h"

FUZZ_TARGET(hook_event)
{
    struct error err = {0};
    struct patch patch;
    if (FUZZ_ACCEPTS(patch_parse(arena, input, &patch, &err)))
        for (size_t i = 0; i < patch.count; i++)
            REQUIRE(patch.files[i].path.len > 0 && !str_has(patch.files[i].path, '\n'));

    for (size_t i = 0; i < ARRAY_LEN(hook_agents); i++) {
        struct hook_call call;
        if (!event_read(arena, &(struct event_options){.agent = &hook_agents[i]}, input, &call,
                        &err))
            continue;
        for (size_t n = 0; n < call.count; n++) {
            struct str text;
            const struct json *request = NULL;
            REQUIRE(arena_printf(arena, &text, &err, "{%s}", call.requests[n].ptr) &&
                    json_parse(arena, text, JSON_MESSAGE_DEPTH, &request, &err) &&
                    json_get_bool(request, "caller_runs"));
        }
    }
}

/* The input is the settings, then a NUL, then config.toml. */
FUZZ_TARGET(hook_settings)
{
    struct error err = {0};
    struct hook_files files = {0};
    str_cut(input, '\0', &files.settings, &files.trust);
    const struct hook_agent *codex = hook_agent_named("codex");
    const struct str program = STR("/bin/warden-hook"), folder = STR("/home/a/.codex");
    if (!FUZZ_ACCEPTS(hook_settings_add(arena, codex, program, folder, &files, &err)))
        return;
    struct hook_files again = files;
    REQUIRE(hook_settings_add(arena, codex, program, folder, &again, &err) &&
            str_equal(again.settings, files.settings) && str_equal(again.trust, files.trust));
}

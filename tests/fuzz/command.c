/* Any text is a command or is invalid, and what is said to run is JSON that a message can hold. */
#include "tests/fuzz/fuzz.h"

#include "warden/policy/command/command.h"
#include "warden/policy/files/file_use.h"
#include "warden/policy/set/source.h"

static const struct programs *built_in(void)
{
    static struct arena arena;
    static const struct programs *programs;
    if (!programs) {
        struct error err = {0};
        const struct node *list = NULL;
        arena = arena_with_limit(16 * MIB);
        REQUIRE(node_parse(&arena, "programs", STR("[kubectl, git, awk, grep, rg, sed, unix]"),
                           &list, &err) &&
                programs_load(&(struct sources){.arena = &arena}, list, &programs, &err));
    }
    return programs;
}

FUZZ_TARGET(command)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(64 * MIB);
    struct error err = {0};
    const struct json value = {.type = JSON_STRING, .text = input};
    const struct command *command = NULL;
    if (!FUZZ_ACCEPTS(command_parse(arena, built_in(), &value, &command, &err)) &&
        !command_take_unsplit(arena, &value, &command, &err))
        return;

    struct str text = {0};
    const struct json *run = NULL;
    json_open(&out, NULL, '{');
    command_put_run(&out, command);
    json_close(&out, '}');
    REQUIRE(buf_finish(&out, &text, &err) &&
            json_parse(arena, text, JSON_MESSAGE_DEPTH, &run, &err));
    REQUIRE(command_part_count(command) > 0);
    command_describe_part(&out, command, command_part_count(command) - 1);

    const struct file_uses *parts = NULL;
    if (!file_uses_find(arena, (struct file_tables){built_in(), programs_none()}, command,
                        STR("/work"), &parts, &err))
        return;
    for (size_t i = 0; i < command_part_count(command); i++) {
        for (size_t k = 0; k < parts[i].count; k++) {
            const struct path_set *paths = &parts[i].items[k].paths;
            REQUIRE(str_starts(paths->text, STR("/")));
            REQUIRE(str_find(paths->text, STR("/../")) == paths->text.len);
            REQUIRE(glob_may_match(STR("/**"), paths));
        }
    }
}

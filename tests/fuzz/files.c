/* Settings, program tables and case files load, or are refused with a reason. */
#include "tests/fuzz/fuzz.h"

#include "common/config.h"
#include "common/io.h"
#include "warden/policy/cases.h"
#include "warden/policy/set/source.h"

#include <sys/mman.h>

static void read_as_table(struct arena *arena, struct str path)
{
    struct error err = {0};
    const struct node name = {.kind = NODE_SCALAR, .text = path, .file = "/rules.yaml"};
    const struct node list = {.kind = NODE_LIST, .count = 1, .first = &name, .file = name.file};
    const struct json value = {.type = JSON_STRING, .text = STR("p s -ab 1 --long=x y -- z")};
    const struct programs *programs = NULL;
    const struct command *command = NULL;
    if (FUZZ_ACCEPTS(programs_load(&(struct sources){.arena = arena}, &list, &programs, &err)) &&
        FUZZ_ACCEPTS(command_parse(arena, programs, &value, &command, &err)))
        REQUIRE(command_part_count(command) > 0);
}

static void read_as_cases(struct arena *arena, struct str input)
{
    struct error err = {0};
    const struct node *root = NULL;
    struct rule_cases cases;
    if (node_parse(arena, "in", input, &root, &err) &&
        FUZZ_ACCEPTS(cases_load(arena, fuzz_sample_rules(), root, 0, &cases, &err)))
        for (size_t i = 0; i < cases.count; i++)
            REQUIRE(cases.items[i].agent);
}

FUZZ_TARGET(files)
{
    struct error err = {0};
    struct str path;
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(closep) const int file = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(io_write_all(file, input, &err) &&
            arena_printf(arena, &path, &err, "/proc/self/fd/%d", file));
    REQUIRE(config_load(path.ptr, &config, &err) || err.text[0] != '\0');
    read_as_table(arena, path);
    read_as_cases(arena, input);
}

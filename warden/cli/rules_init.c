/* warden rules init - a first rule file, from recorded calls or tool definitions. */
#include "common/io.h"
#include "common/log.h"
#include "warden/authoring/rules_draft.h"
#include "warden/cli/commands.h"

#include <string.h>
#include <unistd.h>

#define INPUT_MAX_BYTES (256 * MIB)

static const char usage[] =
    "usage: warden rules init --from FILE [--agent NAME]\n"
    "\n"
    "Prints a rule file that declares the tools in FILE, and asks a person about every call.\n"
    "\n"
    "  --from FILE   recorded calls, or the tool definitions of OpenAI, Anthropic or MCP, as\n"
    "                JSON or JSON Lines; - is standard input\n"
    "  --agent NAME  the agent that gets the tools; default assistant\n"
    "\n"
    "Exits with 0, with 1 if the draft leaves out some of FILE, and with 2 for bad input.\n"
    "\n"
    "Example: warden rules init --from calls.jsonl >rules.yaml";

static bool read_input(struct arena *arena, const char *path, struct str *out, struct error *err)
{
    if (strcmp(path, "-") != 0)
        return io_read_file(arena, path, INPUT_MAX_BYTES, out, err);
    CLEANUP(buf_release) struct buf input = buf_with_limit(INPUT_MAX_BYTES);
    return io_read_all(STDIN_FILENO, &input, err) && arena_copy_buf(arena, &input, out, err);
}

static bool make(struct arena *arena, const char *path, struct str agent, struct rules_draft *out,
                 struct error *err)
{
    struct str input;
    if (!str_is_name(agent, "_-", 64))
        return fail(err, ERR_INVALID, "--agent takes 1 to 64 of A-Za-z0-9_-");
    return read_input(arena, path, &input, err) &&
           (rules_draft_make(arena, input, agent, out, err) ||
            fail_context(err, "%s", strcmp(path, "-") == 0 ? "standard input" : path));
}

int cmd_rules_init(int argc, char **argv)
{
    const char *path = NULL, *agent = "assistant";
    const struct option_spec specs[] = {
        {"from", .value = &path, .required = true},
        {"agent", .value = &agent},
        {0},
    };
    options_parse(&(struct options){usage, specs, 0, 0}, argc, argv);

    struct error err = {0};
    struct rules_draft draft;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * INPUT_MAX_BYTES);
    if (!make(&arena, path, str_from(agent), &draft, &err) ||
        !io_write_all(STDOUT_FILENO, draft.text, &err))
        return options_fail(EXIT_USAGE, &err);
    for (size_t i = 0; i < draft.misfits.count; i++)
        log_warning("the draft does not accept %s", draft.misfits.items[i].ptr);
    if (draft.misfit_count > draft.misfits.count)
        log_warning("nor %zu more", draft.misfit_count - draft.misfits.count);
    return draft.misfit_count > 0 ? EXIT_NOT_DONE : EXIT_DONE;
}

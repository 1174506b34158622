/* code - Python or shell source. It travels as a file, since it may be too big for an argument. */
#include "executor/tools/process.h"
#include "executor/tools/tool.h"

static struct str code_script(const struct json *run)
{
    return json_get_string(run, "source");
}

static bool code_check(const struct json *run, const struct sandbox_spec *spec, struct error *err)
{
    (void)spec;
    const struct str language = json_get_string(run, "language");
    if (!str_is(language, "python") && !str_is(language, "shell"))
        return fail(err, ERR_INVALID, "run.language must be python or shell");
    if (!code_script(run).ptr)
        return fail(err, ERR_INVALID, "run.source must be a string");
    /* Interpreters skip it or what follows it, so what ran would not be what was shown. */
    if (str_has(code_script(run), '\0'))
        return fail(err, ERR_INVALID, "source code cannot hold a NUL character");
    return true;
}

static int code_run(const struct json *run, const struct sandbox_spec *spec)
{
    (void)spec;
    if (str_is(json_get_string(run, "language"), "shell"))
        return process_run_shell();
    /* Unbuffered, so that what it printed before a limit stopped it is not lost. */
    return process_run((char *[]){"/usr/bin/python3", "-u", SANDBOX_SCRIPT, NULL});
}

const struct tool tool_code = {
    .kind = "code",
    .starts_programs = true,
    .check = code_check,
    .script = code_script,
    .run = code_run,
};

/* inspect - list what Python source imports and calls, without running it.
 *
 * The source lies where a `code` job's would, and the same interpreter reads it.
 */
#include "executor/tools/process.h"
#include "executor/tools/tool.h"

__asm__(".pushsection .rodata; inspector: .incbin \"executor/tools/inspect_python.py\";"
        ".byte 0; .popsection");
extern char inspector[];

static struct str inspect_script(const struct json *run)
{
    return tool_code.script(run);
}

static bool inspect_check(const struct json *run, const struct sandbox_spec *spec,
                          struct error *err)
{
    if (!str_is(json_get_string(run, "language"), "python"))
        return fail(err, ERR_INVALID, "only python can be inspected");
    return tool_code.check(run, spec, err);
}

static int inspect_run(const struct json *run, const struct sandbox_spec *spec)
{
    (void)run;
    (void)spec;
    return process_run((char *[]){"/usr/bin/python3", "-I", "-S", "-Wignore", "-c", inspector,
                                  SANDBOX_SCRIPT, NULL});
}

const struct tool tool_inspect = {
    .kind = "inspect",
    .starts_programs = true,
    .check = inspect_check,
    .script = inspect_script,
    .run = inspect_run,
};

/* tool - the kinds of `run` (docs/messages.md) that are carried out inside a sandbox, a file each.
 *
 * This code is linked into the launcher too, so it uses nothing but libc and common/.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

struct tool {
    const char *kind;
    bool starts_programs; /* else only our own code runs, and its stderr is why it failed */

    /* In the executor, before a sandbox is spent. The others may rely on what this checks. */
    bool (*check)(const struct json *run, const struct sandbox_spec *spec, struct error *err);
    /* What to put at SANDBOX_SCRIPT: the zeroed str for nothing. May be NULL. */
    struct str (*script)(const struct json *run);
    /* As the sandbox's init, fully confined. Returns the job's exit code. */
    int (*run)(const struct json *run, const struct sandbox_spec *spec);
};

extern const struct tool tool_code, tool_command, tool_file, tool_guest_proxy, tool_inspect,
    tool_terminal;

MUST_CHECK bool tool_find(const struct json *run, const struct tool **out, struct error *err);

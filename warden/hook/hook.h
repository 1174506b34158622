/* hook - answer a coding agent that is about to use a tool. docs/hooks.md is the manual.
 *
 * All three agents block a call if the hook exits with 2 and says why, and go ahead after any other
 * failure, so every way out but a yes is made to look like that. A yes is silence: the agent's own
 * prompts then apply as they would without the hook.
 */
#pragma once
#include "common/options.h"
#include "warden/hook/ask.h"

#define HOOK_WAIT_MS (45 * SECOND_MS) /* so that it ends within the shortest default time-out */
#define HOOK_WAIT_MAX_MS DAY_MS
#define HOOK_OVERTIME_MS (10 * SECOND_MS) /* after the wait, it has ended within this */
enum { HOOK_BLOCKS = 2 };

/* The flags that the hook and its installer share. */
struct hook_flags {
    const char *wait; /* or NULL */
    struct option_list tools;
};
MUST_CHECK bool hook_read_wait(const char *flag, int64_t *ms, struct error *err);

/* Fills in the server, from the settings at `config_path` if that is not NULL. It is called before
 * standard input is read. */
typedef bool hook_finder(struct arena *arena, const char *config_path, struct hook_server *out,
                         struct error *err);
/* argv[0] is the name of one of hook_agents. Returns the exit code. */
int hook_run(int argc, char **argv, hook_finder *find_server);

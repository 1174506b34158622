/* cell - the sandbox in which an agent itself runs (docs/cell.md): one job of a `warden-executor
 * cell` of our own, whose only ways out are a door (a proxy that adds the credential) to the warden
 * and one to its model.
 *
 * Trust:   the plan is the operator's. The token and the model's key go to the executor alone.
 * Errors:  ERR_INVALID names the flag that is wrong.
 */
#pragma once
#include "common/arena.h"
#include "common/config.h"

#define CELL_WARDEN_SECRET "warden"
#define CELL_MODEL_SECRET "model"
enum { CELL_NOT_STARTED = 125 }; /* as with env and timeout */

/* Texts are as they were typed, and NULL if they were not. */
struct cell_plan {
    struct str agent, session;
    char *const *command; /* ended by NULL */
    struct str_list inputs, variables;
    const char *isolation;
    int64_t time_ms, memory, processes, disk;
    const char *warden_url, *warden_ca;
    const char *model_url, *model_ca, *key_file, *key_variable, *key_header;
    const char *config_path;
    const struct config *config;
};

/* Checks the plan, and writes it as an action (docs/messages.md). */
MUST_CHECK bool cell_write_action(struct arena *arena, const struct cell_plan *plan,
                                  struct str *out, struct error *err);

/* Keeps SIGINT, SIGTERM and SIGHUP from ending this process, and for cell_run() to find. */
void cell_hold_signals(void);
/* Returns when nothing of the cell is left. *code is the command's, or 128 and a signal that we got
 * meanwhile. */
MUST_CHECK bool cell_run(struct arena *arena, const struct cell_plan *plan, struct str action,
                         struct str token, int *code, struct error *err);

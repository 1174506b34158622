/* cell - the sandbox in which an agent itself runs (docs/cell.md): one job of a `warden-executor
 * cell` of our own. Its ways out are those that the rules declare, a door (a proxy that adds the
 * credential) to its model, and one to the warden.
 *
 * Trust:   the terms are the operator's, and the flags are those of whoever starts it. The token
 *          and the model's key go to the executor alone.
 * Errors:  ERR_INVALID names the flag that is wrong.
 */
#pragma once
#include "common/config.h"
#include "warden/cli/cell/program.h"

#define CELL_WARDEN_SECRET "cell.warden"
#define CELL_MODEL_SECRET "cell.model"
#define CELL_HOME "/job/home"
#define CELL_HOOK "/job/warden-hook"
enum { CELL_NOT_STARTED = 125, CELL_BY_SIGNAL = 128 }; /* as with env and a shell */

/* Texts are as they were typed, and NULL if they were not. */
struct cell_flags {
    struct str_list inputs, variables;
    const char *isolation, *time, *memory, *processes, *disk;
    const char *model_url, *model_ca, *key_file, *key_variable, *key_header;
};

struct cell_plan {
    struct str agent, session;
    char *const *command; /* ended by NULL */
    struct cell_flags flags;
    const char *config_path;
    const struct config *config;
    const char *warden_url; /* NULL with no server */

    const struct json *terms; /* see warden/policy/cell_spec.h */
    bool may_widen;           /* the flags may go beyond the terms */
    bool has_terminal;

    /* If the current folder is staged; else empty. */
    struct str folder, home;    /* the home folder is staged too, so that a run can be resumed */
    struct str author, email;   /* for git; zeroed if it knows none */
    struct str hook;            /* the program, if the agent's calls are recorded; or empty */
    const struct node *profile; /* of a known agent, in agents.yaml; or NULL */

    /* Set by cell_settle(). */
    struct cell_program program;
    struct str isolation;
    int64_t time_ms, memory, processes, disk;
    bool has_model;
};

/* Holds the flags against the terms, and finds the program and the model. */
MUST_CHECK bool cell_settle(struct arena *arena, struct cell_plan *plan, struct error *err);
/* The item of the terms' network that is the door to the model, or NULL. */
const struct json *cell_declared_model(const struct json *terms);

/* An action: see docs/messages.md. */
MUST_CHECK bool cell_write_action(struct arena *arena, const struct cell_plan *plan,
                                  struct str *out, struct error *err);
/* Parts of its "sandbox". A mount with no host is left out. */
void cell_put_mount(struct buf *out, struct str host, struct str at, bool is_staged);
void cell_put_layer(struct buf *out, const struct json *terms, int64_t expires_ms);
MUST_CHECK bool cell_put_network(struct arena *arena, struct buf *out, const struct cell_plan *plan,
                                 struct error *err);

/* Keeps SIGINT, SIGTERM and SIGHUP from ending this process, and for cell_run() to find. */
void cell_hold_signals(void);
void cell_release_signals(void);
/* Returns when nothing of the cell is left. *code is the command's or, if *was_stopped, 128 and the
 * signal that we got meanwhile. `token` is empty with no server. */
MUST_CHECK bool cell_run(struct arena *arena, const struct cell_plan *plan, struct str action,
                         struct str token, int *code, bool *was_stopped, struct error *err);

/* request - the message that an agent sends, checked for form. Its meaning is policy's business.
 *
 * Trust:   the body is hostile, and nothing in it says who sent it.
 * Memory:  everything points into the arena.
 */
#pragma once
#include "common/json.h"

#define REQUEST_ID_BYTES 128
#define REQUEST_MAX_BYTES (256 * KIB)
#define REQUEST_ARENA_BYTES (64 * MIB) /* enough to parse and judge the largest one */

/* Where the sender is, and whether it does the work. Zeroed for a plain request. */
struct caller {
    bool runs;               /* it does the work, even if the tool has `run` */
    struct str workdir, cwd; /* with that: its project and current folders, folded. Both or none */
    bool in_cell;            /* set at intake: it came with the token of a cell */
};

struct request {
    struct str tool_name;
    const struct json *parameters;  /* always an object */
    const struct json *if_declared; /* NULL, or the names of those that a tool need not take */
    bool parameters_were_text;      /* a repair: they came as JSON inside a string */
    struct str request_id, session_id, justification, source_log_line; /* zeroed if absent */
    bool cancels;         /* it withdraws the request with this id, and has no tool or parameters */
    bool session_is_tied; /* set at intake: the sender can act in no other session */
    struct str_list tools;     /* set at intake: the only ones that its session may use; or none */
    const struct json *output; /* NULL, or what a file of requests says that the tool gave */
    bool has_issued_at;
    int64_t issued_at;
    struct caller caller;
};

/* ERR_INVALID has a sentence for the agent. Even then *out holds the fields that were sound, so
 * that the answer can carry the request's id. */
MUST_CHECK bool request_parse(struct arena *arena, struct str body, struct request *out,
                              struct error *err);

/* Reads JSON that a model put in a string, bare or in one code fence. */
MUST_CHECK bool request_unwrap(struct arena *arena, struct str text, const struct json **out,
                               struct error *err);

/* Checks and folds the two folders, of which either may be zeroed, and stands for the other. */
MUST_CHECK bool caller_set_folders(struct arena *arena, struct str workdir, struct str cwd,
                                   struct caller *caller, struct error *err);
/* Writes the members of an action that tell of its caller. Those of a plain request are none. */
void caller_put(struct buf *out, const struct caller *caller);

bool request_is_id(struct str s);
bool request_is_session(struct str s);

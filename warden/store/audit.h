/* audit - add an event to the trail. The commit writes it: see audit_block.h. */
#pragma once
#include "warden/store/requests.h"

#define AUDIT_PAYLOAD_BYTES (4 * MIB)

/* Whom an event concerns: names that we checked, or empty. Agents' text goes in the payload. */
struct audit_subject {
    struct str request; /* a row's id */
    struct str agent;
    struct str actor; /* an account, "executor:NAME", or "shell:USER" for a command */
    struct str session, tool, rule;
    struct str status;         /* of the result that the event records */
    struct str_list approvers; /* accounts */
    struct str sensitive;      /* what to mask in the payload: see warden/model/mask.h */
    bool is_erased;            /* the request is, so the payload is left out */
    const char *withheld;      /* the keys of members to mask whole, or NULL */
};

/* For an event of this request. */
struct audit_subject audit_about(const struct request_row *row, struct str actor);

/* Whether it is the side job of a preview or a change set: its output is for approvers alone. */
bool audit_withholds_output(const struct request_row *row);

/* `kind` is "thing.verb", and listed in docs/audit.md. `payload` holds a JSON object; NULL is {}.
 */
MUST_CHECK bool audit_add(struct txn *txn, const char *kind, struct audit_subject subject,
                          const struct buf *payload, struct error *err);

/* The same in two steps, for an event that takes its place before all of it is known. A place has
 * to be filled before the commit. Until then it borrows `request` and `draft`, the payload so far,
 * which lacks its closing brace. */
struct audit_place;
MUST_CHECK bool audit_reserve(struct txn *txn, struct str request, const struct buf *draft,
                              struct audit_place **out, struct error *err);
MUST_CHECK bool audit_fill(struct txn *txn, struct audit_place *place, const char *kind,
                           struct audit_subject subject, const struct buf *payload,
                           struct error *err);

/* The actor for a command that works on the database: the user who runs this process. */
struct str audit_shell_actor(void);

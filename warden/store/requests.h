/* requests - one row for each request, kept for as long as its id must not be used again.
 *
 * A stored row is narrow: its body, action and result are read from its events (request_content.h).
 */
#pragma once
#include "warden/model/result.h"
#include "warden/store/visibility.h"

struct request_row {
    /* Set when it arrives. */
    struct str id; /* unique across agents: see requests_new_id() */
    int64_t seq;   /* order of arrival, for paging; passed on with a prompt */
    struct str agent, request_id, session_id;
    struct str tool_name;      /* empty if the request named none that could exist */
    struct str fingerprint;    /* of what was asked, whatever the rules made of it */
    struct str body;           /* as sent; empty if it was no request */
    struct str action, digest; /* empty unless its parameters were valid */
    bool action_is_recorded;   /* an event has it, so that the row need not */
    struct str sensitive;      /* what to mask wherever it is shown: see warden/model/mask.h */
    struct str traceparent;    /* valid, or empty. Is stored only for a request that stays open */
    int64_t created_at;

    enum status status;
    struct str rule;
    struct str_list alerted;    /* the rules that have raised their alert for it */
    struct str needs;           /* JSON: what approval demands; empty if nobody was asked */
    struct str_list decided_by; /* accounts */
    struct str result;          /* JSON: the last answer that the agent was sent */
    int64_t changed_at;
    int64_t due_at; /* while open: the end of the wait, of the job's deadline or of its lease */

    struct str prompt;      /* see warden/request/approval_prompt.h; empty if nobody was asked */
    struct str replaced_by; /* the request that took the prompt over */

    struct str parent; /* not empty: this is no request but a side job (warden/request/trial.h) */
    struct str side;   /* the request's latest side job */
    struct str undoes; /* not empty: a person has asked to undo that (warden/request/undo.h) */
    /* Of a request: JSON, from the check of its code. Of a side job that binds: the digest of what
     * it found, which nobody is shown. Is left out wherever the body is. */
    struct str findings;

    /* See preview.h, changes.h and binding.h in warden/request/. requests_insert() leaves these
     * out, and `undoes` too. */
    struct str changes, changes_summary;
    struct str omitted; /* JSON: the paths that approvers have left out; or empty */
    struct str preview;
    struct str preview_digest; /* what an approval names; empty if the preview binds nothing */
    bool preview_changed;      /* it or the change set, since people were first asked */
    struct str_list preview_readers; /* the accounts that have been shown a changed one */
    bool binds;                      /* of a side job: it is to report its findings */

    /* See warden/request/agent_state.h. */
    bool session_is_tied, has_shares;
    struct str_list marks, last_runs; /* set when it is released */
    struct str origin; /* see warden/policy/sources/origin.h; passed on with a prompt */

    struct str pool;
    bool idempotent, follows_session;
    int64_t attempt;                   /* of the job, from 1 */
    int64_t lost_attempts;             /* earlier ones, which may have had an effect */
    struct str claim_key, claim_nonce; /* of the claim that won */
    struct str stop_reason;            /* not empty: the running job is to be killed */

    /* See erasure.h. Its result is then made up from its status, and never says `allowed`. */
    bool is_erased;

    /* These are not stored. */
    bool is_stored;
    struct str reported; /* JSON: the payload of its `request.reported`, if its content was read */
    struct audit_place *first_event;       /* of a new row, if that event has its body */
    const struct json *report;             /* on arrival: see warden/request/trial.h */
    bool is_being_recovered;               /* after a restore: any final status may follow */
    struct received_event *received_event; /* see warden/request/received_event.h */
};

struct request_rows {
    struct request_row *items;
    size_t count;
};

struct row_id {
    char text[25];
};
/* The time, then digits that count on from a random start: the indexes on ids grow at one end and
 * stay in memory. */
MUST_CHECK bool requests_new_id(struct txn *txn, struct str *out, struct error *err);

/* What an agent knows its request by. No two rows have the same, but for side jobs. */
struct request_name {
    struct str agent, request_id;
};

enum row_lock { ROW_READ, ROW_LOCK };

/* *out is NULL if there is none. `id` may be hostile. */
MUST_CHECK bool requests_get(struct txn *txn, struct str id, enum row_lock lock,
                             struct request_row **out, struct error *err);
/* The same, but for a request whose prompt was taken over it gives the one that has it now. */
MUST_CHECK bool requests_get_current(struct txn *txn, struct str id, enum row_lock lock,
                                     struct request_row **out, struct error *err);
/* Locks those that exist, in the order of their ids, which may be hostile. Without their body,
 * action, findings and result. */
MUST_CHECK bool requests_lock_jobs(struct txn *txn, struct str_list ids, struct request_rows *out,
                                   struct error *err);
/* The request that waits for people with this action or, if none does, the last that did. NULL if
 * there is none. Without its body and action, and with its result only if it was rejected. */
MUST_CHECK bool requests_lock_last_prompt(struct txn *txn, struct str digest,
                                          struct request_row **out, struct error *err);
/* Waits for other batches that ask for one of these actions, in an order that cannot deadlock.
 * `prompted` gets those that wait for people or were ever rejected. */
MUST_CHECK bool requests_lock_actions(struct txn *txn, struct str_list digests,
                                      struct str_list *prompted, struct error *err);
/* Those that exist, without their body and action. The names hold no commas. */
MUST_CHECK bool requests_get_answers(struct txn *txn, const struct request_name *names,
                                     size_t count, struct request_rows *out, struct error *err);
MUST_CHECK bool requests_which_are_final(struct txn *txn, struct str_list ids, struct str_list *out,
                                         struct error *err);
/* The id of the undo of this request that has succeeded or is under way; or empty. */
MUST_CHECK bool requests_find_undo(struct txn *txn, struct str id, struct str *out,
                                   struct error *err);
/* Those that wait for people, oldest first. */
MUST_CHECK bool requests_waiting(struct txn *txn, const struct account *viewer, int64_t after_seq,
                                 int64_t limit, struct request_rows *out, struct error *err);
MUST_CHECK bool requests_any_checking(struct txn *txn, bool *any, struct error *err);

/* How many rows a sweep takes. It passes over these ids, and over rows that others hold. */
struct request_choice {
    int64_t limit;
    struct str_list except;
};
/* Locks those whose side job has ended or is late. */
MUST_CHECK bool requests_lock_checked(struct txn *txn, struct request_choice choice,
                                      struct request_rows *out, struct error *err);
/* Locks the pending and queued ones whose time is up. */
MUST_CHECK bool requests_lock_due(struct txn *txn, struct request_choice choice,
                                  struct request_rows *out, struct error *err);
MUST_CHECK bool requests_any_lease_ended(struct txn *txn, bool *any, struct error *err);
/* Locks the running ones whose lease had ended by `until`. */
MUST_CHECK bool requests_lock_lease_ended(struct txn *txn, int64_t until,
                                          struct request_choice choice, struct request_rows *out,
                                          struct error *err);
/* Locks all of an agent's open ones but its side jobs, without their body, action and result. */
MUST_CHECK bool requests_lock_open(struct txn *txn, struct str agent, struct request_rows *out,
                                   struct error *err);

/* Those that are not stored yet. ERR_RETRY if another warden has just taken one of the names. */
MUST_CHECK bool requests_insert(struct txn *txn, struct request_rows rows, struct error *err);
/* Not those that have ended or wait for people, which only get their places in the trail now. */
MUST_CHECK bool requests_insert_unanswered(struct txn *txn, struct request_rows rows,
                                           struct error *err);
/* From here on the transaction fails rather than wait long for a lock, such as that of a name. */
MUST_CHECK bool requests_insert_or_fail(struct txn *txn, struct request_rows rows,
                                        struct error *err);
/* Adds to preview_readers, if the row still has that preview and change set. It need not be locked.
 */
MUST_CHECK bool requests_add_reader(struct txn *txn, const struct request_row *row,
                                    struct str account, struct error *err);
/* Of a stored row, which is locked. Its earlier events stay as they are. */
MUST_CHECK bool requests_set_sensitive(struct txn *txn, struct request_row *row,
                                       struct str sensitive, struct error *err);
/* For request_transition() alone. Saves the row now or, if it is not stored yet, makes the commit
 * depend on requests_insert(). */
MUST_CHECK bool requests_save_move(struct txn *txn, const struct request_row *row, enum status from,
                                   struct error *err);
/* Saves a locked row that is running: only who holds it, and until when. */
MUST_CHECK bool requests_save_lease(struct txn *txn, const struct request_row *row,
                                    struct error *err);
/* Saves a locked row, but for what is set on arrival. A final row is never changed. */
MUST_CHECK bool requests_update(struct txn *txn, const struct request_row *row, struct error *err);

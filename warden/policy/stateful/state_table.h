/* state_table - the entries of a local_state, and how to find them. For local_state.c, which gives
 * them their meaning, and for warden/store/rule_state.c, which loads and saves them.
 *
 * An entry may be changed before its stored part is loaded, so loading adds to what is there.
 *
 * Memory:  the table copies what it keeps. Only requests and shares end before it does.
 * Errors:  the functions that add an entry return NULL or false without memory.
 */
#pragma once
#include "warden/policy/sources/local_history.h"
#include "warden/policy/stateful/local_state.h"

#include <sys/queue.h>

/* A part of a total that no request holds any more, and when to take it off. */
struct share {
    STAILQ_ENTRY(share) link;
    int64_t amount, expires_at;
};

struct total_entry {
    struct digest key;
    struct str agent;
    __int128 amount;             /* of all its reservations and shares */
    STAILQ_HEAD(, share) shares; /* those that are not stored, the first to expire first */
    struct share *last_share;    /* of those that were spent, or NULL */
    bool is_loaded, was_emptied;
    struct total_entry *next;
};

struct run_entry {
    struct last_run run;
    bool is_loaded, has_changed;
    struct run_entry *next;
};

struct mark_entry {
    struct state_mark mark;
    bool has_changed;
};

struct inbox_entry {
    STAILQ_ENTRY(inbox_entry) link;
    struct arena arena;
    struct mailbox_message message;
};
void inbox_entry_free(struct inbox_entry *entry);
DEFINE_CLEANUP(struct inbox_entry *, inbox_entry_free)

/* A session of an agent or, with no session, the agent as a whole. */
struct owner_entry {
    struct str agent, session;
    struct mark_entry *marks;
    size_t mark_count;
    bool marks_are_loaded;
    struct owner_entry *next;

    /* The rest is for the agent as a whole. */
    int64_t waiting, running;
    bool load_is_loaded, is_frozen;
    STAILQ_HEAD(, inbox_entry) inbox;
};

/* An open request that holds reservations, or waits for people. */
struct request_entry {
    struct str id;
    struct owner_entry *agent;
    struct reservation *reservations;
    size_t reservation_count;
    bool waits;
    struct digest action; /* if it waits */
    int64_t due_at;       /* of a wait that local_state_record() began */
    bool is_stored, has_changed;
    LIST_ENTRY(request_entry) link;
    char id_text[];
};

struct local_state {
    struct arena arena;
    struct total_entry *totals;
    struct run_entry *runs;
    struct owner_entry *owners;
    LIST_HEAD(, request_entry) requests;
    int64_t next_due_at; /* no request is due before */
    struct local_history history;

    void *total_tree, *run_tree, *owner_tree, *request_tree, *waiter_tree; /* of tsearch() */
};

/* These add the entry if there is none. */
struct total_entry *state_table_total(struct local_state *state, struct str agent,
                                      const struct digest *key, struct error *err);
struct run_entry *state_table_run(struct local_state *state, const struct digest *key,
                                  struct error *err);
struct owner_entry *state_table_owner(struct local_state *state, struct str agent,
                                      struct str session, struct error *err);
struct mark_entry *state_table_mark(struct local_state *state, struct owner_entry *owner,
                                    struct str name, struct error *err);
struct request_entry *state_table_request(struct local_state *state, struct str agent,
                                          struct str id, struct error *err);

/* These give NULL if there is none. */
struct owner_entry *state_table_find_owner(const struct local_state *state, struct str agent,
                                           struct str session);
struct request_entry *state_table_find_request(const struct local_state *state, struct str id);
struct request_entry *state_table_find_waiter(const struct local_state *state,
                                              const struct digest *action);

MUST_CHECK bool state_table_add_reservation(struct request_entry *request,
                                            const struct reservation *reservation,
                                            struct error *err);
/* Makes it the one request that waits for people with this action. */
MUST_CHECK bool state_table_add_waiter(struct local_state *state, struct request_entry *request,
                                       const struct digest *action, struct error *err);
void state_table_remove_waiter(struct local_state *state, struct request_entry *request);
/* Frees it if it holds nothing, does not wait, and has nothing stored that is to be deleted. */
void state_table_tidy_request(struct local_state *state, struct request_entry *request);
/* Takes the shares that have expired by then off the total. */
void state_table_drop_shares(struct total_entry *total, int64_t now_ms);

struct digest state_table_key(struct str hex);

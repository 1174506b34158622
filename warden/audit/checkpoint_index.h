/* checkpoint_index - what signed records say of each chain. Fill it first, and then walk the
 * events.
 *
 * Trust:   only records of the given keys count. With no key given, any key's checkpoints do, and
 *          another record only if its key has signed one of them.
 * Memory:  some for each chain, series of checkpoints, pruning and erasure, and for each request
 * that an erasure names. The heads that checkpoints name are as many as time is long, so they wait
 * in a temporary file.
 */
#pragma once
#include "warden/audit/signed_record.h"
#include "warden/audit/verify_report.h"

#include <stdio.h>
#include <sys/types.h>

/* One chain, of which a record, a registration or an event has told. */
struct chain_state {
    struct str id;
    struct chain_state *next;
    struct chain_mark pruned;     /* the last event that was pruned */
    int64_t signed_length;        /* the most that a checkpoint names */
    struct chain_mark kept;       /* the last event before a recorded gap */
    int64_t lost_to;              /* the last in that gap; 0 if there is none */
    off_t unread_mark, last_mark; /* in the file, from 1 */
    struct walk *walk;            /* verify.c's */
    int64_t covered;              /* after verify_finish(): how many are signed or witnessed */
    struct chain_mark exported;   /* the last event that export_trail() wrote */
};

/* Whether it has a recorded gap, and this end is where that begins. */
bool chain_state_ends_at_gap(const struct chain_state *chain, const struct chain_mark *end);

/* One run of `warden recover`: see gap.h. */
struct recorded_gap {
    int64_t number, at, events;
};

/* The digests of the requests' rows that prunings have signed, or erasures. */
struct signed_rows_list {
    struct signed_rows {
        int64_t number; /* a pruning's `through`, or an erasure's number */
        struct digest digest;
        int64_t erasure; /* the latest that has signed a pruning's anew, or 0 */
        bool is_checked;
    } * items;
    size_t count;
};
/* NULL if there is none. */
struct signed_rows *signed_rows_find(const struct signed_rows_list *list, int64_t number);

struct checkpoint_index {
    struct verify_report *report;
    struct str_list keys;
    FILE *copy; /* if not NULL, gets each record that counts, once */
    struct chain_state *chains;
    struct signed_rows_list prunings, erasures;
    struct recorded_gap *gaps;
    size_t gap_count;

    /* The rest is private. */
    struct arena arena;
    struct chain_state **chains_end;
    struct series *series;
    void *chains_by_id, *series_by_id, *keys_seen, *erased_names;
    int64_t erased_before;
    FILE *marks;
    off_t mark_count;
};

/* Start from CLEANUP(checkpoint_index_close) struct checkpoint_index index = {0}. It borrows both
 * arguments. */
MUST_CHECK bool checkpoint_index_open(struct checkpoint_index *index, struct str_list keys,
                                      struct verify_report *report, struct error *err);
/* The same without the signed heads, and so without a temporary file. */
void checkpoint_index_open_for_lengths(struct checkpoint_index *index, struct str_list keys,
                                       struct verify_report *report);
void checkpoint_index_close(struct checkpoint_index *index);

/* A line that does not count is reported as `where`, and is no error. Repeats are harmless. */
MUST_CHECK bool checkpoint_index_take(struct checkpoint_index *index, struct str line,
                                      const char *where, struct error *err);
/* Whether a record allows that this event is erased. */
bool checkpoint_index_erases(const struct checkpoint_index *index, const struct event *event,
                             struct str hash);
/* Reports each series from which a checkpoint is missing. */
void checkpoint_index_check_series(const struct checkpoint_index *index);

/* Adds the chain if it is new. NULL on error. */
MUST_CHECK struct chain_state *checkpoint_index_chain(struct checkpoint_index *index, struct str id,
                                                      struct error *err);
/* The heads that were signed, shortest first, and then a length of 0. */
MUST_CHECK bool checkpoint_index_next_mark(struct checkpoint_index *index,
                                           struct chain_state *chain, struct chain_mark *out,
                                           struct error *err);
